#pragma once

#include <string>
#include <vector>

#include "model/summary.h"

namespace wattline::text {

// The few things in a summary that a reader should see first, a sentence each: who holds a job up,
// what is missing from the figures, what failed, and then where time or memory could be won.
std::vector<std::string> findings(const Summary& summary);

// Those of them that say what is missing, what failed, and which device is ailing or throttled.
std::vector<std::string> warnings(const Summary& summary);

// Such a source counts as truncated, but was not cut: its note says what it lacks.
bool is_recovered(const SourceSummary& source);

}  // namespace wattline::text
