#pragma once

#include "analysis/analysis.h"
#include "analysis/tap.h"

namespace wattline::analysis {

// Those that the options ask for, in the order in which they must finish.
std::vector<std::unique_ptr<Tap>> make_taps(const Options& options, const Source& source,
                                            const Catalog& catalog, Window window);

}  // namespace wattline::analysis
