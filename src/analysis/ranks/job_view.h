#pragma once

#include "analysis/ranks/clocks.h"

namespace wattline::analysis::ranks {

// The ranks of a job, set side by side.
struct JobView {
  const Summary& summary;
  Members members;
  std::vector<MatchedGroup> groups;
  Clocks clocks{members, groups};

  [[nodiscard]] const Member& member_of(const MatchedGroup& group, std::size_t column) const {
    return members[group.members[column]];
  }
  // On the reference clock.
  [[nodiscard]] Nanos end_of(const MatchedGroup& group, std::size_t row) const {
    return clocks.aligned(member_of(group, 0).source, group.at(members, 0, row)->end());
  }
};

}  // namespace wattline::analysis::ranks
