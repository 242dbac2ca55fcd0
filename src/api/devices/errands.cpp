#include "api/devices/errands.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "channel/system.h"
#include "probe/guard.h"

namespace wattline::api::devices {

struct Errands::State {
  enum class Phase : std::uint8_t { idle, running, overdue, succeeded, failed };

  void serve() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return next || is_closed; });
      if (is_closed) return;
      const std::function<void()> errand = std::exchange(next, {});
      lock.unlock();
      const Phase outcome = probe::guarded(errand) ? Phase::succeeded : Phase::failed;
      lock.lock();
      phase = phase == Phase::overdue ? Phase::idle : outcome;
      changed.notify_all();
    }
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::function<void()> next;
  Phase phase = Phase::idle;
  bool has_thread = false;
  bool is_closed = false;
};

Errands::Errands() : state_(std::make_shared<State>()) {}

Errands::~Errands() {
  const std::lock_guard lock(state_->mutex);
  state_->is_closed = true;
  state_->changed.notify_all();
}

bool Errands::run(std::function<void()> errand, Nanos timeout) {
  using enum State::Phase;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(timeout);
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  if (!state.has_thread) {
    state.has_thread =
        channel::start_quiet_thread("wattline-sync", [own = state_] { own->serve(); });
  }
  state.changed.wait_until(lock, deadline,
                           [&] { return state.phase == idle || state.phase == overdue; });
  if (!state.has_thread || state.phase != idle) return false;

  state.next = std::move(errand);
  state.phase = running;
  state.changed.notify_all();
  state.changed.wait_until(lock, deadline, [&] { return state.phase != running; });
  const bool has_succeeded = state.phase == succeeded;
  state.phase = state.phase == running ? overdue : idle;
  state.changed.notify_all();
  return has_succeeded;
}

}  // namespace wattline::api::devices
