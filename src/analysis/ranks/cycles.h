// A profiler with a schedule writes a file for each of its cycles. Those of one process are one log
// with gaps, in which nothing is known.
#pragma once

#include "analysis/ranks/members.h"

namespace wattline::analysis::ranks {

// Makes one member of those that one process wrote one after another. They are by rank, and stay
// so.
Members join_cycles(const Summary& summary, const Members& by_rank);

// How much of this time, on the member's own clock, lies between its cycles.
Nanos gaps_within(const Member& member, Nanos from, Nanos to);

// The last to begin by this time on the member's own clock, or else the first.
std::size_t cycle_at(const std::vector<Cycle>& cycles, Nanos time);

}  // namespace wattline::analysis::ranks
