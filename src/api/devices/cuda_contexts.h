// The CUDA driver, if the program has loaded and started it. This never does either, makes no
// context, and leaves the caller's current one alone, since it works on a thread of its own.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/devices/errands.h"

namespace wattline::api::devices {

class CudaContexts {
 public:
  explicit CudaContexts(Nanos timeout) : timeout_(timeout) {}

  // The UUID of each device's whole card, by CUDA's ordinal. Empty if CUDA has not started.
  std::optional<std::vector<std::string>> cards();

  // Waits for the primary contexts, and the caller's current one, on the cards with these UUIDs or
  // on all. False if some work may still be running.
  bool synchronize(const std::optional<std::set<std::string>>& uuids);

 private:
  Nanos timeout_;
  Errands errands_;
};

}  // namespace wattline::api::devices
