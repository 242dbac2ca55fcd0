#include <algorithm>
#include <csignal>
#include <map>
#include <ranges>
#include <set>

#include "analysis/hangs/patience.h"
#include "analysis/hangs/stalls.h"

namespace wattline::hangs {
namespace {

bool is_joint(const CollectivePart& part) {
  return shape_of_collective(part.operation) == CollectiveShape::joint;
}

// A watchdog ends the kernel that waits, and then those behind it, before it ends the process.
Nanos aborted_from(const Member& member) {
  if (!member.ended_badly()) return end_of_time;
  for (const CollectivePart& part : std::views::reverse(member.group->parts)) {
    if (part.kernel_end - part.kernel_start >= wait_that_ended) return part.entered;
  }
  return end_of_time;
}

bool is_done(const CollectivePart& part, Nanos aborted) {
  return part.phase == CollectivePhase::completed ||
         (part.kernel_end != 0 && part.entered < aborted && part.phase != CollectivePhase::failed);
}

// All members have entered this one, whatever their recordings say.
std::uint32_t last_passed(const ProcessGroup& group) {
  std::uint32_t passed = 0;
  for (const Member& member : group.members) {
    const Nanos aborted = aborted_from(member);
    for (const CollectivePart& part : member.group->parts) {
      if (is_done(part, aborted) && is_joint(part)) passed = std::max(passed, part.sequence);
    }
  }
  return passed;
}

// "all_gather" and "all_gather_into_tensor" can meet.
bool can_meet(std::string_view left, std::string_view right) {
  return left.starts_with(right) || right.starts_with(left);
}

// The members of a group at one collective that is not known to have passed.
class Meeting {
 public:
  Meeting(const ProcessGroup& group, std::uint32_t sequence, std::uint32_t passed)
      : group_(group), sequence_(sequence), passed_(passed) {
    for (const Member& member : group.members) seats_.push_back(seat_of(member));
    first_ = &*std::ranges::max_element(seats_, {}, &Seat::quiet_ns);
  }

  std::optional<Hang> hang() {
    if (!first_->quiet_ns) return std::nullopt;
    for (Seat& seat : seats_) {
      seat.ahead_ns = seat.member->clock_ahead(*first_->member, sequence_).value_or(0);
      if (seat.member->last_sequence() < sequence_) seat.why_unknown = why_unknown(seat);
    }
    const Seat* lost = first_to_end();
    const Nanos among_living =
        lost ? std::min(*first_->quiet_ns, until(*lost) - first_->part->entered)
             : *first_->quiet_ns;
    if (among_living >= shortest_hang()) {
      return shows_waiting() ? std::optional(describe(nullptr, false)) : std::nullopt;
    }
    if (!lost || !shows_waiting()) return std::nullopt;
    const ProcessEnding& ending = *lost->member->rank->ending;
    const bool is_long =
        waiter().waited_long_for(ending, *first_->quiet_ns, wait_end() - until(*lost));
    if (!is_long && !waiter().singles_out(ending)) return std::nullopt;
    return describe(lost, !is_long);
  }

 private:
  struct Seat {
    const Member* member;
    const CollectivePart* part;
    // These two are empty unless it waits, or did until it gave up.
    std::optional<Nanos> waited_ns{};
    std::optional<Nanos> quiet_ns{};  // Of that, since it last entered any of the group's.
    Nanos ahead_ns = 0;               // Of the first waiter's clock.
    std::string why_unknown{};
  };

  [[nodiscard]] Seat seat_of(const Member& member) const {
    Seat seat{&member, member.part(sequence_)};
    const CollectivePart* part = seat.part;
    if (!part || is_done(*part, aborted_from(member))) return seat;
    if (part->phase == CollectivePhase::failed) {
      seat.waited_ns = seat.quiet_ns = part->left - part->entered;
    } else if (part->phase == CollectivePhase::entered || !member.ended_well()) {
      const std::optional<Nanos>& stopped = member.rank->stopped_since;
      const Nanos end = stopped ? *stopped - look_interval : member.rank->seen_until;
      seat.waited_ns = std::max<Nanos>(end - part->entered, 0);
      seat.quiet_ns = std::max<Nanos>(end - member.group->parts.back().entered, 0);
    }
    return seat;
  }

