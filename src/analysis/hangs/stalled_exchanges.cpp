#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "analysis/hangs/exchanges.h"
#include "analysis/hangs/patience.h"
#include "analysis/hangs/stalls.h"

namespace wattline::hangs {
namespace {

Nanos wait_of(const Party& party) { return party.until - party.since; }

// Why its recording cannot show whether it was in touch with anyone during that wait.
std::string why_unseen(const Party& party, const Party& waiter) {
  const RankProgress& rank = party.rank();
  const SourceSummary& recording = *party.member.recording;
  if (!rank.why_incomplete.empty()) return rank.why_incomplete;
  const Nanos waiter_began = waiter.rank().first_seen - waiter.ahead_ns;
  if (rank.ending && party.seen_until() < waiter_began - wait_in_doubt) {
    return "its recording is of an earlier run";
  }
  if (!rank.ending && party.seen_until() < waiter.until - wait_of(waiter) / 2) {
    return "its recording ends too early";
  }
  const Nanos began = recording.source.start - party.ahead_ns;
  if (began > waiter.until || (began > waiter.since && !rank.last_collective)) {
    return "its recording begins too late";
  }
  return "";
}

bool can_answer(const Party& one, const Party& other) {
  const auto is_for = [](const Party& from, const Party& to) {
    return from.anyone_of != nullptr || from.peer == &to;
  };
  return one.operation.is_send != other.operation.is_send && one.wait->group == other.wait->group &&
         is_for(one, other) && is_for(other, one);
}

// A wait is a hang only if all to whom it leads have fallen silent too. So a rank that merely has
// nothing to do, while its peers go on with each other, is in none.
class ExchangeJudge {
 public:
  ExchangeJudge(const Exchanges& exchanges, const std::vector<Hang>& in_groups)
      : exchanges_(exchanges), verdicts_(exchanges.parties().size()) {
    for (const Hang& hang : in_groups) {
      for (const HangRank& rank : hang.ranks) {
        if (rank.attendance == Attendance::not_entered) missed_.insert(rank.progress);
        if (rank.waited_ns && !rank.is_suspect) kept_in_group_.insert(rank.progress);
      }
    }
    for (const Party& party : exchanges.parties()) {
      if (party.peer) waiting_for_.emplace(party.peer, &party);
      if (party.anyone_of && !blanks_.contains(party.anyone_of)) {
        blanks_.emplace(party.anyone_of, party.anyone_of->blank_hang());
      }
    }
  }

  std::vector<Hang> hangs() {
    Parties waiters;
    for (const Party& party : exchanges_.parties()) {
      if (party.wait) waiters.push_back(&party);
    }
    std::ranges::stable_sort(waiters, std::greater{}, [](auto* each) { return wait_of(*each); });
    const bool has_ending = std::ranges::any_of(
        exchanges_.parties(), [](const Party& each) { return each.rank().ending.has_value(); });
    for (const Party* waiter : waiters) {
      if (!has_ending && wait_of(*waiter) < wait_that_ended) break;
      if (!verdict(*waiter).case_of) judge(*waiter);
    }
    std::map<std::size_t, Parties> cases;
    for (const Party& party : exchanges_.parties()) {
      if (verdict(party).case_of) cases[exchanges_.index_of(case_of(party))].push_back(&party);
    }
    std::vector<Hang> found;
    found.reserve(cases.size());
    for (const auto& [index, parties] : cases) found.push_back(describe(parties));
    return found;
  }

 private:
  using Parties = std::vector<const Party*>;

  struct Verdict {
    const Party* case_of = nullptr;  // Leads to the one that stands for its hang, if it is in one.
    bool waits = false;
    bool is_lost = false;    // It ended, and so kept the others waiting.
    bool broke_off = false;  // They did not wait long for it.
    Nanos moment = 0;        // At which all of them were stuck.
    std::string why_unknown{};
  };

  // All to whom one wait leads.
  struct Reach {
    Parties parties;                 // The waiter comes first.
    std::set<const Party*> named{};  // As the peer of one of them.
    bool has_gaps = false;           // Some of them have no recording, or none that tells.
  };

  Verdict& verdict(const Party& party) { return verdicts_[exchanges_.index_of(party)]; }

