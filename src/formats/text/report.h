#pragma once

#include <string>

#include "model/summary.h"

namespace wattline::text {

inline constexpr std::size_t default_rows = 15;

// The report for a terminal, with at most `most_rows` rows in each table.
std::string render(const Summary& summary, std::size_t most_rows = default_rows);

// Only why each of its requests took as long as it did.
std::string render_requests(const Summary& summary);

}  // namespace wattline::text
