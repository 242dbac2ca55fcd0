// The field numbers that we use: Perfetto's own, and under `own` those of the messages that we add
// and Perfetto skips. docs/recording-format.md describes them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace wattline::perfetto {

using Field = std::uint32_t;

inline constexpr std::uint32_t format_version = 1;

namespace trace {
inline constexpr Field packet = 1;
}

namespace packet {
inline constexpr Field clock_snapshot = 6, timestamp = 8, sequence_id = 10, track_event = 11,
                       interned_data = 12, sequence_flags = 13, state_cleared = 41,
                       compressed_packets = 50, clock_id = 58, defaults = 59, track_descriptor = 60,
                       zstd_compressed_packets = 133;
inline constexpr std::uint32_t clears_state = 1, needs_state = 2;
}  // namespace packet

namespace defaults {
inline constexpr Field track_event = 11, clock_id = 58, track_uuid = 11;
}

namespace snapshot {
inline constexpr Field clocks = 1, primary_clock = 2;
inline constexpr Field id = 1, timestamp = 2, is_incremental = 3, unit_ns = 4;
inline constexpr std::uint32_t realtime = 1, boottime = 6, first_local = 64;
}  // namespace snapshot

namespace descriptor {
inline constexpr Field uuid = 1, name = 2, process = 3, thread = 4, parent_uuid = 5, counter = 8,
                       unshared = 9, static_name = 10, child_ordering = 11, merge_behavior = 15,
                       merge_key = 17, dimensions = 21;
inline constexpr Field pid = 1, tid = 2, thread_name = 5, process_name = 6, counter_unit = 3,
                       unit_name = 6;
inline constexpr std::uint32_t unit_bytes = 3, chronological = 2, merge_none = 2, merge_by_key = 3;
}  // namespace descriptor

namespace dimension {
inline constexpr Field name = 1, int_value = 2, string_value = 3, label = 4, string_value_iid = 5,
                       label_iid = 6, name_iid = 7;
}

namespace event {
inline constexpr Field category_iids = 3, annotations = 4, type = 9, name_iid = 10, track_uuid = 11,
                       categories = 22, name = 23, counter_value = 30, double_counter_value = 44,
                       flow_ids = 47, terminating_flow_ids = 48;
inline constexpr std::uint32_t begin = 1, end = 2, instant = 3, counter = 4;
}  // namespace event

namespace annotation {
inline constexpr Field name_iid = 1, bool_value = 2, uint_value = 3, int_value = 4,
                       double_value = 5, string_value = 6, name = 10, dict_entries = 11,
                       string_iid = 17;
}

namespace interned {
inline constexpr Field categories = 1, names = 2, annotation_names = 3, strings = 29,
                       dimension_strings = 52;
inline constexpr Field iid = 1, text = 2;
}  // namespace interned

namespace own {

// Our field in TracePacket and in TrackDescriptor, outside every range that Perfetto uses.
inline constexpr Field field = 7'700;

inline constexpr Field header = 1, total = 2, status = 3, measure = 4, request_begin = 5,
                       preemption = 6, step = 7, request_end = 8, account_total = 9, drawing = 10,
                       coverage = 11, trimmed = 12, carried = 13, collective = 14, group = 15;

namespace headers {
inline constexpr Field version = 1, source_id = 2, origin = 3, machine = 4, command = 5, start = 6,
                       knows_outcomes = 7, written_by = 8, fingerprint = 9;
}
namespace totals {
inline constexpr Field process_uuid = 1, name = 2, domain = 3, count = 4, total_ns = 5;
}
namespace measures {
inline constexpr Field track_uuid = 1, time = 2, whole_sum = 3, real_sum = 4, gauge = 5, info = 6,
                       zeros = 7, first_bucket = 8, counts = 9, min = 10, max = 11, failed = 12,
                       messages = 13, allocated_bytes = 14, freed_bytes = 15, held_bytes = 16,
                       peak_bytes = 17, joules = 18, recorded_in = 19;
inline constexpr Field range_iids = 1, count = 2, total_ns = 3;  // Of `recorded_in`.
}  // namespace measures
namespace serving {
inline constexpr Field track_key = 1, number = 2, time = 3, id = 4, tokens = 5, outcome = 6,
                       steps = 7, duration = 8, first_step = 9, first_token = 10, last_token = 11,
                       ended = 12, open = 13, parts = 14, parts_before = 15, continues = 16,
                       first_column = 17;
}
namespace statuses {
inline constexpr Field end = 1, loss = 2, note = 3, truncated = 4, level = 5, exit_status = 6,
                       collector_cpu_ns = 7, wall_clock_ahead_ns = 8, is_last = 9, overhead = 10;
inline constexpr Field key = 1, value = 2;  // Of a loss or a note.
}  // namespace statuses
namespace overheads {
inline constexpr Field budget_percent = 1, every = 2, percent = 3, fixed_percent = 4;
}
namespace coverages {
inline constexpr Field process_uuid = 1, traced = 2, unit = 3, every = 4, number = 5, time = 6;
}
namespace collectives {
inline constexpr Field thread_uuid = 1, operation = 2, group_name = 3, phase = 4, sequence = 5,
                       time = 6;
}
namespace groups {
inline constexpr Field process_uuid = 1, name = 2, size = 3, own_rank = 4, ranks = 5;
}
namespace trims {
inline constexpr Field timeline_start = 1;
}
namespace pieces {
inline constexpr Field part = 1, bytes_before = 2, continues = 3;
}
namespace tracks {
inline constexpr Field kind = 1, number = 2, identity = 3, capacity_bytes = 4, name = 5,
                       first_lane_uuid = 6, key = 7;
}

}  // namespace own

// The names of our events' arguments.
enum class Argument : std::uint8_t {
  grid,
  block,
  work_items,
  registers,
  shared_bytes,
  bytes,
  pageable,
  error,
  device_fault,
  unfinished,
  change_bytes,
  cause,
  status,
  score,
  reasons,
  continues,
  group,
  sequence,
};
inline constexpr std::array<std::string_view, 18> argument_names{
    "grid",     "block", "work_items",   "registers",  "shared_bytes", "bytes",
    "pageable", "error", "device_fault", "unfinished", "change_bytes", "cause",
    "status",   "score", "reasons",      "continues",  "group",        "sequence"};

inline constexpr std::string_view range_category = "range";
inline constexpr std::string_view operation_category = "operation";
inline constexpr std::string_view mark_category = "mark";
inline constexpr std::string_view unavailable_category = "unavailable";
inline constexpr std::string_view health_category = "health";
inline constexpr std::string_view step_category = "step";
inline constexpr std::string_view request_category = "request";
inline constexpr std::string_view sampling_category = "sampling";
inline constexpr std::string_view collective_category = "collective";
inline constexpr std::string_view trimmed_category = "trimmed";

// A counter can only show a number, so a sensor's lack of one goes on a lane beside it.
inline constexpr std::uint32_t unavailable_lane = 1;
// Of a process.
inline constexpr std::uint32_t sampling_lane = 1, first_collective_lane = 2;

}  // namespace wattline::perfetto
