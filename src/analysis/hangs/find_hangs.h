#pragma once

#include "model/summary.h"

namespace wattline::hangs {

// From the sources' `rank_progress`, into which the result points. Null if nothing is stuck.
std::shared_ptr<const Hangs> find_hangs(const Summary& summary);

}  // namespace wattline::hangs