  // One that began to wait only when that wait was over is what it waited for.
  static bool waits_along(const Party& party, const Party& waiter, const Party* lost) {
    return party.wait && &party != lost && party.since <= waiter.until;
  }

  [[nodiscard]] Reach reach_of(const Party& waiter, const Party* lost) const {
    Reach reach{{&waiter}};
    std::vector<bool> is_reached(verdicts_.size());
    is_reached[exchanges_.index_of(waiter)] = true;
    const auto add = [&](const Party& party) {
      if (is_reached[exchanges_.index_of(party)]) return;
      is_reached[exchanges_.index_of(party)] = true;
      reach.parties.push_back(&party);
      reach.has_gaps |= !why_unseen(party, waiter).empty();
    };
    std::set<const ProcessGroup*> groups;
    for (std::size_t at = 0; at < reach.parties.size(); ++at) {
      const Party& party = *reach.parties[at];
      if (!waits_along(party, waiter, lost)) continue;
      if (party.peer) {
        add(*party.peer);
        reach.named.insert(party.peer);
      } else if (!party.anyone_of) {
        reach.has_gaps = true;
      } else if (groups.insert(party.anyone_of).second) {
        const Hang& blank = blanks_.at(party.anyone_of);
        reach.has_gaps |= !blank.unrecorded_ranks.empty() || blank.unnamed_ranks > 0 ||
                          party.anyone_of->members.size() == 1;
        for (const Member& member : party.anyone_of->members) add(exchanges_.party_of(member));
      }
    }
    return reach;
  }

  // The first to end, if that was before the waiter did. One that saw its own wait fail is a
  // victim.
  static const Party* first_to_end(const Reach& reach, const Party& waiter) {
    // A collector may see two ends in either order.
    const Nanos latest = waiter.gave_up() ? waiter.until + second : waiter.seen_until();
    const Party* lost = nullptr;
    for (const Party* party : reach.parties) {
      const std::optional<ProcessEnding>& ending = party->rank().ending;
      if (party == &waiter || !ending || ending->is_undated || party->gave_up()) continue;
      if (!why_unseen(*party, waiter).empty()) continue;
      if (party->member.ended_well() && !reach.named.contains(party)) continue;
      if (party->seen_until() < (lost ? lost->seen_until() : latest)) lost = party;
    }
    return lost;
  }

  // Since when none of them has got through to anyone, or begun another wait.
  static Nanos silent_since(const Reach& reach, const Party& waiter, const Party* lost) {
    Nanos since = waiter.since;
    for (const Party* party : reach.parties) {
      since = std::max(since, party->rank().exchanges.last_contact - party->ahead_ns);
      if (waits_along(*party, waiter, lost)) since = std::max(since, party->since);
    }
    return since;
  }

  // A rank that went on without the waiter for longer than that ever waited has its own pace.
  static Waiter with_pace(const Reach& reach, const Party& waiter) {
    const ExchangeProgress& own = waiter.rank().exchanges;
    Waiter paced{waiter.rank(), waiter.gave_up(), own.entered, own.longest_wait_ns};
    for (const Party* party : reach.parties) {
      const ExchangeProgress& its = party->rank().exchanges;
      if (its.last_contact - party->ahead_ns - waiter.since > own.longest_wait_ns) {
        paced.longest_ns = std::max(paced.longest_ns, its.longest_silence_ns);
      }
    }
    return paced;
  }

  // A rank of which nothing is known may well be busy, so only the waiter's own habits can tell.
  [[nodiscard]] Nanos shortest_hang(const Reach& reach, const Party& waiter) const {
    const Waiter paced = with_pace(reach, waiter);
    const bool has_cause =
        missed_.contains(&waiter.rank()) || std::ranges::any_of(reach.parties, &Party::is_stopped);
    const Nanos usual = paced.shortest_hang(has_cause);
    if (!reach.has_gaps || has_cause || paced.gave_up) return usual;
    return paced.entered >= fewest_for_pace ? std::max(usual, wait_in_doubt) : end_of_time;
  }

