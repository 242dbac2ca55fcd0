#include "model/trends.h"

#include <algorithm>

namespace wattline {
namespace {

std::optional<TrendValue> over_both(std::optional<TrendValue> early,
                                    std::optional<TrendValue> late) {
  if (!early) std::swap(early, late);
  if (!early) return std::nullopt;
  if (late) {
    const float known = early->known_share + late->known_share;
    if (known > 0) early->mean += (late->mean - early->mean) * late->known_share / known;
    early = {std::min(early->low, late->low), early->mean, std::max(early->high, late->high),
             known};
  }
  early->known_share /= 2;
  return early;
}

TrendBin over_both(const TrendBin& early, const TrendBin& late) {
  TrendBin both = early;
  for (const auto figure :
       {&TrendBin::watts, &TrendBin::clock_mhz, &TrendBin::celsius, &TrendBin::memory_bytes,
        &TrendBin::busy_share, &TrendBin::allocated_bytes, &TrendBin::reserved_bytes}) {
    both.*figure = over_both(early.*figure, late.*figure);
  }
  if (const std::optional<float> share = late.throttled_share) {
    both.throttled_share = (early.throttled_share.value_or(*share) + *share) / 2;
  }
  both.throttle_reasons |= late.throttle_reasons;
  return both;
}

}  // namespace

void DeviceTrend::coarsen(std::size_t most_bins) {
  while (bins.size() > std::max<std::size_t>(most_bins, 1)) {
    std::vector<TrendBin> wider((bins.size() + 1) / 2);
    bins.resize(2 * wider.size());
    for (std::size_t at = 0; at < wider.size(); ++at) {
      wider[at] = over_both(bins[2 * at], bins[2 * at + 1]);
    }
    bins = std::move(wider);
    bin_ns *= 2;
  }
}

}  // namespace wattline
