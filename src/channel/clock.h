#pragma once

#include <cstdint>
#include <ctime>

#include "model/nanos.h"

namespace wattline::channel {

inline Nanos read_system_clock(clockid_t id) {
  timespec time{};
  clock_gettime(id, &time);
  return time.tv_sec * second + time.tv_nsec;
}

// The processor's own counter; 0 where wattline knows none.
inline std::uint64_t read_ticks() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  std::uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return 0;
#endif
}

// The clock of one run, shared by all its processes: Unix time when the run began, advancing at a
// fixed rate after that. The probe converts ticks itself, so the timeline and the exact totals
// are sums of the same integers.
struct Clock {
  std::uint64_t nanos_per_tick = 0;  // With 32 fraction bits. Zero selects CLOCK_MONOTONIC.
  std::uint64_t offset_ns = 0;       // Modulo 2^64.

  // Takes 10 ms where the processor's counter can be used.
  static Clock calibrate();

  [[nodiscard]] Nanos now() const {
    if (!uses_ticks()) [[unlikely]] {
      return now_from_system();
    }
    return now_from_ticks();
  }

  [[nodiscard]] bool uses_ticks() const { return nanos_per_tick != 0; }
  [[nodiscard]] Nanos now_from_ticks() const {
    return static_cast<Nanos>(offset_ns + to_nanos(read_ticks()));
  }

  [[nodiscard]] std::uint64_t to_nanos(std::uint64_t ticks) const {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(ticks) * nanos_per_tick >> 32);
  }

  // That clock minus this one, now.
  [[nodiscard]] Nanos ahead_of_ours(clockid_t system_clock) const;
  [[nodiscard]] Nanos wall_clock_ahead() const { return ahead_of_ours(CLOCK_REALTIME); }

 private:
  // Out of line, so that a caller of `now` needs no stack frame for it.
  [[nodiscard]] Nanos now_from_system() const;
};

}  // namespace wattline::channel
