#pragma once

#include "analysis/ranks/lateness.h"
#include "analysis/ranks/turns.h"

namespace wattline::analysis::ranks {

inline constexpr std::size_t fewest_turns = 20;  // To judge a group by its loop's turns alone.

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

// One for each of the view's groups. It gives `job` its groups, ranks and heat map.
std::vector<GroupSurvey> survey_groups(const JobView& view, JobSummary& job);

}  // namespace wattline::analysis::ranks
