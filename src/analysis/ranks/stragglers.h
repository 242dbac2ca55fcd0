#pragma once

#include "analysis/ranks/lateness.h"
#include "analysis/ranks/turns.h"

namespace wattline::analysis::ranks {

// What one pass over a group's collectives found.
struct GroupSurvey {
  Turns turns;
  Blocks blocks;                 // Of its turns or, without any, of its collectives.
  std::optional<Blocks> pieces;  // Of its collectives, beside too few turns.
  double wall_ns = 0;            // With the time that was not traced, which the blocks leave out.
  // By column: how much of its lateness is the time that it waited in other groups.
  std::vector<double> passed_on_ns;
  Lateness lateness;
};

// The worst first. `surveys` goes with the view's groups. Their `late_ns` is left to the caller.
std::vector<Straggler> describe_stragglers(const JobView& view,
                                           const std::vector<GroupSurvey>& surveys);

}  // namespace wattline::analysis::ranks
