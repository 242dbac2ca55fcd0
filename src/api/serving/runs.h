#pragma once

#include <array>
#include <cstdint>

namespace wattline::api::serving {

// Passes on values with how often each came, so that the equal ones of a batch cost as one. Values
// that are likely to alternate should differ in their `kind`. All is passed on by its destruction.
template <typename Value, typename Take>
class Runs {
 public:
  Runs(Value /*for its type*/, Take take) : take_(take) {}
  Runs(const Runs&) = delete;
  ~Runs() {
    for (const Run& run : runs_) pass_on(run);
  }

  [[gnu::always_inline]] void add(std::uint32_t kind, Value value, std::uint64_t times) {
    Run& run = runs_[kind % runs_.size()];
    if (run.value != value) [[unlikely]] {
      pass_on(run);
      run = {value, 0};
    }
    run.times += times;
  }

 private:
  struct Run {
    Value value;
    std::uint64_t times;
  };

  void pass_on(const Run& run) {
    if (run.times != 0) take_(run.value, run.times);
  }

  std::array<Run, 8> runs_{};
  Take take_;
};

}  // namespace wattline::api::serving
