// Metrics of the kernels that a program times itself. They measure from level basic, and each
// kernel is a row of the report.
#ifndef WATTLINE_KERNELS_HPP
#define WATTLINE_KERNELS_HPP

#include <exception>
#include <iosfwd>
#include <tuple>

#include "wattline/c/kernels.h"
#include "wattline/metrics.hpp"

namespace wattline {
inline namespace WATTLINE_EDITION {

// A snapshot since a kernel's first use or its last reset. c/kernels.h describes the fields.
class KernelMetrics {
 public:
  explicit KernelMetrics(const wattline_kernel_metrics& metrics)
      : id_(Text(metrics.kernel_id).view()), c_(metrics) {}

  // All zeros.
  static KernelMetrics empty(Text kernel_id) {
    KernelMetrics metrics(detail::sized<wattline_kernel_metrics>());
    metrics.id_ = kernel_id.view();
    return metrics;
  }

  [[nodiscard]] const std::string& kernel_id() const { return id_; }
  [[nodiscard]] std::uint64_t execution_count() const { return c_.execution_count; }
  [[nodiscard]] std::uint64_t successful_executions() const { return c_.successful_executions; }
  [[nodiscard]] std::uint64_t failed_executions() const { return c_.failed_executions; }
  [[nodiscard]] std::int64_t total_execution_time_ns() const { return c_.total_execution_time_ns; }
  [[nodiscard]] std::int64_t average_latency_ns() const { return c_.average_latency_ns; }
  [[nodiscard]] std::int64_t min_latency_ns() const { return c_.min_latency_ns; }
  [[nodiscard]] std::int64_t max_latency_ns() const { return c_.max_latency_ns; }
  [[nodiscard]] std::int64_t p50_latency_ns() const { return c_.p50_latency_ns; }
  [[nodiscard]] std::int64_t p90_latency_ns() const { return c_.p90_latency_ns; }
  [[nodiscard]] std::int64_t p99_latency_ns() const { return c_.p99_latency_ns; }
  [[nodiscard]] double throughput_messages_per_second() const {
    return c_.throughput_messages_per_second;
  }
  [[nodiscard]] std::int64_t total_memory_allocated_bytes() const {
    return c_.total_memory_allocated_bytes;
  }
  [[nodiscard]] std::int64_t total_memory_deallocated_bytes() const {
    return c_.total_memory_deallocated_bytes;
  }
  [[nodiscard]] std::int64_t current_memory_usage_bytes() const {
    return c_.current_memory_usage_bytes;
  }
  [[nodiscard]] std::int64_t peak_memory_usage_bytes() const { return c_.peak_memory_usage_bytes; }
  [[nodiscard]] std::uint64_t total_messages_processed() const {
    return c_.total_messages_processed;
  }
  [[nodiscard]] std::int64_t collection_timestamp() const { return c_.collection_timestamp; }
  [[nodiscard]] std::optional<double> energy_j() const {
    return c_.has_energy ? std::optional(c_.energy_j) : std::nullopt;
  }

  // Each is 0 when its divisor is. The rates are from 0 to 100.
  [[nodiscard]] double success_rate() const { return wattline_kernel_success_rate(&c_); }
  [[nodiscard]] double failure_rate() const { return wattline_kernel_failure_rate(&c_); }
  [[nodiscard]] std::int64_t average_memory_per_execution() const {
    return wattline_kernel_average_memory_per_execution(&c_);
  }
  [[nodiscard]] double memory_utilization() const {
    return wattline_kernel_memory_utilization(&c_);
  }

  // One line for people, with units.
  [[nodiscard]] std::string to_string() const {
    wattline_kernel_metrics named = c_;
    named.kernel_id = id_.c_str();
    return detail::take_text(wattline_kernel_metrics_text(&named));
  }
  template <typename Traits>
  friend auto& operator<<(std::basic_ostream<char, Traits>& out, const KernelMetrics& metrics) {
    return out << metrics.to_string();
  }

  // Every field counts, the time of collection too.
  friend bool operator==(const KernelMetrics& a, const KernelMetrics& b) {
    const auto numbers = [](const wattline_kernel_metrics& c) {
      return std::tie(c.execution_count, c.successful_executions, c.failed_executions,
                      c.total_execution_time_ns, c.average_latency_ns, c.min_latency_ns,
                      c.max_latency_ns, c.p50_latency_ns, c.p90_latency_ns, c.p99_latency_ns,
                      c.throughput_messages_per_second, c.total_memory_allocated_bytes,
                      c.total_memory_deallocated_bytes, c.current_memory_usage_bytes,
                      c.peak_memory_usage_bytes, c.total_messages_processed,
                      c.collection_timestamp);
    };
    return a.id_ == b.id_ && numbers(a.c_) == numbers(b.c_) && a.energy_j() == b.energy_j();
  }
  friend bool operator!=(const KernelMetrics& a, const KernelMetrics& b) { return !(a == b); }

 private:
  std::string id_;
  wattline_kernel_metrics c_;
};

namespace detail {

// What a refused call leaves is an empty snapshot with no id.
template <typename Read>
KernelMetrics snapshot_from(Read read) {
  auto metrics = sized<wattline_kernel_metrics>();
  read(&metrics);
  return KernelMetrics(metrics);
}

}  // namespace detail

// Records one execution that lasts until it is destroyed, or until `end`. That has failed after
// `fail`, or if an exception ends it. Begun at level off, it records nothing.
class [[nodiscard]] Execution {
 public:
  WATTLINE_HOT explicit Execution(wattline_kernel kernel) : kernel_(kernel) {
    if (!is_on()) return;
    exceptions_ = std::uncaught_exceptions();
    start_ns_ = now();
  }
  WATTLINE_HOT Execution(Execution&& other) noexcept
      : kernel_(other.kernel_),
        exceptions_(other.exceptions_),
        has_failed_(other.has_failed_),
        start_ns_(std::exchange(other.start_ns_, 0)) {}
  WATTLINE_HOT ~Execution() { end(); }

  WATTLINE_HOT void fail() { has_failed_ = true; }
  WATTLINE_HOT void end() {
    if (start_ns_ == 0) return;
    const std::int64_t duration_ns = detail::nanoseconds_since(std::exchange(start_ns_, 0));
    wattline_kernel_record(kernel_, duration_ns,
                           !has_failed_ && std::uncaught_exceptions() <= exceptions_);
  }

 private:
  wattline_kernel kernel_;
  int exceptions_ = 0;
  bool has_failed_ = false;
  std::int64_t start_ns_ = 0;
};

class Kernel : public detail::Handle<wattline_kernel> {
 public:
  using Handle::Handle;

  // Executions may overlap.
  WATTLINE_HOT void record(std::int64_t duration_ns, bool success = true) const {
    wattline_kernel_record(c_handle(), duration_ns, success);
  }
  template <typename Real, detail::IfReal<Real> = 0>
  WATTLINE_HOT void record(Real duration_ns, bool success = true) const {
    record(std::chrono::duration<Real, std::nano>(duration_ns), success);
  }
  template <typename Count, typename Period>
  WATTLINE_HOT void record(std::chrono::duration<Count, Period> duration,
                           bool success = true) const {
    if (is_on()) record(detail::nanoseconds_in(duration), success);
  }
  WATTLINE_HOT Execution time() const { return Execution(c_handle()); }

  WATTLINE_HOT void allocated(std::int64_t bytes) const {
    wattline_kernel_allocated(c_handle(), bytes);
  }
  WATTLINE_HOT void freed(std::int64_t bytes) const { wattline_kernel_freed(c_handle(), bytes); }
  // Messages that a persistent kernel has served.
  WATTLINE_HOT void messages(std::int64_t count = 1) const {
    wattline_kernel_messages(c_handle(), count);
  }
  // Joules above idle that the program has measured for it.
  WATTLINE_HOT void energy(double joules) const { wattline_kernel_energy(c_handle(), joules); }

  [[nodiscard]] KernelMetrics metrics() const {
    return detail::snapshot_from([&](auto* into) { wattline_kernel_read(c_handle(), into); });
  }
  // Starts the snapshots from zero and returns the one that ends here, so that every execution is
  // in exactly one. Recordings and Prometheus's counters run on.
  KernelMetrics reset() const {
    return detail::snapshot_from([&](auto* into) { wattline_kernel_reset(c_handle(), into); });
  }
};

WATTLINE_SETUP Kernel kernel(Text name, const Dimensions& dimensions = {}) {
  if (!compiled_in) return {};
  return detail::get_metric<Kernel>(wattline_kernel_get, name, dimensions, {}, {});
}

// In the order in which they were first asked for.
inline std::vector<Kernel> kernels() {
  std::vector<Kernel> all;
  for (wattline_kernel next{}; wattline_kernel_at(all.size(), &next) == WATTLINE_OK;) {
    all.emplace_back(next);
  }
  return all;
}

// All kernels together, with their true peak of memory.
inline KernelMetrics all_kernel_metrics() {
  return detail::snapshot_from([](auto* into) { wattline_all_kernels_read(into); });
}
inline KernelMetrics reset_kernel_metrics() {
  return detail::snapshot_from([](auto* into) { wattline_all_kernels_reset(into); });
}

}  // namespace WATTLINE_EDITION
}  // namespace wattline

#endif
