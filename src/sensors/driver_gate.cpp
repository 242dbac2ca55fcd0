#include "sensors/driver_gate.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>

namespace wattline::sensors {
namespace {

constinit std::atomic<int> inside = 0;
constinit std::atomic<int> stuck = 0;  // Those that outlasted a wait, and are not waited for again.
constinit std::atomic<int> forks = 0;
constinit std::atomic<bool> is_exiting = false;

void wait_for_polls() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  while (inside > stuck) {
    if (std::chrono::steady_clock::now() > end) stuck = inside.load();
    usleep(100);
  }
}

}  // namespace

DriverGate::DriverGate(bool is_awaited) {
  for (++inside; forks > 0; ++inside) {
    --inside;
    usleep(1'000);
  }
  is_open_ = is_awaited || !is_exiting;
}

DriverGate::~DriverGate() {
  if (const int left = --inside; left < stuck) stuck = left;
}

void guard_fork_and_exit() {
  static constinit std::atomic<bool> is_guarded = false;
  if (is_guarded.exchange(true)) return;
  pthread_atfork(
      [] {
        ++forks;
        wait_for_polls();
      },
      [] { --forks; }, [] { inside = stuck = forks = 0; });
  std::atexit([] {
    is_exiting = true;
    wait_for_polls();
  });
}

int polls_under_way() { return inside; }

}  // namespace wattline::sensors
