#include "api/telemetry/snapshot.h"

#include "channel/clock.h"

namespace wattline::api::telemetry {
namespace {

constexpr std::size_t events_in_report = 50;

template <typename Row>
auto sorted(const Rows<Row>& rows) {
  std::vector<const typename Rows<Row>::value_type*> all;
  all.reserve(rows.size());
  for (const auto& row : rows) all.push_back(&row);
  std::ranges::sort(all, [](const auto* a, const auto* b) { return a->first < b->first; });
  return all;
}

}  // namespace

const char* Snapshot::copy(std::string_view text) {
  auto* bytes = static_cast<char*>(arena_->allocate(text.size() + 1, 1));
  bytes[text.copy(bytes, text.size())] = '\0';
  return bytes;
}

template <typename Struct>
const Struct* Snapshot::place(Struct value) {
  value.size = sizeof value;
  return new (arena_->allocate(sizeof value, alignof(Struct))) Struct(value);
}

template <typename Struct>
const Struct* const* Snapshot::list(const std::vector<Struct>& values) {
  auto** all = std::pmr::polymorphic_allocator<const Struct*>(arena_.get()).allocate(values.size());
  std::ranges::transform(values, all, [&](const Struct& value) { return place(value); });
  return all;
}

wattline_telemetry_metric_list Snapshot::metrics(const Contents& contents) {
  std::vector<wattline_property> all;
  for (const auto* row : sorted(contents.metrics)) {
    wattline_property& metric = all.emplace_back(wattline_property{.name = copy(row->first)});
    const auto& value = row->second.value;
    if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      metric.type = WATTLINE_INTEGER;
      metric.integer = *integer;
    } else if (const auto* real = std::get_if<double>(&value)) {
      metric.type = WATTLINE_REAL;
      metric.real = *real;
    } else if (const auto* boolean = std::get_if<bool>(&value)) {
      metric.type = WATTLINE_BOOLEAN;
      metric.integer = *boolean;
    } else {
      metric.type = WATTLINE_TEXT;
      metric.text = copy(std::get<std::string>(value));
    }
  }
  return {sizeof(wattline_telemetry_metric_list), list(all), all.size()};
}

wattline_telemetry_event_list Snapshot::events(const Contents& contents, std::size_t count) {
  const EventRing& ring = contents.events;
  std::vector<wattline_telemetry_event> all;
  std::vector<wattline_property> properties;
  for (std::size_t at = ring.size() - std::min(count, ring.size()); at < ring.size(); ++at) {
    const auto& [time, bytes] = ring[at];
    const EventView view({copy(bytes), bytes.size()});
    properties.assign(view.properties.begin(), view.properties.begin() + view.count);
    all.push_back({0, time, view.category, view.name, list(properties), properties.size()});
  }
  return {sizeof(wattline_telemetry_event_list), list(all), all.size()};
}

wattline_telemetry_report Snapshot::report(const Contents& contents, std::uint64_t log_failures) {
  std::vector<wattline_telemetry_event_total> totals;
  for (const auto* row : sorted(contents.event_totals)) {
    if (row->second == 0) continue;
    const char* category = copy(row->first);
    totals.push_back({0, category, category + std::strlen(category) + 1, row->second});
  }

  std::vector<wattline_telemetry_timing> timings;
  for (const auto* row : sorted(contents.timings)) {
    const Histogram& times = row->second.durations;
    if (times.count() == 0) continue;  // Memory ran out at its first call.
    timings.push_back({0, copy(row->first), times.count(), row->second.failures, times.total(),
                       times.mean(), times.min(), times.max(), times.percentile(50),
                       times.percentile(90), times.percentile(99)});
  }

  std::vector<wattline_telemetry_resource> resources;
  for (std::size_t type = 0; type < contents.resources.size(); ++type) {
    const wattline_telemetry_resource& resource = contents.resources[type].totals;
    if (resource.allocations + resource.failures + resource.releases == 0) continue;
    resources.emplace_back(resource).type = static_cast<wattline_resource_type>(type);
  }

  std::vector<wattline_telemetry_error> errors;
  for (const auto* row : sorted(contents.errors)) {
    const ErrorRow& error = row->second;
    const NativeError native = error.native.value_or(NativeError{});
    errors.push_back({0, error.code, copy(row->first), error.count, copy(error.message),
                      error.native.has_value(), native.domain, native.code});
  }

  return {.size = sizeof(wattline_telemetry_report),
          .name = copy(contents.name),
          .timestamp = channel::read_system_clock(CLOCK_REALTIME),
          .total_events = contents.events.total(),
          .metrics = place(metrics(contents)),
          .recent_events = place(events(contents, events_in_report)),
          .event_totals = list(totals),
          .event_total_count = totals.size(),
          .timings = list(timings),
          .timing_count = timings.size(),
          .resources = list(resources),
          .resource_count = resources.size(),
          .errors = list(errors),
          .error_count = errors.size(),
          .series_over_limit = contents.series_over_limit,
          .names_cut = contents.names_cut,
          .log_failures = log_failures};
}

}  // namespace wattline::api::telemetry
