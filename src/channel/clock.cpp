#include "channel/clock.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <array>
#include <cmath>
#include <string_view>

#include "channel/system.h"

namespace wattline::channel {
namespace {

struct Pair {
  std::uint64_t ours;
  Nanos system;
};

// Reads both clocks at one moment, from the try that was interrupted least.
template <typename Read>
Pair read_together(Read read_ours, clockid_t system_clock) {
  Pair best{};
  std::uint64_t narrowest = UINT64_MAX;
  for (int attempt = 0; attempt < 16; ++attempt) {
    const std::uint64_t before = read_ours();
    const Nanos system = read_system_clock(system_clock);
    const std::uint64_t width = read_ours() - before;
    if (width < narrowest) {
      narrowest = width;
      best = {before + width / 2, system};
    }
  }
  return best;
}

bool ticks_are_steady() {
#if defined(__x86_64__)
  const std::string source =
      read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  // A kernel that fell back to a hardware timer has found the counter unreliable.
  if (source == "hpet" || source == "acpi_pm") return false;
  std::array<unsigned, 4> words{};
  const bool invariant = __get_cpuid(0x8000'0007, &words[0], &words[1], &words[2], &words[3]) &&
                         (words[3] & 1U << 8) != 0;
  return source == "tsc" || invariant;
#else
  return read_ticks() != 0;
#endif
}

}  // namespace

Clock Clock::calibrate() {
  Clock clock;
  if (ticks_are_steady()) {
    const Pair first = read_together(read_ticks, CLOCK_MONOTONIC);
    sleep_for(10 * millisecond);
    const Pair last = read_together(read_ticks, CLOCK_MONOTONIC);
    const double rate = static_cast<double>(last.system - first.system) /
                        static_cast<double>(last.ours - first.ours);
    if (last.ours > first.ours) clock.nanos_per_tick = std::llround(std::ldexp(rate, 32));
  }
  clock.offset_ns = clock.wall_clock_ahead();
  return clock;
}

Nanos Clock::now_from_system() const {
  return static_cast<Nanos>(offset_ns + read_system_clock(CLOCK_MONOTONIC));
}

Nanos Clock::ahead_of_ours(clockid_t system_clock) const {
  const Pair pair = read_together([&] { return static_cast<std::uint64_t>(now()); }, system_clock);
  return static_cast<Nanos>(pair.system - pair.ours);
}

}  // namespace wattline::channel
