// Keeps the time between a profiler's cycles out of a job's figures.
#pragma once

#include "analysis/ranks/job_view.h"

namespace wattline::analysis::ranks {

// From the end of one of a group's rows to that of a later one.
Nanos gaps_between(const JobView& view, const MatchedGroup& group, std::size_t first_row,
                   std::size_t last_row);

// Leaves of its stretches only the parts that lie in a cycle and hold a collective.
void cut_out_gaps(const JobView& view, Straggler& straggler);

}  // namespace wattline::analysis::ranks
