#include "analysis/ranks/gaps.h"

#include <algorithm>
#include <ranges>

#include "analysis/ranks/cycles.h"

namespace wattline::analysis::ranks {

Nanos gaps_between(const JobView& view, const MatchedGroup& group, std::size_t first_row,
                   std::size_t last_row) {
  return gaps_within(view.member_of(group, 0), group.at(view.members, 0, first_row)->end(),
                     group.at(view.members, 0, last_row)->end());
}

void cut_out_gaps(const JobView& view, Straggler& straggler) {
  constexpr std::size_t most_parts = 100;
  const MatchedGroup& group = view.groups[straggler.group];
  const Member& leader = view.member_of(group, 0);
  const auto rows = std::views::iota(std::size_t{0}, group.rows());
  const auto holds_an_end = [&](const LateStretch& part) {
    const auto next = std::ranges::upper_bound(
        rows, part.start, {}, [&](std::size_t row) { return view.end_of(group, row); });
    return next != rows.end() && view.end_of(group, *next) <= part.end;
  };
  std::vector<LateStretch> parts;
  for (const LateStretch& stretch : straggler.stretches) {
    for (const Cycle& cycle : leader.cycles) {
      const LateStretch part{
          std::max(stretch.start, view.clocks.aligned(leader.source, cycle.from)),
          std::min(stretch.end, view.clocks.aligned(leader.source, cycle.to))};
      if (!holds_an_end(part)) continue;
      if (parts.size() < most_parts) parts.push_back(part);
      parts.back().end = part.end;
    }
  }
  if (!parts.empty()) straggler.stretches = std::move(parts);
}

}  // namespace wattline::analysis::ranks
