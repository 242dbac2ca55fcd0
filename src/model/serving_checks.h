// The guarantees of serving.h but for those on tracks, for producers whose input is not trusted.
// Each gives the loss as which a record that breaks one counts.
#pragma once

#include <optional>

#include "model/serving.h"

namespace wattline {

std::optional<Loss> fault_of(const RequestBegin& record);
std::optional<Loss> fault_of(const Preemption& record);
std::optional<Loss> fault_of(const RequestEnd& record);

// For one engine.
class StepChecks {
 public:
  // A step without a fault is the one that the next must follow.
  std::optional<Loss> admit(const EngineStep& step);

 private:
  std::uint64_t last_number_ = 0;
  Nanos last_end_ = 0;
};

}  // namespace wattline