  void judge(const Party& waiter) {
    const Reach reach = reach_of(waiter, nullptr);
    const Party* lost = first_to_end(reach, waiter);
    // It may be meant to receive until its peer hangs up.
    if (lost && lost->member.ended_well() && waiter.member.ended_well()) return;
    const Nanos since = silent_since(reach, waiter, nullptr);
    const Nanos all_lived = lost ? std::min(waiter.until, lost->seen_until()) : waiter.until;
    if (all_lived - since >= shortest_hang(reach, waiter)) {
      return accept(reach, waiter, nullptr, std::midpoint(since, all_lived));
    }
    if (!lost) return;
    const Reach up_to_lost = reach_of(waiter, lost);
    const Waiter paced = with_pace(up_to_lost, waiter);
    const ProcessEnding& ending = *lost->rank().ending;
    const bool is_long =
        paced.waited_long_for(ending, waiter.until - silent_since(up_to_lost, waiter, lost),
                              waiter.until - lost->seen_until());
    if (!is_long && !paced.singles_out(ending)) return;
    // Where another could have answered, one rank's end alone does not keep a wait from ending.
    if (!up_to_lost.named.contains(lost) && !paced.singles_out(ending) &&
        waiter.until - since < shortest_hang(reach, waiter)) {
      return;
    }
    if (!verdict(*lost).case_of) {
      verdict(*lost).is_lost = true;
      verdict(*lost).broke_off = !is_long;
    }
    accept(up_to_lost, waiter, lost, std::midpoint(waiter.since, waiter.until));
  }

  // Makes one hang of these, of the hangs that they are in, and of all who wait for any of them.
  void accept(const Reach& reach, const Party& waiter, const Party* lost, Nanos moment) {
    verdict(waiter) = {.case_of = &waiter, .waits = true, .moment = moment};
    Parties added{&waiter};
    for (const Party* party : reach.parties) {
      Verdict& its = verdict(*party);
      if (its.case_of) {
        verdict(case_of(*party)).case_of = &waiter;
        continue;
      }
      its.case_of = &waiter;
      its.waits = waits_along(*party, waiter, lost);
      its.moment = moment;
      if (!its.waits) its.why_unknown = why_unseen(*party, waiter);
      added.push_back(party);
    }
    for (std::size_t at = 0; at < added.size(); ++at) {
      for (auto [each, end] = waiting_for_.equal_range(added[at]); each != end; ++each) {
        Verdict& its = verdict(*each->second);
        if (its.case_of) continue;
        its = {.case_of = &waiter, .waits = true, .moment = moment};
        added.push_back(each->second);
      }
    }
  }

  const Party& case_of(const Party& party) {
    const Party* at = &party;
    while (verdict(*at).case_of != at) at = verdict(*at).case_of;
    return *at;
  }

  // Follows the named peers, each of which has only one of its own.
  bool has_named_cycle(const Parties& waiters) {
    std::map<const Party*, const Party*> reached_from;
    for (const Party* start : waiters) {
      const Party* at = start;
      while (at && verdict(*at).waits && reached_from.emplace(at, start).second) at = at->peer;
      if (at && verdict(*at).waits && reached_from.at(at) == start && !can_answer(*at, *at->peer)) {
        return true;
      }
    }
    return false;
  }

  bool has_answered_wait(const Parties& waiters) {
    std::set<bool> unnamed_directions;
    for (const Party* each : waiters) {
      if (each->anyone_of) unnamed_directions.insert(each->operation.is_send);
      if (each->peer && verdict(*each->peer).waits && can_answer(*each, *each->peer)) return true;
    }
    return unnamed_directions.size() > 1;
  }

  void add_unrecorded(const Parties& waiters, Hang& hang) const {
    std::set<std::int64_t> ranks;
    std::set<const ProcessGroup*> groups;
    for (const Party* each : waiters) {
      if (each->operation.peer && !each->peer) ranks.insert(*each->operation.peer);
      if (!each->anyone_of || !groups.insert(each->anyone_of).second) continue;
      const Hang& blank = blanks_.at(each->anyone_of);
      ranks.insert(blank.unrecorded_ranks.begin(), blank.unrecorded_ranks.end());
      // A group whose size is unknown has one more member at least.
      const bool is_alone = each->anyone_of->members.size() == 1 && blank.unrecorded_ranks.empty();
      hang.unnamed_ranks =
          std::max({hang.unnamed_ranks, blank.unnamed_ranks, std::size_t{is_alone}});
    }
    hang.unrecorded_ranks.assign(ranks.begin(), ranks.end());
  }

