// A loop's delay may build up before one of its collectives and hold the others at a later one. So
// only whole turns of the loop show how late a rank is, and why.
#pragma once

#include "analysis/ranks/job_view.h"

namespace wattline::analysis::ranks {

struct Turns {
  std::vector<std::size_t> first_rows;  // Empty if no loop shows.
  // The host was steps ahead of the device, so a collective's step is the number of its turn.
  bool lag_behind_steps = false;
};

// The steps or, without them, the period in which `row_times` repeat.
Turns find_turns(const JobView& view, const MatchedGroup& group,
                 const std::vector<double>& row_times);

// Counted from 0 in the input. Empty before the first.
std::optional<std::uint64_t> step_of(const JobView& view, const MatchedGroup& group,
                                     const Turns& turns, std::size_t row);

}  // namespace wattline::analysis::ranks
