#pragma once

#include <array>
#include <span>

#include "analysis/energy/activity.h"

namespace wattline::energy {

// A window whose place is in doubt has soft edges: this is the mean of all the windows that it may
// be. So what varies faster than the timing is known does not show in it.
struct SoftWindow {
  Period middle;
  Nanos doubt;

  [[nodiscard]] Period reach() const { return middle.widened(doubt / 2); }
  [[nodiscard]] double share_of(const Burst& burst) const {
    const Period part = burst.period.within(reach());
    const double time = after(part.to - middle.from) - after(part.from - middle.from) -
                        after(part.to - middle.to) + after(part.from - middle.to);
    return burst.density * time / static_cast<double>(middle.length());
  }

  // How much of the time up to `offset` from an edge is after it, on average.
  [[nodiscard]] double after(Nanos offset) const {
    if (2 * offset >= doubt) return static_cast<double>(offset);
    const auto into = static_cast<double>(std::max<Nanos>(offset + doubt / 2, 0));
    return into * into / static_cast<double>(2 * doubt);
  }

  // Of `Activity::busy` and `Activity::awake`.
  [[nodiscard]] std::pair<double, double> means(const Activity& activity) const {
    constexpr Nanos places = 16;
    std::pair<double, double> sums;
    for (Nanos place = 0; place < places; ++place) {
      std::array<double, Activity::first_class> one{};
      activity.means(middle.shifted((2 * place + 1 - places) * doubt / (2 * places)), one);
      sums.first += one[Activity::busy] / places;
      sums.second += one[Activity::awake] / places;
    }
    return sums;
  }
};

// Of `windows`, which are in order, those that may reach into `period`.
inline std::span<const SoftWindow> touching(std::span<const SoftWindow> windows, Period period) {
  const auto first = std::ranges::upper_bound(
      windows, period.from, {}, [](const SoftWindow& each) { return each.reach().to; });
  auto last = first;
  while (last != windows.end() && last->reach().from < period.to) ++last;
  return {first, last};
}

}  // namespace wattline::energy