  // Though not yet for long enough to be a hang there.
  [[nodiscard]] bool may_wait_for_group(const Party& party) const {
    const std::optional<NamedCollective>& last = party.rank().last_collective;
    return last && last->part.sequence != 0 && last->part.phase == CollectivePhase::entered &&
           !kept_in_group_.contains(&party.rank());
  }

  HangRank row_of(const Party& party) {
    const Verdict& its = verdict(party);
    HangRank row = party.member.at(its.moment + party.ahead_ns);
    row.why_unknown = its.why_unknown;
    row.is_suspect = !its.waits;
    if (its.waits) {
      row.attendance = Attendance::entered;
      row.part = party.wait->part;
      row.waited_ns = wait_of(party);
      row.peer = party.operation.peer;
    } else if (its.why_unknown.empty()) {
      row.attendance = Attendance::not_entered;
    }
    return row;
  }

  Hang describe(const Parties& parties) {
    Parties waiters;
    Parties others;
    for (const Party* party : parties) (verdict(*party).waits ? waiters : others).push_back(party);
    const Party& first =
        **std::ranges::max_element(waiters, {}, [](auto* it) { return wait_of(*it); });
    const bool has_one_group = std::ranges::all_of(
        waiters, [&](const Party* each) { return each->wait->group == first.wait->group; });
    Hang hang{.job = first.rank().job,
              .group = has_one_group ? first.wait->group : "",
              .operation = SharedText(first.operation.is_send ? "send" : "recv"),
              .waited_ns = wait_of(first),
              .since = first.wait->part.entered,
              .source = first.member.source,
              .is_ongoing = !first.gave_up() && !first.rank().ending,
              .is_pairwise = true};
    add_unrecorded(waiters, hang);
    const bool knows_all =
        hang.unrecorded_ranks.empty() && hang.unnamed_ranks == 0 &&
        std::ranges::all_of(others, [&](auto* it) { return verdict(*it).why_unknown.empty(); });

    // A wait that names no peer is for any of the others, so it singles one out only if it must.
    std::set<const Party*> named;
    for (const Party* each : waiters) named.insert(each->peer);
    const bool has_no_choice =
        knows_all && (parties.size() == 2 || std::ranges::all_of(others, [&](auto* it) {
                        return kept_in_group_.contains(&it->rank());
                      }));
    for (const Party* party : parties) {
      HangRank& row = hang.ranks.emplace_back(row_of(*party));
      row.is_in_doubt = row.is_suspect && !party->is_stopped && !verdict(*party).is_lost &&
                        (!(has_no_choice || named.contains(party)) || may_wait_for_group(*party));
    }
    const bool all_wait = knows_all && others.empty();
    hang.is_in_cycle = has_named_cycle(waiters) || (all_wait && !has_answered_wait(waiters));
    hang.kind = all_wait ? HangKind::all_waiting : HangKind::unknown;
    if (!hang.ranks_with(Attendance::not_entered).empty()) hang.kind = HangKind::not_entered;
    if (std::ranges::any_of(others, [&](auto* it) { return verdict(*it).broke_off; })) {
      hang.kind = HangKind::rank_lost;
    }
    return hang;
  }

  const Exchanges& exchanges_;
  std::vector<Verdict> verdicts_;  // By party.
  std::multimap<const Party*, const Party*> waiting_for_;
  std::map<const ProcessGroup*, Hang> blanks_;
  // These two are of the hangs of whole groups.
  std::set<const RankProgress*> missed_;
  std::set<const RankProgress*> kept_in_group_;
};

}  // namespace

std::vector<Hang> stalls_in_exchanges(const std::vector<Member>& job,
                                      const std::vector<ProcessGroup>& groups,
                                      const std::vector<Hang>& in_groups) {
  const auto may_wait = [](const Member& each) {
    return each.rank->exchanges.open || each.rank->exchanges.failed;
  };
  if (std::ranges::none_of(job, may_wait)) return {};
  const Exchanges exchanges(job, groups);
  return ExchangeJudge(exchanges, in_groups).hangs();
}

}  // namespace wattline::hangs
