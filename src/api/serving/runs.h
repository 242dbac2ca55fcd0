#pragma once

#include <array>
#include <cstdint>

#include "api/serving/instruments.h"

namespace wattline::api::serving {

// Passes on values with how often each came, so that the equal ones of a batch cost as one. Values
// that are likely to alternate should differ in their `kind`. All is passed on by its destruction.
template <typename Value>
class Runs {
 public:
  explicit Runs(EngineInstruments& to) : to_(to) {}
  Runs(const Runs&) = delete;
  ~Runs() {
    for (const Run& run : runs_) pass_on(run);
  }

  [[gnu::always_inline]] void add(std::uint32_t kind, Value value) {
    Run& run = runs_[kind % runs_.size()];
    if (run.value != value) [[unlikely]] {
      pass_on(run);
      run = {value, 0};
    }
    ++run.times;
  }

 private:
  struct Run {
    Value value;
    std::uint64_t times;
  };

  void pass_on(const Run& run) {
    if (run.times != 0) run.value.pass_to(to_, run.times);
  }

  std::array<Run, 8> runs_{};
  EngineInstruments& to_;
};

}  // namespace wattline::api::serving
