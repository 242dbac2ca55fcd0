// Times stretches of a stream's work with pairs of events, which are pooled by context. Each use
// ends up in its histogram or in `untimed_lanes`. Nothing waits for the GPU or enters a capture.
// Safe from any thread that does not hold the set-up lock. A fork starts with none.
#pragma once

#include <cstdint>

namespace wattline::probe::cuda {

// 0, and counted, if it cannot be timed. Both also collect some lanes that have finished.
std::uint64_t begin_lane(std::uint32_t histogram, void* stream) noexcept;
void end_lane(std::uint64_t lane) noexcept;

enum class LaneSweep : std::uint8_t {
  own_context,       // The caller's current one, which no other thread may destroy meanwhile.
  primary_contexts,  // Those too.
  last,              // The same, and any other that has ended counts as untimed.
};

// Collects the lanes that have finished. In a process without lanes it is one load.
void collect_lanes(LaneSweep sweep) noexcept;

}  // namespace wattline::probe::cuda
