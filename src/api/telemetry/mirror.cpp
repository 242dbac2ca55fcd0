#include "api/telemetry/mirror.h"

#include <initializer_list>
#include <vector>

#include "api/telemetry/codes.h"

namespace wattline::api::telemetry {
namespace {

constexpr const char* object_dimension = "telemetry";

// The series that share some dimensions. One that is refused has the null handle, so that its uses
// are counted as invalid calls.
class SeriesMaker {
 public:
  SeriesMaker(const char* object, std::initializer_list<std::pair<const char*, const char*>> more) {
    dimensions_.push_back({sizeof(wattline_dimension), object_dimension, object});
    for (const auto& [name, text] : more) {
      dimensions_.push_back({sizeof(wattline_dimension), name, text});
    }
  }

  template <typename Handle>
  Handle get(wattline_status (*getter)(const wattline_metric_options*, Handle*), const char* name,
             const char* help, const char* unit = nullptr) const {
    const wattline_metric_options options{sizeof options,    name, unit, help, dimensions_.data(),
                                          dimensions_.size()};
    Handle handle{};
    return getter(&options, &handle) == WATTLINE_OK ? handle : Handle{};
  }
  wattline_counter counter(const char* name, const char* help, const char* unit = nullptr) const {
    return get(wattline_counter_get, name, help, unit);
  }

 private:
  std::vector<wattline_dimension> dimensions_;
};

// A metric may change its type, or share its name with one of the program's counters. A name has
// one type in a process, so it then becomes a dimension in a family of ours.
template <typename Handle>
Handle metric_series(wattline_status (*getter)(const wattline_metric_options*, Handle*),
                     const char* family, const char* object, const char* metric) {
  const Handle own = SeriesMaker(object, {}).get(getter, metric, nullptr);
  if (own.id != 0) return own;
  return SeriesMaker(object, {{"metric", metric}})
      .get(getter, family, "Metrics of execution telemetry whose names have another use");
}

}  // namespace

wattline_gauge number_series(const char* object, const char* metric) {
  return metric_series(wattline_gauge_get, "wattline_telemetry_number", object, metric);
}

wattline_info text_series(const char* object, const char* metric) {
  return metric_series(wattline_info_get, "wattline_telemetry_text", object, metric);
}

[[gnu::noinline]] TimingSeries timing_series(const char* object, const char* operation) {
  const SeriesMaker maker(object, {{"operation", operation}});
  return {maker.get(wattline_histogram_get, "wattline_telemetry_operation_duration",
                    "Time that a runtime's operations took, failed ones included", "ns"),
          maker.counter("wattline_telemetry_operation_failures", "Operations that failed")};
}

[[gnu::noinline]] ResourceSeries resource_series(const char* object, wattline_resource_type type) {
  const SeriesMaker maker(object, {{"type", resource_type_names[type]}});
  return {maker.counter("wattline_telemetry_resource_allocations", "Allocations that succeeded"),
          maker.counter("wattline_telemetry_resource_failures", "Allocations that failed"),
          maker.counter("wattline_telemetry_resource_releases", "Resources released"),
          maker.counter("wattline_telemetry_resource_allocated", "Memory allocated", "bytes"),
          maker.counter("wattline_telemetry_resource_released", "Memory released", "bytes"),
          maker.get(wattline_gauge_get, "wattline_telemetry_resource_current",
                    "Memory allocated and not yet released", "bytes")};
}

[[gnu::noinline]] wattline_counter error_series(const char* object, const char* component,
                                                wattline_error_code code) {
  return SeriesMaker(object, {{"component", component}, {"code", error_code_names[code]}})
      .counter("wattline_telemetry_errors", "Errors that a runtime's components met");
}

void mirror_event(const char* object, EventView& event) {
  if (event.count < event.properties.size()) {
    event.properties[event.count++] = {.size = sizeof(wattline_property),
                                       .type = WATTLINE_TEXT,
                                       .name = object_dimension,
                                       .text = object};
  }
  wattline_event(event.category, event.name, event.properties.data(), event.count);
}

}  // namespace wattline::api::telemetry
