// Counters, gauges, texts, histograms and timers. They measure from level basic, with or without a
// recording. Get each once and keep it: the same name and dimensions give the same one.
#ifndef WATTLINE_METRICS_HPP
#define WATTLINE_METRICS_HPP

#include <chrono>
#include <utility>

#include "wattline/base.hpp"
#include "wattline/c/metrics.h"

namespace wattline {
inline namespace WATTLINE_EDITION {

namespace detail {

template <typename Metric, typename CHandle>
Metric get_metric(wattline_status (*get)(const wattline_metric_options*, CHandle*), Text name,
                  const Dimensions& dimensions, Text unit, Text help) {
  CTexts texts;
  const auto all = dimensions.to_c();
  auto options = sized<wattline_metric_options>();
  options.name = texts(name);
  options.unit = texts(unit);
  options.help = texts(help);
  options.dimensions = all.data();
  options.dimension_count = all.size();
  CHandle found{};
  return get(&options, &found) == WATTLINE_OK ? Metric(found) : Metric();
}

// Negative, and so refused, for a duration that 64 bits of nanoseconds do not hold.
template <typename Count, typename Period>
constexpr std::int64_t nanoseconds_in(std::chrono::duration<Count, Period> duration) {
  if constexpr (std::is_integral_v<Count> && std::ratio_equal_v<Period, std::nano>) {
    return static_cast<std::int64_t>(duration.count());
  } else {
    const std::chrono::duration<double, std::nano> nanos = duration;
    if (!(nanos.count() >= 0 && nanos.count() < 9.2e18)) return -1;
    return std::chrono::round<std::chrono::nanoseconds>(nanos).count();
  }
}

// Two processors' counters may differ by a few ticks.
inline std::int64_t nanoseconds_since(std::int64_t start_ns) {
  const std::int64_t end_ns = now();
  return end_ns > start_ns ? end_ns - start_ns : 0;
}

}  // namespace detail

// A sum that only grows.
class Counter : public detail::Handle<wattline_counter> {
 public:
  using Handle::Handle;

  template <typename Integer = int, detail::IfInteger<Integer> = 0>
  WATTLINE_HOT void add(Integer amount = 1) const {
    wattline_counter_add(c_handle(), static_cast<std::int64_t>(amount));
  }
  WATTLINE_HOT void add(double amount) const { wattline_counter_add_real(c_handle(), amount); }

  [[nodiscard]] double value() const {
    double total = 0;
    wattline_counter_read(c_handle(), &total);
    return total;
  }
};

WATTLINE_SETUP Counter counter(Text name, const Dimensions& dimensions = {}, Text unit = {},
                               Text help = {}) {
  if (!compiled_in) return {};
  return detail::get_metric<Counter>(wattline_counter_get, name, dimensions, unit, help);
}

// A value that may rise and fall.
class Gauge : public detail::Handle<wattline_gauge> {
 public:
  using Handle::Handle;

  WATTLINE_HOT void set(double value) const { wattline_gauge_set(c_handle(), value); }
  WATTLINE_HOT void add(double change) const { wattline_gauge_add(c_handle(), change); }

  // Empty until it has been set.
  [[nodiscard]] std::optional<double> value() const {
    double held = 0;
    if (wattline_gauge_read(c_handle(), &held) != WATTLINE_OK) return std::nullopt;
    return held;
  }
};

WATTLINE_SETUP Gauge gauge(Text name, const Dimensions& dimensions = {}, Text unit = {},
                           Text help = {}) {
  if (!compiled_in) return {};
  return detail::get_metric<Gauge>(wattline_gauge_get, name, dimensions, unit, help);
}

// A gauge whose value is text, such as a model's name.
class Info : public detail::Handle<wattline_info> {
 public:
  using Handle::Handle;

  WATTLINE_HOT void set(Text text) const {
    if (is_on()) store(c_handle(), text);
  }

 private:
  WATTLINE_APART static void store(wattline_info info, Text text) {
    wattline_info_set(info, detail::CTexts()(text));
  }
};

WATTLINE_SETUP Info info(Text name, const Dimensions& dimensions = {}, Text help = {}) {
  if (!compiled_in) return {};
  return detail::get_metric<Info>(wattline_info_get, name, dimensions, {}, help);
}

// `count`, `sum`, `min`, `max`, `p50`, `p90`, `p99` and `p999`.
using Distribution = wattline_distribution;

class Histogram : public detail::Handle<wattline_histogram> {
 public:
  using Handle::Handle;

  template <typename Integer, detail::IfInteger<Integer> = 0>
  WATTLINE_HOT void record(Integer value) const {
    wattline_histogram_record(c_handle(), static_cast<std::int64_t>(value));
  }
  WATTLINE_HOT void record(double value) const {
    wattline_histogram_record_real(c_handle(), value);
  }

  [[nodiscard]] Distribution snapshot() const {
    auto distribution = detail::sized<Distribution>();
    wattline_histogram_read(c_handle(), &distribution);
    return distribution;
  }
};

WATTLINE_SETUP Histogram histogram(Text name, const Dimensions& dimensions = {}, Text unit = {},
                                   Text help = {}) {
  if (!compiled_in) return {};
  return detail::get_metric<Histogram>(wattline_histogram_get, name, dimensions, unit, help);
}

// Records the time until it is destroyed, or until `end`. Begun at level off, it records nothing.
class [[nodiscard]] Timing {
 public:
  WATTLINE_HOT explicit Timing(Histogram into) : into_(into), start_ns_(is_on() ? now() : 0) {}
  WATTLINE_HOT Timing(Timing&& other) noexcept
      : into_(other.into_), start_ns_(std::exchange(other.start_ns_, 0)) {}
  WATTLINE_HOT ~Timing() { end(); }

  WATTLINE_HOT void end() {
    if (start_ns_ != 0) into_.record(detail::nanoseconds_since(std::exchange(start_ns_, 0)));
  }

 private:
  Histogram into_;
  std::int64_t start_ns_;
};

// A histogram of durations, whose own numbers are nanoseconds.
class Timer : public Histogram {
 public:
  using Histogram::Histogram;
  using Histogram::record;

  template <typename Count, typename Period>
  WATTLINE_HOT void record(std::chrono::duration<Count, Period> duration) const {
    if (is_on()) record(detail::nanoseconds_in(duration));
  }
  WATTLINE_HOT Timing time() const { return Timing(*this); }
};

WATTLINE_SETUP Timer timer(Text name, const Dimensions& dimensions = {}, Text help = {}) {
  if (!compiled_in) return {};
  return detail::get_metric<Timer>(wattline_histogram_get, name, dimensions, "ns", help);
}

// This process's metrics, kernel metrics, span totals and losses, in Prometheus's text format.
inline std::string prometheus_text() { return detail::take_text(wattline_prometheus_text()); }

}  // namespace WATTLINE_EDITION
}  // namespace wattline

#endif
