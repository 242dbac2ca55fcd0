// Times C++ spans beside two reads of the time-stamp counter and Tracy's zones, and prints JSON.
// It runs a burst every 10 ms, which is 200,000 spans a second. Run it under `wattline run`.
#include <thread>
#include <wattline/wattline.hpp>

#include "bursts.h"
#include "contest.h"

#ifdef TRACY_ENABLE
#include <cerrno>
#include <tracy/Tracy.hpp>

// A packaged Tracy listens for a viewer and broadcasts its presence. Without sockets it does
// neither, and empties its queues every 10 ms much as it would with a viewer.
extern "C" __attribute__((visibility("default"))) int socket(int, int, int) noexcept {
  errno = EACCES;
  return -1;
}
#endif

int main() {
  auto next = std::chrono::steady_clock::now();
  const auto in_next_burst = [&](auto body) {
    return [&next, body] {
      std::this_thread::sleep_until(next += std::chrono::milliseconds(10));
      time_floor();  // Wakes the processor.
      return time_each(body);
    };
  };
  print_medians(
      {
          {"WATTLINE_SPAN", in_next_burst([](int) { WATTLINE_SPAN("by macro"); })},
          {"floor", time_floor},
          {"span(text)", in_next_burst([](int) { const auto span = wattline::span("by text"); })},
#ifdef TRACY_ENABLE
          {"tracy", in_next_burst([](int) { ZoneScopedN("zone"); })},
#endif
          {"spans", [] { return 2.0 * rounds * burst; }},
      },
      rounds);
}
