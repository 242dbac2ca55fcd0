// The tables of records. docs/fleets.md defines their columns, so a list only ever grows.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace wattline::columns {

enum class TableId : std::uint8_t {
  kernels,
  copies,
  spans,
  operations,
  calls,
  marks,
  collectives,
  memory,
  requests,
  readings,
};

// A column is a whole number unless its name has a type behind it.
struct TableColumns {
  std::string_view name;
  std::string_view own;
};

inline constexpr std::string_view leading_columns = "source machine:text process dimensions:text";

inline constexpr std::array<TableColumns, 10> tables{{
    {"kernels",
     "gpu:text device stream name:text start_ns duration_ns error:text correlation grid_x grid_y "
     "grid_z block_x block_y block_z registers shared_bytes"},
    {"copies",
     "gpu:text device stream name:text start_ns duration_ns error:text correlation kind:text "
     "bytes"},
    {"spans", "thread name:text domain:text start_ns duration_ns"},
    {"operations", "thread name:text domain:text start_ns duration_ns"},
    {"calls", "thread name:text start_ns duration_ns error:text correlation kind:text"},
    {"marks", "thread name:text domain:text time_ns properties:text"},
    {"collectives",
     "thread device stream operation:text process_group:text sequence start_ns duration_ns "
     "state:text"},
    {"memory", "gpu:text device kind:text time_ns level_bytes change_bytes"},
    {"requests",
     "id:text outcome:text arrival_ns e2e_ns queue_ns ttft_ns steps prompt_tokens cached_tokens "
     "prefill_tokens output_tokens rejected_tokens redone_tokens preemptions"},
    {"readings",
     "device_id:text device_name:text type:text name:text unit:text use:text time_ns value:real "
     "unavailable:text"},
}};
static_assert(static_cast<std::size_t>(TableId::readings) + 1 == tables.size());

}  // namespace wattline::columns