  // On the first waiter's clock.
  static Nanos until(const Seat& seat) { return seat.member->rank->seen_until - seat.ahead_ns; }
  [[nodiscard]] Nanos wait_end() const { return first_->part->entered + *first_->waited_ns; }
  [[nodiscard]] bool gave_up() const { return first_->part->phase == CollectivePhase::failed; }

  [[nodiscard]] std::string why_unknown(const Seat& seat) const {
    const Member& member = *seat.member;
    const RankProgress& rank = *member.rank;
    if (!rank.why_incomplete.empty()) return rank.why_incomplete;
    if (rank.ending && until(seat) < first_->member->rank->first_seen - wait_in_doubt) {
      return "its recording is of an earlier run";
    }
    if (!rank.ending && until(seat) < wait_end() - *first_->quiet_ns / 2) {
      return "its recording ends too early";
    }
    if (member.recording->source.start - seat.ahead_ns > wait_end() ||
        (member.group->parts.empty() &&
         (member.recording->timeline_start ||
          member.recording->source.start - seat.ahead_ns > first_->part->entered))) {
      return "its recording begins too late";
    }
    if (member.last_sequence() < passed_ ||
        (member.group->parts.empty() &&
         (!first_->member->part(1) || !member.group->kernels.empty()))) {
      return "its recording lacks earlier collectives";
    }
    return "";
  }

  [[nodiscard]] bool is_absent(const Seat& seat) const {
    return seat.member->last_sequence() < sequence_ && seat.why_unknown.empty();
  }
  [[nodiscard]] bool differs(const Seat& seat) const {
    return seat.part && !can_meet(seat.part->operation, first_->part->operation);
  }
  [[nodiscard]] bool has_mismatch() const {
    return std::ranges::any_of(seats_, [&](const Seat& seat) { return differs(seat); });
  }

  // Among those that are needed, if any ended before the first waiter did.
  [[nodiscard]] const Seat* first_to_end() const {
    // A collector may see two ends in either order.
    const Nanos latest = until(*first_) + (gave_up() ? second : 0);
    const Seat* lost = nullptr;
    for (const Seat& seat : seats_) {
      const bool is_needed =
          is_absent(seat) || (seat.part && seat.waited_ns && seat.member->ended_badly() &&
                              seat.part->phase != CollectivePhase::failed);
      const std::optional<ProcessEnding>& ending = seat.member->rank->ending;
      if (!is_needed || !ending || ending->is_undated) continue;
      if (until(seat) < (lost ? until(*lost) : latest)) lost = &seat;
    }
    return lost;
  }

  [[nodiscard]] Waiter waiter() const {
    const Member& member = *first_->member;
    return {*member.rank, gave_up(), member.group->entered, member.group->longest_pause_ns};
  }

  [[nodiscard]] Nanos shortest_hang() const {
    if (has_mismatch()) return gave_up() ? 0 : waiter().shortest_hang(true);
    const auto is_stopped = [](const Seat& seat) {
      return seat.member->rank->stopped_since.has_value();
    };
    return waiter().shortest_hang(!is_stopped(*first_) && std::ranges::any_of(seats_, is_stopped));
  }

  // A graph's capture launches kernels too that do not run, but then the step ends.
  static bool waits_for_kernel(const Seat& seat) {
    const RankProgress& rank = *seat.member->rank;
    const auto is_its_step = [&](const NamedInterval& span) {
      return span.is_unfinished && span.start <= seat.part->entered && is_step_range(span.name);
    };
    return seat.waited_ns >= wait_in_doubt && seat.part->lacks_kernel && !rank.dropped_records &&
           (std::ranges::any_of(rank.long_spans, is_its_step) ||
            (rank.ending && rank.ending->signal == SIGABRT));
  }

  // An entry that has no end is not enough: on a GPU the host does not wait, and an end can be
  // lost.
  [[nodiscard]] bool shows_waiting() const {
    std::size_t doubtful = 0;
    for (const Seat& seat : seats_) {
      if (is_absent(seat) || differs(seat)) return true;
      if (!seat.waited_ns || seat.part->phase == CollectivePhase::enqueued) continue;
      if (seat.part->phase == CollectivePhase::failed) return true;
      if (seat.member->ended_well()) continue;
      if (!seat.member->rank->dropped_records || ++doubtful > 1) return true;
    }
    const auto has_entered = [](const Seat& seat) { return seat.part != nullptr; };
    return std::ranges::all_of(seats_ | std::views::filter(has_entered), waits_for_kernel);
  }

