#pragma once

#include <algorithm>
#include <cstdint>

#include "model/nanos.h"

namespace wattline::hangs {

// The longest pause at any of a series of meetings. The first few wait for imports, compilers and
// the first batch, and are left out once enough others tell the job's pace.
class Pace {
 public:
  void count_meeting() { ++meetings_; }
  // At the one that was counted last.
  void add_pause(Nanos pause) {
    if (meetings_ <= 1) return;
    Nanos& longest = meetings_ <= early_meetings ? longest_early_ : longest_;
    longest = std::max(longest, pause);
  }

  [[nodiscard]] std::uint64_t meetings() const { return meetings_; }
  [[nodiscard]] Nanos longest_pause() const {
    return meetings_ > 2 * early_meetings ? longest_ : std::max(longest_, longest_early_);
  }

 private:
  static constexpr std::uint64_t early_meetings = 8;

  std::uint64_t meetings_ = 0;
  Nanos longest_early_ = 0;
  Nanos longest_ = 0;
};

}  // namespace wattline::hangs
