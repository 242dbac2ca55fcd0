#pragma once

#include "analysis/energy/activity.h"
#include "analysis/energy/curve.h"

namespace wattline::energy {

inline constexpr Nanos longest_window = 1'200 * millisecond;
inline constexpr Nanos longest_lag = 500 * millisecond;

// For a meter of which nothing is known but how often it moves.
constexpr Timing presumed_timing(Nanos resolution) { return {resolution, 0, longest_lag / 2}; }
constexpr bool is_pinned_down(Timing timing) { return timing.doubt < presumed_timing(0).doubt / 2; }

// Long enough for noise to average out, and longer if the meter looks for only a part of the time.
constexpr Nanos slice_length(Timing timing, Nanos resolution) {
  const Nanos length = std::max({second, 10 * resolution, 3 * timing.window});
  return 4 * timing.window < 3 * resolution ? 4 * length : length;
}

// The window and lag under which the work best explains the readings. `usual` is kept unless
// another is clearly better or surer, as none is under a load that never changes.
Timing find_timing(std::span<const Row> rows, const Activity& activity, Timing usual);

}  // namespace wattline::energy
