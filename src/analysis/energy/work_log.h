#pragma once

#include <cstdint>
#include <vector>

#include "analysis/energy/period.h"

namespace wattline::energy {

// Numbers whatever is charged separately, from zero and without large holes.
using UnitId = std::uint32_t;

// Runs of one unit that lie close together, taken as spread evenly over their period.
struct Burst {
  Period period;
  float density;  // The share of the period in which it ran; above 1 if runs overlapped.
  UnitId unit;

  [[nodiscard]] double seconds_in(Period other) const {
    return density * seconds(period.within(other).length());
  }
};

// When each unit ran, until the meter's readings of that time are in. Runs may come in any order.
// Its size follows the time that it covers far more than the number of runs, since short runs are
// joined, and more freely as it fills.
class WorkLog {
 public:
  static constexpr std::size_t capacity = 262'144;

  void add(UnitId unit, Period run, float times = 1);
  // Appends the bursts that overlap `period`, clipped to it.
  void copy(Period period, std::vector<Burst>& into) const;
  void forget_before(Nanos time);

  [[nodiscard]] std::size_t size() const { return bursts_.size(); }
  [[nodiscard]] bool is_full() const { return bursts_.size() >= capacity; }
  // Half of the bursts have ended by then.
  [[nodiscard]] Nanos halfway() const;

 private:
  struct Entry {
    Period period;
    float busy_ns;
    UnitId unit;
  };

  std::vector<Entry> bursts_;
  std::vector<std::uint32_t> newest_;  // By unit: one past the index of its newest burst.
};

}  // namespace wattline::energy
