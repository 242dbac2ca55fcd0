// The cost of execution telemetry's writes, beside the least that a timed event can cost: a lock
// and a read of the clock.
#include <barrier>
#include <mutex>
#include <thread>

#include "contest.h"
#include "wattline/telemetry.hpp"

namespace {

using wattline::ExecutionTelemetry;

constexpr int calls = 100'000;

template <typename Call>
double each_ns(Call call) {
  return nanoseconds_of([&] {
           for (int at = 0; at < calls; ++at) call(at);
         }) /
         calls;
}

double timing_ns(const ExecutionTelemetry& telemetry) {
  return each_ns([&](int at) { telemetry.record_timing("commit", 1'000 + at); });
}

// As the slower of two threads sees it.
double timing_on_two_threads_ns(const ExecutionTelemetry& one, const ExecutionTelemetry& other) {
  std::barrier start(2);
  double others_ns = 0;
  std::thread thread([&] {
    start.arrive_and_wait();
    others_ns = timing_ns(other);
  });
  start.arrive_and_wait();
  const double own_ns = timing_ns(one);
  thread.join();
  return std::max(own_ns, others_ns);
}

}  // namespace

int main() {
  const ExecutionTelemetry one({.name = "one"});
  const ExecutionTelemetry other({.name = "other"});
  std::mutex mutex;
  const auto floor = [&](int) {
    const std::lock_guard lock(mutex);
    [[maybe_unused]] const auto now = std::chrono::system_clock::now();
  };
  const auto metric = [&](int at) { one.record_metric("streams", at); };
  const auto event = [&](int at) {
    one.record_event("queue", "stall", {{"at", at}, {"why", "full"}});
  };
  const auto error = [&](int) { one.record_error("pool", wattline::ErrorCode::out_of_memory); };
  const auto mirrored = [&] {
    wattline::set_level(wattline::Level::basic);
    const double time_ns = timing_ns(one);
    wattline::set_level(wattline::Level::off);
    return time_ns;
  };
  print_medians({{"floor", [&] { return each_ns(floor); }},
                 {"timing", [&] { return timing_ns(one); }},
                 {"metric", [&] { return each_ns(metric); }},
                 {"event", [&] { return each_ns(event); }},
                 {"error", [&] { return each_ns(error); }},
                 {"mirrored", mirrored},
                 {"apart", [&] { return timing_on_two_threads_ns(one, other); }},
                 {"shared", [&] { return timing_on_two_threads_ns(one, one); }}},
                15);
}
