// The bounds on execution telemetry. docs/telemetry.md says what happens past each.
#pragma once

#include <cstddef>

#include "model/bounds.h"
#include "model/nanos.h"

namespace wattline::limits::telemetry {

inline constexpr std::size_t objects = 1'024;
inline constexpr std::size_t events_kept = 100'000;
inline constexpr std::size_t event_bytes = 4'096;
inline constexpr std::size_t name_bytes = dimension_bytes;  // Names become dimensions' values.
inline constexpr std::size_t text_bytes = property_bytes;
inline constexpr std::size_t rows = 1'000;  // Of metrics, kinds of event, operations and errors.
inline constexpr Nanos shortest_interval = millisecond;
inline constexpr Nanos wait_for_log = second;

}  // namespace wattline::limits::telemetry
