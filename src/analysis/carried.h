// Reports on a recording whose start the size cap has removed, from the totals that it carries.
#pragma once

#include <string>
#include <vector>

#include "analysis/counted_meters.h"

namespace wattline::analysis {

// Whether the totals of a run, which are grouped by all that its tracks declare, can be split so.
bool totals_can_be_grouped_by(const std::vector<std::string>& names);

// The totals, as a summary of this grouping.
Summary grouped_totals(const Summary& totals, const std::vector<std::string>& names);

// The whole run. `kept` is of the same source and grouping: its rows of kernels, ranges, copies,
// calls, failures and marks, and the analysis's losses, count only the records after `totals`, and
// the rest is of all that the file holds. `status` is the file's last.
Summary whole_run(Summary totals, Summary kept, const SourceStatus& status);

// Totals cannot be split by time. So a meter that `earlier` has counted for any of the time of
// `whole` is left out of that altogether.
void leave_out_counted_meters(const CountedMeters& earlier, Summary& whole);

// Charges the idle joules of one source to its requests, by their GPU time.
void spread_idle(Summary& whole);

}  // namespace wattline::analysis
