#include "analysis/energy/work_log.h"

namespace wattline::energy {
namespace {

// No meter tells apart moments that are this close.
constexpr Nanos finest_grain = 2 * millisecond;

// So little work may be spread further: it moves a 100 ms reading by a quarter of a percent.
constexpr float light_ns = 250 * microsecond;

Nanos reach_of_light_bursts(std::size_t held) {
  if (held < WorkLog::capacity / 8) return finest_grain;
  return held < WorkLog::capacity / 3 ? 100 * millisecond : second;
}

}  // namespace

void WorkLog::add(UnitId unit, Period run, float times) {
  if (run.is_empty()) return;
  if (unit >= newest_.size()) newest_.resize(unit + 1);
  const float busy_ns = times * static_cast<float>(run.length());
  if (newest_[unit] != 0) {
    Entry& burst = bursts_[newest_[unit] - 1];
    const Period both{std::min(burst.period.from, run.from), std::max(burst.period.to, run.to)};
    const bool is_light = burst.busy_ns + busy_ns <= light_ns;
    if (both.length() <= (is_light ? reach_of_light_bursts(size()) : finest_grain)) {
      burst = {both, burst.busy_ns + busy_ns, unit};
      return;
    }
  }
  bursts_.push_back({run, busy_ns, unit});
  newest_[unit] = static_cast<std::uint32_t>(bursts_.size());
}

void WorkLog::copy(Period period, std::vector<Burst>& into) const {
  for (const Entry& burst : bursts_) {
    const Period part = burst.period.within(period);
    if (part.is_empty()) continue;
    into.push_back({part, burst.busy_ns / static_cast<float>(burst.period.length()), burst.unit});
  }
}

void WorkLog::forget_before(Nanos time) {
  std::erase_if(bursts_, [&](const Entry& burst) { return burst.period.to <= time; });
  std::ranges::fill(newest_, 0);
}

Nanos WorkLog::halfway() const {
  std::vector<Nanos> ends;
  ends.reserve(bursts_.size());
  for (const Entry& burst : bursts_) ends.push_back(burst.period.to);
  return median(std::move(ends));
}

}  // namespace wattline::energy
