#pragma once

#include "analysis/tap.h"

namespace wattline::analysis {

// Fills `SourceSummary::rank_logs`, with the newest `most_arrivals` collectives of all its ranks.
std::unique_ptr<Tap> make_rank_tap(const Catalog& catalog, Window window,
                                   std::size_t most_arrivals);

}  // namespace wattline::analysis
