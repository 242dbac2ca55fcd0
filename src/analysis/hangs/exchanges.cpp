#include "analysis/hangs/exchanges.h"

#include <algorithm>
#include <map>

namespace wattline::hangs {
namespace {

std::int64_t rank_of_party(const Party& party) { return party.rank().rank; }

// Of one that failed and one that is open, the longer.
void find_wait(Party& party) {
  const RankProgress& rank = party.rank();
  const auto consider = [&](const NamedCollective& wait, Nanos end) {
    const std::optional<Pairwise> operation = as_pairwise(wait.part.operation);
    end = std::max(end, wait.part.entered);
    if (!operation || (party.wait && end - wait.part.entered <= party.until - party.since)) return;
    party.wait = &wait;
    party.operation = *operation;
    party.since = wait.part.entered - party.ahead_ns;
    party.until = end - party.ahead_ns;
  };
  const ExchangeProgress& own = rank.exchanges;
  if (own.failed) consider(*own.failed, own.failed->part.left);
  // Otherwise its end, or the work that followed, may only lack a record.
  if (own.open && rank.why_incomplete.empty() && !party.member.ended_well()) {
    consider(*own.open, rank.stopped_since ? *rank.stopped_since - look_interval : rank.seen_until);
  }
}

}  // namespace

Exchanges::Exchanges(const std::vector<Member>& job, const std::vector<ProcessGroup>& groups)
    : whole_size_{.size = job.front().rank->world_size},
      whole_job_{job.front().rank->job, "", job} {
  const bool is_suspended = std::ranges::all_of(
      job, [](const Member& each) { return each.rank->stopped_since || each.ended_well(); });
  parties_.reserve(job.size());
  for (Member& member : whole_job_.members) {
    member.group = &whole_size_;
    parties_.push_back(
        {.member = member, .is_stopped = member.rank->stopped_since && !is_suspended});
  }
  align_clocks(groups);
  for (Party& party : parties_) {
    if (!party.is_stopped) find_wait(party);
  }
  find_peers(groups);
}

const Party& Exchanges::party_of(const Member& member) const {
  return *std::ranges::lower_bound(parties_, member.rank->rank, {}, rank_of_party);
}

// A machine that shares no collective with the others is taken to have the right time.
void Exchanges::align_clocks(const std::vector<ProcessGroup>& groups) {
  std::map<std::string_view, Nanos> ahead{{parties_.front().rank().machine, 0}};
  for (std::size_t known = 0; std::exchange(known, ahead.size()) < ahead.size();) {
    for (const ProcessGroup& group : groups) {
      const auto anchor = std::ranges::find_if(group.members, [&](const Member& each) {
        return !each.group->parts.empty() && ahead.contains(each.rank->machine);
      });
      if (anchor == group.members.end()) continue;
      for (const Member& member : group.members) {
        if (ahead.contains(member.rank->machine)) continue;
        if (const std::optional<Nanos> its = member.clock_ahead(*anchor)) {
          ahead.emplace(member.rank->machine, ahead.at(anchor->rank->machine) + *its);
        }
      }
    }
  }
  for (Party& party : parties_) party.ahead_ns = ahead[party.rank().machine];
}

void Exchanges::find_peers(const std::vector<ProcessGroup>& groups) {
  for (Party& party : parties_) {
    if (!party.wait) continue;
    if (const std::optional<std::int64_t> peer = party.operation.peer) {
      const auto found = std::ranges::lower_bound(parties_, *peer, {}, rank_of_party);
      if (found != parties_.end() && found->rank().rank == *peer) party.peer = &*found;
      continue;
    }
    const std::string& name = party.wait->group;
    const auto group = std::ranges::lower_bound(groups, name, {}, &ProcessGroup::name);
    const bool is_known = !name.empty() && group != groups.end() && group->name == name;
    party.anyone_of = is_known ? &*group : &whole_job_;
  }
}

}  // namespace wattline::hangs
