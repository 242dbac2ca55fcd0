// Passes an object's data on to the recording and the exporters, through the functions that any
// program may call. Each row keeps its own handles, which are looked up at their first use.
#pragma once

#include <optional>
#include <string>

#include "api/telemetry/events.h"

namespace wattline::api::telemetry {

// The first test alone may be true until the process has learnt its level.
inline bool is_mirroring() {
  return wattline_is_on() && wattline_get_level() != WATTLINE_LEVEL_OFF;
}

struct MetricSeries {
  std::optional<wattline_gauge> number;
  std::optional<wattline_info> text;
};

struct TimingSeries {
  wattline_histogram durations;
  wattline_counter failures;
};

struct ResourceSeries {
  wattline_counter allocations;
  wattline_counter failures;
  wattline_counter releases;
  wattline_counter allocated_bytes;
  wattline_counter released_bytes;
  wattline_gauge current_bytes;
};

// `object` is the name of the telemetry object, which is a dimension of every series.
wattline_gauge number_series(const char* object, const char* metric);
wattline_info text_series(const char* object, const char* metric);
TimingSeries timing_series(const char* object, const char* operation);
ResourceSeries resource_series(const char* object, wattline_resource_type type);
wattline_counter error_series(const char* object, const char* component, wattline_error_code code);

void mirror_event(const char* object, EventView& event);

}  // namespace wattline::api::telemetry
