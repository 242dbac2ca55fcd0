#pragma once

#include <functional>
#include <memory>

#include "model/nanos.h"

namespace wattline::api::devices {

// Runs calls that may hang, one at a time, on a thread that starts with the first of them.
class Errands {
 public:
  Errands();
  Errands(const Errands&) = delete;
  Errands& operator=(const Errands&) = delete;
  ~Errands();  // Does not wait.

  // False if it threw or did not end in time, and at once while an earlier one is overdue. It may
  // outlive the call, so it must own what it uses.
  bool run(std::function<void()> errand, Nanos timeout);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace wattline::api::devices
