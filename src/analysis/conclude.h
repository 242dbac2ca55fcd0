// The steps that need several sources at once.
#pragma once

#include "model/summary.h"

namespace wattline::analysis {

// Adds the summary of the next sources. It must have been made with the whole's `counted_meters`,
// or share none of them, and hold none of its sources.
void append(Summary& whole, Summary part);

// Sets what follows from all the sources together: `job` and `hangs`.
void conclude(Summary& summary);

// Keeps the ranks' logs within their memory, by dropping the oldest collectives of the longest.
// What is left does not depend on when it is called.
void bound_rank_logs(Summary& summary);

}  // namespace wattline::analysis
