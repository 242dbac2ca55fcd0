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
  // How far its clock is ahead of another's, by the last collective that both have left.
  [[nodiscard]] std::optional<Nanos> clock_ahead(const Member& of,
                                                 std::uint32_t before = ~std::uint32_t{0}) const;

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

// Each one's members, by rank and with no `group`. A rank is its newest process.
std::vector<std::vector<Member>> jobs_of(const Summary& summary);

// By name.
std::vector<ProcessGroup> groups_of(const std::vector<Member>& job);

}  // namespace wattline::hangs
