#pragma once

#include "analysis/ranks/survey.h"

namespace wattline::analysis::ranks {

// Sets the job's verdict, with its stragglers or with why it cannot tell.
void give_verdict(const JobView& view, std::vector<GroupSurvey> surveys, JobSummary& job);

}  // namespace wattline::analysis::ranks
