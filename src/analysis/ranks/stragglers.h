#pragma once

#include "analysis/ranks/survey.h"

namespace wattline::analysis::ranks {

// The worst first. `surveys` goes with the view's groups. Their `late_ns` is left to the caller.
std::vector<Straggler> describe_stragglers(const JobView& view,
                                           const std::vector<GroupSurvey>& surveys);

}  // namespace wattline::analysis::ranks
