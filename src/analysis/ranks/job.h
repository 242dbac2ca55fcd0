#pragma once

#include "model/job.h"
#include "model/summary.h"

namespace wattline::analysis::ranks {

// Null unless the summary has two processes with a rank.
std::shared_ptr<const JobSummary> assess_job(const Summary& summary);

}  // namespace wattline::analysis::ranks
