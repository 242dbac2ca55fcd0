#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "probe/device_queue.h"

namespace wattline::probe {

// A GPU API's tracer, as the service thread sees it.
class Backend {
 public:
  virtual ~Backend() = default;

  // Starts or stops tracing, and collects finished work. Returns how soon it wants to run again;
  // with no value, it runs when the level changes.
  virtual std::optional<Nanos> tick(bool traces) = 0;
  // Collects all finished work now. False if some is still running.
  virtual bool hand_over(bool by_force) = 0;
};

// The probe's one thread. It follows the level that the collector sets and runs the back ends.
// With neither to do, it sleeps.
class Service {
 public:
  Service(channel::Header& header, DeviceQueue& queue) : header_(header), queue_(queue) {}

  bool start();  // Does nothing if it runs already. Needs the set-up lock.
  void add(channel::Api api, Backend& backend);
  void wake();

  // Both wait for the thread, for a bounded time. This one until the back ends follow the level,
  void await_level();
  // and this until the work submitted so far is in the channel. False if some is still running.
  // `by_force` gives that work up, if finished work waits behind it.
  bool await_work(bool by_force);

 private:
  void run();
  std::optional<Nanos> tick();
  void hand_over();
  bool await_turn(Nanos patience);

  channel::Header& header_;
  DeviceQueue& queue_;
  std::array<std::atomic<Backend*>, channel::api_count> backends_{};
  std::atomic<bool> is_running_{false};
  std::atomic<bool> starter_has_ended_{false};
  std::atomic<std::uint32_t> served_{0};  // The doorbell, as it was before the last whole turn.
  enum class Wanted : std::uint8_t { nothing, work, work_by_force };
  std::atomic<Wanted> wanted_{Wanted::nothing};
  std::atomic<bool> work_was_whole_{true};
};

}  // namespace wattline::probe
