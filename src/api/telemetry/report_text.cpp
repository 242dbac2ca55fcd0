#include "api/telemetry/report_text.h"

#include <charconv>
#include <chrono>

#include "api/telemetry/snapshot.h"
#include "formats/encoding/encoding.h"
#include "formats/text/units.h"

namespace wattline::api::telemetry {
namespace {

// Not through gmtime_r, whose lock a fork may find held for ever.
std::string utc(Nanos time) {
  using namespace std::chrono;
  const sys_time<milliseconds> moment{milliseconds(time / millisecond)};
  const year_month_day date(floor<days>(moment));
  const hh_mm_ss clock(moment - floor<days>(moment));
  const auto padded = [](std::int64_t number, int power_of_ten = 100) {
    return std::to_string(power_of_ten + number).substr(1);
  };
  return std::to_string(int{date.year()}) + "-" + padded(unsigned{date.month()}) + "-" +
         padded(unsigned{date.day()}) + "T" + padded(clock.hours().count()) + ":" +
         padded(clock.minutes().count()) + ":" + padded(clock.seconds().count()) + "." +
         padded(clock.subseconds().count(), 1'000) + "Z";
}

std::string value_text(const wattline_property& property) {
  std::array<char, 32> digits{};
  switch (property.type) {
    case WATTLINE_INTEGER: return std::to_string(property.integer);
    case WATTLINE_BOOLEAN: return property.integer != 0 ? "true" : "false";
    case WATTLINE_REAL:
      return {digits.data(), std::to_chars(digits.begin(), digits.end(), property.real).ptr};
    default: return '"' + printable(property.text) + '"';
  }
}

std::string kind_text(const char* category, const char* name) {
  return (*category ? printable(category) + "." : "") + printable(name);
}

std::string line_of(const wattline_property& metric) {
  return printable(metric.name) + " = " + value_text(metric);
}

std::string line_of(const wattline_telemetry_timing& timing) {
  return printable(timing.operation) + ": " + text::counted(timing.count, "time") + ", " +
         text::number(timing.failures) + " failed; mean " + text::duration(timing.mean_ns) +
         ", p50 " + text::duration(timing.p50_ns) + ", p99 " + text::duration(timing.p99_ns) +
         ", max " + text::duration(timing.max_ns);
}

std::string line_of(const wattline_telemetry_resource& resource) {
  return std::string(resource_type_names[resource.type]) + ": " +
         text::size(resource.current_bytes) + " held, " + text::size(resource.peak_bytes) +
         " at most; " + text::number(resource.allocations) + " allocated (" +
         text::size(resource.allocated_bytes) + "), " + text::number(resource.releases) +
         " released (" + text::size(resource.released_bytes) + "), " +
         text::number(resource.failures) + " failed";
}

std::string line_of(const wattline_telemetry_error& error) {
  std::string line = printable(error.component) + ": " + error_code_names[error.code] + ", " +
                     text::counted(error.count, "time");
  if (error.has_native_code) {
    line += std::string(" (") + error_domain_names[error.domain] + " " +
            std::to_string(error.native_code) + ")";
  }
  return *error.message ? line + ": " + printable(error.message) : line;
}

std::string line_of(const wattline_telemetry_event_total& total) {
  return kind_text(total.category, total.name) + ": " + text::number(total.count);
}

std::string line_of(const wattline_telemetry_event& event) {
  std::string line = utc(event.timestamp) + " " + kind_text(event.category, event.name);
  for (const auto* property : each(event.properties, event.property_count)) {
    line += " " + printable(property->name) + "=" + value_text(*property);
  }
  return line;
}

template <typename Struct>
std::string section(const char* title, const Struct* const* rows, std::size_t count) {
  if (count == 0) return "";
  std::string lines = std::string("\n") + title;
  for (const Struct* row : each(rows, count)) lines += "\n  " + line_of(*row);
  return lines;
}

template <typename Struct, typename Number>
Number total_of(const Struct* const* rows, std::size_t count, Number Struct::* field) {
  Number total = 0;
  for (const Struct* row : each(rows, count)) accumulate(total, row->*field);
  return total;
}

}  // namespace

std::string summary_of(const wattline_telemetry_report& report) {
  using Timing = wattline_telemetry_timing;
  using Resource = wattline_telemetry_resource;
  const auto timings = [&](auto field) {
    return total_of(report.timings, report.timing_count, field);
  };
  const auto resources = [&](auto field) {
    return total_of(report.resources, report.resource_count, field);
  };
  const auto any = [](std::uint64_t count, const char* before, const char* after) {
    return count == 0 ? "" : before + text::number(count) + after;
  };
  return "telemetry " + printable(report.name) + ": " +
         text::counted(report.total_events, "event") + ", " +
         text::counted(report.metrics->count, "metric") + ", " +
         text::counted(timings(&Timing::count), "timing") +
         any(timings(&Timing::failures), " (", " failed)") + ", " +
         text::counted(resources(&Resource::allocations) + resources(&Resource::failures),
                       "allocation") +
         any(resources(&Resource::failures), " (", " failed)") + ", " +
         text::size(resources(&Resource::current_bytes)) + " held, " +
         text::counted(
             total_of(report.errors, report.error_count, &wattline_telemetry_error::count),
             "error") +
         any(report.series_over_limit, "; ", " in (other)") + any(report.names_cut, "; ", " cut");
}

std::string text_of(const wattline_telemetry_report& report) {
  const auto& events = *report.recent_events;
  std::string all = report.summary + ("\nAs of " + utc(report.timestamp)) +
                    section("Metrics", report.metrics->metrics, report.metrics->count) +
                    section("Timings", report.timings, report.timing_count) +
                    section("Resources", report.resources, report.resource_count) +
                    section("Errors", report.errors, report.error_count) +
                    section("Events", report.event_totals, report.event_total_count) +
                    section("Recent events", events.events, events.count);
  if (report.log_failures != 0)
    all += "\nSummaries not logged: " + text::number(report.log_failures);
  return all;
}

}  // namespace wattline::api::telemetry
