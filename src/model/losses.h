// Everything that can go missing or be refused, counted by kind.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "model/nanos.h"

namespace wattline {

// The order is that of `loss_kinds`. Recordings store the keys, not these numbers.
enum class Loss : std::uint8_t {
  dropped_records,
  undelivered_records,
  invalid_timestamps,
  malformed_records,
  unsupported_records,
  late_records,
  unfinished_spans,
  unbalanced_spans,
  spans_too_deep,
  names_cut,
  names_over_limit,
  series_over_limit,
  tracks_over_limit,
  unrecorded_processes,
  unreadable_files,
  unavailable_readings,
  invalid_calls,
  unfinished_requests,
  requests_finished_twice,
  reused_request_ids,
  untimed_lanes,
  reserved_dimension_name,
  invalid_dimension,
  conflicting_dimension_value,
  conflicting_reservation,
  shared_thread_dimensions,
};

struct LossKind {
  std::string_view key;
  std::string_view help;
};

// The last five keys are Perfetto's own names for those errors.
inline constexpr std::array<LossKind, 26> loss_kinds{{
    {"dropped_records", "records dropped because a buffer was full"},
    {"undelivered_records", "GPU records still inside a process when it ended"},
    {"invalid_timestamps", "records with zero, reversed or impossible timestamps"},
    {"malformed_records", "records that could not be understood"},
    {"unsupported_records", "events of a kind that wattline does not read"},
    {"late_records", "records that came too late to be put in their place in time"},
    {"unfinished_spans", "ranges that never ended, left out of their totals"},
    {"unbalanced_spans", "ends of a range that had not begun"},
    {"spans_too_deep", "ranges past the limit on nesting or on open ranges"},
    {"names_cut", "names cut at the length limit"},
    {"names_over_limit", "uses of a name past the limit on names, shown as (other)"},
    {"series_over_limit", "records past the limit on rows, shown as (other)"},
    {"tracks_over_limit", "records or tracks past the limits on tracks"},
    {"unrecorded_processes", "processes that could not be recorded"},
    {"unreadable_files", "files or folders in an input folder that could not be read"},
    {"unavailable_readings", "rows of a power log that hold no reading"},
    {"invalid_calls", "calls of the library with a bad handle or value, ignored"},
    {"unfinished_requests", "requests that had not finished when the recording ended"},
    {"requests_finished_twice", "finishes of a request that had finished, ignored"},
    {"reused_request_ids", "requests with the id of one that was open, each kept apart"},
    {"untimed_lanes", "uses of a lane whose GPU time could not be taken"},
    {"track_descriptor_reserved_dimension_name", "dimensions with a reserved name"},
    {"track_descriptor_invalid_dimension", "dimensions without a valid name or value"},
    {"track_dimension_conflicting_value", "dimensions that contradict an earlier value"},
    {"track_descriptor_conflicting_reservation", "tracks declared again with other dimensions"},
    {"track_descriptor_shared_thread_custom_dimensions", "dimensions on a shared thread track"},
}};
static_assert(static_cast<std::size_t>(Loss::shared_thread_dimensions) + 1 == loss_kinds.size());

struct Losses {
  std::array<std::uint64_t, loss_kinds.size()> counts{};

  void add(Loss kind, std::uint64_t count = 1) {
    accumulate(counts[static_cast<std::size_t>(kind)], count);
  }
  void add(const Losses& other) {
    for (std::size_t kind = 0; kind < counts.size(); ++kind) {
      accumulate(counts[kind], other.counts[kind]);
    }
  }
  std::uint64_t operator[](Loss kind) const { return counts[static_cast<std::size_t>(kind)]; }
  bool operator==(const Losses&) const = default;
};

}  // namespace wattline
