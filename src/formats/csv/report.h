#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "model/summary.h"

namespace wattline::csv {

inline constexpr std::array<std::string_view, 19> tables{
    "kernels", "spans",   "copies",   "devices",  "sensors",    "calls", "failures",
    "marks",   "metrics", "bill",     "requests", "stragglers", "hangs", "ranks",
    "groups",  "clocks",  "sampling", "losses",   "notes"};

// One table of the JSON report as RFC 4180 text: its plain values, a column for each dimension, and
// the report's losses on every row. What is unknown is an empty cell.
std::string render(const Summary& summary, const std::string& table);

// Objects that have the keys of `blank`, with a column for each of their `dimensions`.
std::string render_rows(const nlohmann::ordered_json& blank, const nlohmann::ordered_json& rows);

}  // namespace wattline::csv