  [[nodiscard]] SharedText usual_operation() const {
    std::map<SharedText, std::size_t> counts;
    for (const Seat& seat : seats_) {
      if (seat.part) ++counts[seat.part->operation];
    }
    return std::ranges::max_element(counts, {}, [](auto& each) { return each.second; })->first;
  }

  [[nodiscard]] Hang describe(const Seat* lost, bool broke_off) const {
    Hang hang = group_.blank_hang();
    hang.operation = usual_operation();
    hang.sequence = sequence_;
    hang.waited_ns = *first_->waited_ns;
    hang.since = first_->part->entered;
    hang.source = first_->member->source;
    hang.is_ongoing = !gave_up() && !first_->member->rank->ending;
    for (const Seat& seat : seats_) {
      const RankProgress& rank = *seat.member->rank;
      HangRank& row = hang.ranks.emplace_back(
          seat.member->at(wait_end() - *first_->quiet_ns / 2 + seat.ahead_ns));
      const bool has_entered = seat.member->last_sequence() >= sequence_;
      if (has_entered) row.attendance = Attendance::entered;
      if (is_absent(seat)) row.attendance = Attendance::not_entered;
      row.why_unknown = seat.why_unknown;
      if (seat.part) row.part = *seat.part;
      row.waited_ns = seat.waited_ns;
      row.is_suspect = !has_entered || &seat == lost || rank.stopped_since ||
                       (seat.part && !can_meet(seat.part->operation, hang.operation));
    }
    const bool knows_all = hang.ranks_with(Attendance::unknown).empty() &&
                           hang.unrecorded_ranks.empty() && hang.unnamed_ranks == 0;
    hang.kind = knows_all ? HangKind::all_entered : HangKind::unknown;
    if (!hang.ranks_with(Attendance::not_entered).empty()) hang.kind = HangKind::not_entered;
    if (broke_off) hang.kind = HangKind::rank_lost;
    if (has_mismatch()) hang.kind = HangKind::mismatch;
    return hang;
  }

  const ProcessGroup& group_;
  std::uint32_t sequence_;
  std::uint32_t passed_;
  std::vector<Seat> seats_;
  const Seat* first_;  // The one that has been quiet for longest.
};

// Where some rank is first kept: at a collective that it has not left, that another has not
// entered, or that another takes for something else.
std::set<std::uint32_t> places_to_look(const ProcessGroup& group, std::uint32_t passed) {
  std::set<std::uint32_t> places;
  std::optional<std::uint32_t> mismatch;
  const Member& furthest = *std::ranges::max_element(group.members, {}, &Member::last_sequence);
  for (const Member& member : group.members) {
    if (member.last_sequence() >= passed && member.last_sequence() < furthest.last_sequence()) {
      places.insert(member.last_sequence() + 1);
    }
    std::set<std::pair<CollectivePhase, bool>> seen;
    for (const CollectivePart& part : member.group->parts) {
      if (part.sequence <= passed) continue;
      if (seen.emplace(part.phase, part.lacks_kernel).second) places.insert(part.sequence);
      const CollectivePart* other = furthest.part(part.sequence);
      if (other && !can_meet(part.operation, other->operation)) {
        mismatch = std::min(mismatch.value_or(part.sequence), part.sequence);
      }
    }
  }
  if (mismatch) places.insert(*mismatch);
  return places;
}

}  // namespace

std::optional<Hang> stall_in_events(const ProcessGroup& group) {
  const std::uint32_t passed = last_passed(group);
  std::optional<Hang> found;
  for (const std::uint32_t sequence : places_to_look(group, passed)) {
    std::optional<Hang> hang = Meeting(group, sequence, passed).hang();
    if (!hang) continue;
    // The first that names a cause says most.
    if (hang->kind != HangKind::all_entered && hang->kind != HangKind::unknown) return hang;
    if (!found) found = std::move(hang);
  }
  return found;
}

}  // namespace wattline::hangs
