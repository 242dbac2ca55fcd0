// The only shared state that a hot path reads.
#pragma once

#include <atomic>
#include <cstdint>

#include "channel/clock.h"
#include "channel/layout.h"

namespace wattline::probe {

struct alignas(channel::cache_line) Gate {
  // Zero at level `off`. Otherwise a number that changes whenever threads must start afresh: after
  // a fork, and when recording resumes. So one load tells a thread both things.
  std::atomic<std::uint32_t> epoch{0};
  std::atomic<Level> level{Level::off};
  std::atomic<bool> traces_gpu{false};  // The level is `kernel`, and a collector takes the records.
  std::atomic<std::uint32_t> periods{1};  // Moves whenever any instrument's extremes start afresh.
  std::uint32_t first_epoch = 0;          // Those before it were the parent's, before a fork.
  channel::Clock clock;                   // Set before `epoch` first opens.
};

extern constinit Gate gate __attribute__((visibility("hidden")));

// Relaxed: a thread that sees a new epoch takes the set-up lock before it reads anything else.
inline std::uint32_t current_epoch() { return gate.epoch.load(std::memory_order_relaxed); }

inline Nanos now() { return gate.clock.now(); }

}  // namespace wattline::probe
