#include <algorithm>

#include "analysis/hangs/stalls.h"

namespace wattline::hangs {
namespace {

constexpr Nanos shortest_stuck_kernel = 2 * second;
constexpr Nanos times_the_usual = 10;

Nanos length_of(const NamedInterval& kernel) { return kernel.end - kernel.start; }

// Its longest kernel, if that stands far out from those before it, of which there is one at least.
const NamedInterval* stuck_kernel(const Member& member) {
  const std::vector<NamedInterval>& kernels = member.group->kernels;
  const auto longest = std::ranges::max_element(kernels, {}, length_of);
  if (longest == kernels.begin()) return nullptr;
  const Nanos usual = length_of(*std::ranges::max_element(kernels.begin(), longest, {}, length_of));
  const bool stands_out = length_of(*longest) >= shortest_stuck_kernel &&
                          length_of(*longest) / times_the_usual >= usual;
  return stands_out && shape_of_collective(longest->name) == CollectiveShape::joint &&
                 longest->name.str().find("SendRecv") == std::string::npos
             ? &*longest
             : nullptr;
}

// Empty if it did not enter. The kernel before the stuck one must be its last, which also shows
// that the two clocks agree well enough.
std::string why_unsure(const Member& member, const NamedInterval& stuck) {
  const RankProgress& rank = *member.rank;
  if (!rank.why_incomplete.empty()) return rank.why_incomplete;
  if (rank.has_unfinished_launch) return "it launched work that has no record";
  const Nanos previous_end = std::prev(&stuck)->end;
  const std::vector<NamedInterval>& kernels = member.group->kernels;
  const Nanos ahead = kernels.empty() ? end_of_time : kernels.back().end - previous_end;
  if (std::abs(ahead) > length_of(stuck) / 4) return "its collectives do not match the others'";
  if (const auto& last = rank.last_collective;
      last && last->part.entered > kernels.back().end &&
      (last->group.empty() || last->group == member.group->name)) {
    return "it began a collective whose end has no record";
  }
  // Otherwise it may have come just after, and so have ended the wait.
  if (!rank.ending && rank.seen_until - ahead < stuck.end) return "its recording ends too early";
  return "";
}

}  // namespace

std::optional<Hang> stall_in_kernels(const ProcessGroup& group) {
  const Member* first = nullptr;
  const NamedInterval* stuck = nullptr;
  for (const Member& member : group.members) {
    const NamedInterval* own = stuck_kernel(member);
    if (!own || (stuck && length_of(*own) <= length_of(*stuck))) continue;
    first = &member;
    stuck = own;
  }
  if (!stuck) return std::nullopt;

  Hang hang = group.blank_hang();
  hang.kind = HangKind::not_entered;
  hang.operation = stuck->name;
  hang.waited_ns = length_of(*stuck);
  hang.since = stuck->start;
  hang.source = first->source;
  const Nanos middle = stuck->start + length_of(*stuck) / 2;
  for (const Member& member : group.members) {
    HangRank& row = hang.ranks.emplace_back(member.at(middle));
    const std::vector<NamedInterval>& kernels = member.group->kernels;
    if (const NamedInterval* own = stuck_kernel(member); own && own->end > middle) {
      row.attendance = Attendance::entered;
      row.part = {own->name, 0, CollectivePhase::enqueued, false, own->start};
      row.waited_ns = length_of(*own);
    } else if (!kernels.empty() && kernels.back().end > middle) {
      return std::nullopt;  // It came at last.
    } else {
      row.why_unknown = why_unsure(member, *stuck);
      if (row.why_unknown.empty()) row.attendance = Attendance::not_entered;
      row.is_suspect = true;
    }
  }
  if (hang.ranks_with(Attendance::not_entered).empty()) return std::nullopt;
  return hang;
}

}  // namespace wattline::hangs
