#pragma once

#include "analysis/ranks/job_view.h"

namespace wattline::analysis::ranks {

// What the job's metered devices draw in a second of waiting. Empty if none has a meter.
std::optional<WaitingEnergy> energy_of_one_second(const JobView& view);

}  // namespace wattline::analysis::ranks
