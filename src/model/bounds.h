// Every bound on what wattline accepts. docs/limits.md says what happens past each.
#pragma once

#include <cstddef>

namespace wattline::limits {

inline constexpr std::size_t name_bytes = 65'536;
inline constexpr std::size_t names_per_pool = 262'144;
inline constexpr std::size_t name_bytes_per_pool = std::size_t{24} << 20;
inline constexpr std::size_t tracks = 65'536;
inline constexpr std::size_t track_depth = 32;
inline constexpr std::size_t track_name_bytes = 256;
inline constexpr std::size_t lanes_per_track = 1'024;
inline constexpr std::size_t dimensions_per_track = 32;
// Leaves room for the rank and job that a launcher supplies.
inline constexpr std::size_t chosen_dimensions = dimensions_per_track - 2;
inline constexpr std::size_t properties = 32;
inline constexpr std::size_t property_bytes = 1'024;
inline constexpr std::size_t info_bytes = 256;
inline constexpr std::size_t ranges_per_measure = 65'536;
inline constexpr std::size_t dimension_bytes = 256;
inline constexpr std::size_t span_depth = 1'024;
inline constexpr std::size_t open_spans = 262'144;
inline constexpr std::size_t series_per_source = 10'000;
inline constexpr std::size_t series_per_summary = 100'000;
inline constexpr std::size_t request_id_bytes = 256;
inline constexpr std::size_t requests_per_step = 16'384;
inline constexpr std::size_t newest_requests = 10'000;
inline constexpr std::size_t slowest_requests = 100;
inline constexpr std::size_t sensed_devices = 256;
inline constexpr std::size_t notes = 64;

}  // namespace wattline::limits
