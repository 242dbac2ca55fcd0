// Times counters and durations beside prometheus-cpp's, or every hot call at level off, and prints
// the nanoseconds of each as JSON.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>
#include <thread>
#include <wattline/wattline.hpp>

#include "contest.h"

#ifdef HAS_PROMETHEUS
#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#endif

namespace {

constexpr int calls = 1 << 17;
constexpr int turns = 41;
constexpr int distinct_values = 1 << 14;

// The barrier keeps the compiler from merging calls, or moving a test of the level out of the loop.
template <typename Body>
double time_calls(Body body) {
  return nanoseconds_of([body] {
#pragma GCC unroll 4
           for (int each = 0; each < calls; ++each) {
             body(each % distinct_values);
             asm volatile("" : : : "memory");
           }
         }) /
         calls;
}

template <typename Body>
std::function<double()> alone(Body body) {
  return [body] { return time_calls(body); };
}

// The other thread makes the same call for as long as this one is timed.
template <typename Body>
std::function<double()> contended(Body body) {
  return [body] {
    std::atomic<bool> has_begun = false;
    const std::jthread other([&](const std::stop_token& stop) {
      has_begun = true;
      while (!stop.stop_requested()) time_calls(body);
    });
    while (!has_begun) std::this_thread::yield();
    return time_calls(body);
  };
}

// From 1 us to 0.5 s, as many in each power of two.
std::vector<std::int64_t> varied_durations() {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> power(0, 19);
  std::vector<std::int64_t> all(distinct_values);
  for (auto& duration : all) duration = std::llround(1000 * std::exp2(power(random)));
  return all;
}

bool measure_on() {
  wattline::set_level(wattline::Level::basic);
  const auto durations = varied_durations();
  const std::int64_t* nanos = durations.data();
  const auto counter = wattline::counter("counter");
  const auto timer = wattline::timer("timer");
  const auto kernel = wattline::kernel("kernel");
  const auto record_time = [=](int at) { timer.record(std::chrono::nanoseconds(nanos[at])); };
  const auto record_kernel = [=](int at) { kernel.record(nanos[at]); };
  std::vector<Contender> contenders{
      {"counter.add", alone([=](int) { counter.add(); })},
      {"timer.record varied", alone(record_time)},
      {"kernel.record varied", alone(record_kernel)},
      {"timer.record steady", alone([=](int) { record_time(0); })},
      {"kernel.record steady", alone([=](int) { record_kernel(0); })},
      {"timer.record contended", contended(record_time)},
      {"kernel.record contended", contended(record_kernel)},
  };
#ifdef HAS_PROMETHEUS
  prometheus::Histogram::BucketBoundaries bounds(20);
  for (std::size_t at = 0; at < bounds.size(); ++at) bounds[at] = 1000 << at;
  prometheus::Counter their_counter;
  prometheus::Histogram their_histogram(bounds);
  const auto observe = [&](int at) { their_histogram.Observe(static_cast<double>(nanos[at])); };
  contenders.emplace_back("Increment", alone([&](int) { their_counter.Increment(); }));
  contenders.emplace_back("Observe varied", alone(observe));
  contenders.emplace_back("Observe steady", alone([=](int) { observe(0); }));
  contenders.emplace_back("Observe contended", contended(observe));
#endif
  print_medians(contenders, turns);

  constexpr std::uint64_t each = std::uint64_t{calls} * turns;
  return counter.value() == each && timer.snapshot().count >= 4 * each &&
         kernel.metrics().execution_count() >= 4 * each;
}

bool measure_off(const std::string& text) {
  const std::string_view view = text;
  const wattline::Name name("name");
  const auto track = wattline::track("track");
  const auto device = wattline::device("device");
  const auto counter = wattline::counter("counter");
  const auto gauge = wattline::gauge("gauge");
  const auto info = wattline::info("info");
  const auto histogram = wattline::histogram("histogram");
  const auto timer = wattline::timer("timer");
  const auto kernel = wattline::kernel("kernel");
  print_medians(
      {
          {"WATTLINE_SPAN", alone([](int) { WATTLINE_SPAN("span"); })},
          {"span(Name)", alone([=](int) { const auto span = wattline::span(name); })},
          {"span(string)", alone([&](int) { const auto span = wattline::span(text); })},
          {"span(string_view)", alone([=](int) { const auto span = wattline::span(view); })},
          {"step", alone([](int) { const auto step = wattline::step(); })},
          {"mark", alone([=](int) { wattline::mark(view); })},
          {"event", alone([=](int at) { wattline::event("a", view, {{"b", at}, {"c", view}}); })},
          {"launch", alone([](int) { wattline::launch(); })},
          {"track.span", alone([=](int) { const auto span = track.span(view); })},
          {"device.record", alone([=](int at) { device.record(view, at, at + 1); })},
          {"counter.add", alone([=](int) { counter.add(); })},
          {"gauge.set", alone([=](int at) { gauge.set(at); })},
          {"gauge.add", alone([=](int at) { gauge.add(at); })},
          {"info.set", alone([=](int) { info.set(view); })},
          {"histogram.record", alone([=](int at) { histogram.record(at); })},
          {"timer.record", alone([=](int at) { timer.record(std::chrono::microseconds(at)); })},
          {"timer.time", alone([=](int) { const auto timing = timer.time(); })},
          {"kernel.record", alone([=](int at) { kernel.record(at); })},
          {"kernel.time", alone([=](int) { const auto execution = kernel.time(); })},
          {"kernel.allocated", alone([=](int at) { kernel.allocated(at); })},
          {"kernel.freed", alone([=](int at) { kernel.freed(at); })},
          {"kernel.messages", alone([=](int at) { kernel.messages(at); })},
          {"kernel.energy", alone([=](int at) { kernel.energy(at); })},
      },
      turns);
  return wattline::level() == wattline::Level::off;
}

}  // namespace

int main(int count, char** arguments) {
  const std::string mode = count > 1 ? arguments[1] : "";
  return (mode == "off" ? measure_off(mode) : measure_on()) ? 0 : 1;
}
