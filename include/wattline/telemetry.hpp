// Execution telemetry: a collector for a runtime's own components. It keeps its data at every
// level, and from level basic passes all of it on to the recording and the exporters too.
#ifndef WATTLINE_TELEMETRY_HPP
#define WATTLINE_TELEMETRY_HPP

#include <chrono>
#include <iosfwd>
#include <utility>
#include <variant>

#include "wattline/metrics.hpp"
#include "wattline/telemetry_codes.hpp"

namespace wattline {
inline namespace WATTLINE_EDITION {

using TelemetryValue = std::variant<std::int64_t, double, bool, std::string>;
using TelemetryValues = std::map<std::string, TelemetryValue>;

struct TelemetryEvent {
  std::int64_t timestamp;
  std::string category;
  std::string name;
  TelemetryValues properties;
};

// The state at one moment. c/telemetry.h describes the fields.
struct TelemetryReport {
  struct EventTotal {
    std::string category;
    std::string name;
    std::uint64_t count;
  };
  struct Timing {
    std::string operation;
    std::uint64_t count, failures;
    std::int64_t total_ns, mean_ns, min_ns, max_ns, p50_ns, p90_ns, p99_ns;
  };
  struct Resource {
    ResourceType type;
    std::uint64_t allocations, failures, releases;
    std::int64_t allocated_bytes, released_bytes, current_bytes, peak_bytes;
  };
  struct Error {
    std::string component;
    ErrorCode code;
    std::uint64_t count;
    std::string message;
    std::optional<NativeError> native;
  };

  std::string name;
  std::int64_t timestamp = 0;
  std::uint64_t total_events = 0;
  TelemetryValues metrics;
  std::vector<TelemetryEvent> recent_events;
  std::vector<EventTotal> event_totals;
  std::vector<Timing> timings;
  std::vector<Resource> resources;
  std::vector<Error> errors;
  std::uint64_t series_over_limit = 0;
  std::uint64_t names_cut = 0;
  std::uint64_t log_failures = 0;
  std::string summary;
  std::string text;

  template <typename Traits>
  friend auto& operator<<(std::basic_ostream<char, Traits>& out, const TelemetryReport& report) {
    return out << report.text;
  }
};

namespace detail {

inline TelemetryValues values_of(const wattline_property* const* all, std::size_t count) {
  TelemetryValues values;
  for (std::size_t index = 0; index < count; ++index) {
    const wattline_property& c = *all[index];
    TelemetryValue& value = values[c.name];
    switch (c.type) {
      case WATTLINE_REAL: value = c.real; break;
      case WATTLINE_BOOLEAN: value = c.integer != 0; break;
      case WATTLINE_TEXT: value = std::string(c.text); break;
      default: value = c.integer;
    }
  }
  return values;
}

inline TelemetryValues from_c(const wattline_telemetry_metric_list& c) {
  return values_of(c.metrics, c.count);
}
inline TelemetryEvent from_c(const wattline_telemetry_event& c) {
  return {c.timestamp, c.category, c.name, values_of(c.properties, c.property_count)};
}
inline TelemetryReport::EventTotal from_c(const wattline_telemetry_event_total& c) {
  return {c.category, c.name, c.count};
}
inline TelemetryReport::Timing from_c(const wattline_telemetry_timing& c) {
  return {c.operation, c.count,  c.failures, c.total_ns, c.mean_ns,
          c.min_ns,    c.max_ns, c.p50_ns,   c.p90_ns,   c.p99_ns};
}
inline TelemetryReport::Resource from_c(const wattline_telemetry_resource& c) {
  return {static_cast<ResourceType>(c.type),
          c.allocations,
          c.failures,
          c.releases,
          c.allocated_bytes,
          c.released_bytes,
          c.current_bytes,
          c.peak_bytes};
}
inline TelemetryReport::Error from_c(const wattline_telemetry_error& c) {
  const NativeError native{static_cast<ErrorDomain>(c.domain), c.native_code};
  return {c.component, static_cast<ErrorCode>(c.code), c.count, c.message,
          c.has_native_code ? std::optional(native) : std::nullopt};
}

template <typename CRow>
auto rows_of(const CRow* const* all, std::size_t count) {
  std::vector<decltype(from_c(**all))> rows;
  rows.reserve(count);
  for (std::size_t index = 0; index < count; ++index) rows.push_back(from_c(*all[index]));
  return rows;
}

inline std::vector<TelemetryEvent> from_c(const wattline_telemetry_event_list& c) {
  return rows_of(c.events, c.count);
}
inline TelemetryReport from_c(const wattline_telemetry_report& c) {
  return {c.name,
          c.timestamp,
          c.total_events,
          from_c(*c.metrics),
          from_c(*c.recent_events),
          rows_of(c.event_totals, c.event_total_count),
          rows_of(c.timings, c.timing_count),
          rows_of(c.resources, c.resource_count),
          rows_of(c.errors, c.error_count),
          c.series_over_limit,
          c.names_cut,
          c.log_failures,
          c.summary,
          c.text};
}

// Owns what one of C's reads gave.
template <typename CSnapshot>
struct TelemetrySnapshot {
  TelemetrySnapshot() = default;
  TelemetrySnapshot(const TelemetrySnapshot&) = delete;
  ~TelemetrySnapshot() { wattline_telemetry_free(c); }
  [[nodiscard]] auto copy() const { return c ? from_c(*c) : decltype(from_c(*c))(); }

  const CSnapshot* c = nullptr;
};

// What a log throws is caught here, by the C++ runtime that threw it.
template <typename Log>
bool call_log(void* log, const char* summary) {
#ifdef __cpp_exceptions
  try {
    (*static_cast<Log*>(log))(summary);
  } catch (...) {
    return false;
  }
#else
  (*static_cast<Log*>(log))(summary);
#endif
  return true;
}

}  // namespace detail

struct TelemetryOptions {
  std::string name = "default";  // Objects of one name share their exported series.
  std::chrono::nanoseconds reporting_interval{0};  // From 1 ms, or none.
  std::uint32_t events_kept = 1'000;
};

// Safe from any thread. If it could not be made it is false, `status` says why, writes are refused
// and reads are empty.
class ExecutionTelemetry {
 public:
  ExecutionTelemetry() : ExecutionTelemetry(TelemetryOptions()) {}
  explicit ExecutionTelemetry(const TelemetryOptions& options) { create(options, {}); }

  // `log` takes a summary of one line as `const char*`. No lock is held, and no two calls overlap.
  // It may throw, and may use or destroy this object. It is destroyed after its last call.
  template <typename Log, std::enable_if_t<std::is_invocable_v<Log&, const char*>, int> = 0>
  explicit ExecutionTelemetry(Log log, const TelemetryOptions& options = {}) {
    wattline_telemetry_options c{};
    c.log = detail::call_log<Log>;
    c.release = [](void* held) { delete static_cast<Log*>(held); };
    c.user_data = compiled_in ? new Log(std::move(log)) : nullptr;
    create(options, c);
    if (!status_) c.release(c.user_data);
  }

  ExecutionTelemetry(ExecutionTelemetry&& other) noexcept
      : handle_(std::exchange(other.handle_, {})), status_(std::move(other.status_)) {}
  ExecutionTelemetry& operator=(ExecutionTelemetry&& other) noexcept {
    if (this == &other) return *this;
    if (*this) wattline_telemetry_destroy(handle_);
    handle_ = std::exchange(other.handle_, {});
    status_ = std::move(other.status_);
    return *this;
  }
  ~ExecutionTelemetry() {
    if (*this) wattline_telemetry_destroy(handle_);
  }

  explicit operator bool() const { return handle_.id != 0; }
  [[nodiscard]] Status status() const { return status_; }
  [[nodiscard]] wattline_telemetry c_handle() const { return handle_; }

  Status record_event(Text category, Text name, Properties properties = {}) const {
    detail::CTexts texts;
    const auto all = properties.to_c(texts);
    return Status(wattline_telemetry_record_event(handle_, texts(category), texts(name), all.data(),
                                                  all.size()));
  }
  // An integer, a real, a boolean or a string.
  template <typename Value>
  Status record_metric(Text name, const Value& value) const {
    detail::CTexts texts;
    const wattline_property metric = Property(name, value).to_c(texts);
    return Status(wattline_telemetry_record_metric(handle_, &metric));
  }
  Status record_timing(Text operation, std::int64_t duration_ns, bool success = true) const {
    return Status(wattline_telemetry_record_timing(handle_, detail::CTexts()(operation),
                                                   duration_ns, success));
  }
  template <typename Real, detail::IfReal<Real> = 0>
  Status record_timing(Text operation, Real duration_ns, bool success = true) const {
    return record_timing(operation, std::chrono::duration<Real, std::nano>(duration_ns), success);
  }
  template <typename Count, typename Period>
  Status record_timing(Text operation, std::chrono::duration<Count, Period> duration,
                       bool success = true) const {
    return record_timing(operation, detail::nanoseconds_in(duration), success);
  }
  Status record_resource_allocation(ResourceType type, std::int64_t bytes,
                                    bool success = true) const {
    return Status(wattline_telemetry_record_resource_allocation(
        handle_, static_cast<wattline_resource_type>(type), bytes, success));
  }
  Status record_resource_release(ResourceType type, std::int64_t bytes) const {
    return Status(wattline_telemetry_record_resource_release(
        handle_, static_cast<wattline_resource_type>(type), bytes));
  }
  Status record_error(Text component, ErrorCode code, Text message = {}) const {
    detail::CTexts texts;
    return Status(wattline_telemetry_record_error(
        handle_, texts(component), static_cast<wattline_error_code>(code), texts(message)));
  }
  Status record_error(Text component, NativeError error, Text message = {}) const {
    detail::CTexts texts;
    return Status(wattline_telemetry_record_native_error(
        handle_, texts(component), static_cast<wattline_error_domain>(error.domain), error.value,
        texts(message)));
  }

  [[nodiscard]] TelemetryValues metrics() const {
    detail::TelemetrySnapshot<wattline_telemetry_metric_list> snapshot;
    wattline_telemetry_metrics(handle_, &snapshot.c);
    return snapshot.copy();
  }
  // The newest, oldest first.
  [[nodiscard]] std::vector<TelemetryEvent> recent_events(std::size_t count = 100) const {
    detail::TelemetrySnapshot<wattline_telemetry_event_list> snapshot;
    wattline_telemetry_recent_events(handle_, count, &snapshot.c);
    return snapshot.copy();
  }
  [[nodiscard]] TelemetryReport generate_report() const {
    detail::TelemetrySnapshot<wattline_telemetry_report> snapshot;
    wattline_telemetry_generate_report(handle_, &snapshot.c);
    return snapshot.copy();
  }

  // Logs a last summary. Reads still work, and writes are ignored. It may be repeated, and the
  // destructor does it too. c/telemetry.h says when it times out.
  Status close() const { return Status(wattline_telemetry_close(handle_)); }

 private:
  void create(const TelemetryOptions& options, wattline_telemetry_options c) {
    c.size = sizeof c;
    c.events_kept = options.events_kept;
    c.name = options.name.c_str();
    c.reporting_interval_ns = options.reporting_interval.count();
    status_ = Status(wattline_telemetry_create(&c, &handle_));
  }

  wattline_telemetry handle_{};
  Status status_;
};

}  // namespace WATTLINE_EDITION
}  // namespace wattline

#endif
