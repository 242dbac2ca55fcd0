// What a reader should know about a summary as a whole, beside the notes of its sources.
#pragma once

#include <algorithm>

#include "model/summary.h"

namespace wattline {

// The places in `Summary::grouped_by` of the dimensions that no row has. None for an empty table.
template <typename Totals>
std::vector<std::size_t> missing_dimensions(const Table<Totals>& table) {
  std::vector<std::size_t> missing;
  for (std::size_t at = 0; !table.empty() && at < table.begin()->first.group.size(); ++at) {
    const auto has_it = [&](const auto& row) { return row.first.group[at].has_value(); };
    if (std::ranges::none_of(table, has_it)) missing.push_back(at);
  }
  return missing;
}

// Whether the bill has that dimension of `Summary::grouped_by`, and no kernel or range does.
bool is_only_of_requests(const Summary& summary, std::size_t at);

// One for each dimension that a table lacks, of the table with that JSON key or else of all. Those
// that are only of requests are expected of no other table.
std::vector<Note> dimension_notes(const Summary& summary, std::string_view table = "");

// The first note of a source by which the bill's joules hold the work of others. Null if none does.
const Note* note_of_shared_meter(const Summary& summary);

// On a job's ranks, on what several sources share, and on a window that misses a source.
std::vector<Note> input_notes(const Summary& summary);

}  // namespace wattline
