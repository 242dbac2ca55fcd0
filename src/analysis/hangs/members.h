#pragma once

#include "model/hangs.h"
#include "model/summary.h"

namespace wattline::hangs {

// From one look of a collector at its processes to the next.
inline constexpr Nanos look_interval = second;

// A rank as one of a group.
struct Member {
  std::size_t source;
  const SourceSummary* recording;
  const RankProgress* rank;
  const GroupProgress* group;

  [[nodiscard]] std::uint32_t last_sequence() const {
    return group->parts.empty() ? 0 : group->parts.back().sequence;
  }
  [[nodiscard]] const CollectivePart* part(std::uint32_t sequence) const;
  [[nodiscard]] bool ended_well() const;
  [[nodiscard]] bool ended_badly() const { return rank->ending && !ended_well(); }

  // Its row in a hang, with what it was in at that moment of its own clock.
  [[nodiscard]] HangRank at(Nanos moment) const;
};

struct ProcessGroup {
  std::string job;
  std::string name;
  std::vector<Member> members;  // By rank.

  // With all but what tells of the collective itself.
  [[nodiscard]] Hang blank_hang() const;
};

// Each rank is its newest process. Ranks of other jobs are in other groups.
std::vector<ProcessGroup> groups_of(const Summary& summary);

}  // namespace wattline::hangs
