// Times spans in bursts that are short enough for a thread's ring, so that none is dropped.
#pragma once

#include "channel/clock.h"
#include "timing.h"

inline constexpr int burst = 2'000;
inline constexpr int rounds = 250;

template <typename Body>
double time_each(Body body) {
  return nanoseconds_of([&] {
           for (int each = 0; each < burst; ++each) body(each);
         }) /
         burst;
}

inline double time_floor() {
  return time_each([](int) {
    const std::uint64_t first = wattline::channel::read_ticks();
    const std::uint64_t second = wattline::channel::read_ticks();
    asm volatile("" : : "r"(first), "r"(second));
  });
}
