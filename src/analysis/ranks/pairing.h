// Finds which collectives of two ranks are the same ones, without trusting their clocks.
#pragma once

#include <cstdint>
#include <vector>

#include "model/nanos.h"

namespace wattline::analysis::ranks {

struct LaneItem {
  Nanos start;
  Nanos end;
  std::uint32_t sequence;
  std::uint32_t operation;  // The same number on every rank.
  std::uint32_t cycle;      // Of the rank's profiler.
  Nanos in_cycle_ns;        // From the start of that to this one's end.
};
using LaneItems = std::vector<LaneItem>;  // One rank's collectives in one group, by their start.

struct Pair {
  std::uint32_t ours;
  std::uint32_t theirs;
};

struct Pairing {
  std::vector<Pair> pairs;
  Nanos offset_ns = 0;  // How much later theirs end, by their own clock.
  double noise_ns = 0;  // The median change of that from one pair to the next.
};

// By their numbers where both have them. Otherwise by order, from the place where the times between
// their ends agree, since a profiler's window or a loss takes different ones from each rank. It has
// no pairs if the two do not end together.
Pairing pair_up(const LaneItems& ours, const LaneItems& theirs);

// Whether the ends agree far better than those of two runs of one program would.
bool is_beyond_chance(const LaneItems& ours, const LaneItems& theirs, const Pairing& pairing);

// Whether the offset is one that clocks may have, and does not wander as that of two runs would.
bool stays_in_step(const LaneItems& ours, const LaneItems& theirs, const Pairing& pairing);

}  // namespace wattline::analysis::ranks
