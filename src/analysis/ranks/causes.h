#pragma once

#include "analysis/ranks/job_view.h"

namespace wattline::analysis::ranks {

// A late rank's totals over the collectives at which it is late, in nanoseconds.
struct LateTotals {
  double own = 0;
  // These three are of the collectives before which all of its kernels were traced.
  double traced_own = 0;
  double kernels = 0;
  double more_kernels = 0;  // Than its peers'.
  double own_share = 0;     // Of all the time that the group's collectives span.
  double own_with_untraced = 0;
};

// Sets the straggler's cause and evidence, from how it differs from `peers`.
void find_cause(const JobView& view, const Member& late, const Members& peers,
                const LateTotals& totals, Straggler& straggler);

}  // namespace wattline::analysis::ranks
