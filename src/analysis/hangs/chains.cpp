#include "analysis/hangs/chains.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/hangs/patience.h"

namespace wattline::hangs {
namespace {

// A rank that has run ahead into several is kept by the first that it entered.
void link_suspects(std::vector<Hang>& hangs) {
  std::map<const RankProgress*, std::pair<Nanos, std::size_t>> waits;
  for (std::size_t at = 0; at < hangs.size(); ++at) {
    for (const HangRank& rank : hangs[at].ranks) {
      if (!rank.waited_ns || rank.is_suspect) continue;
      const std::pair wait(rank.part->entered, at);
      auto& known = waits.try_emplace(rank.progress, wait).first->second;
      known = std::min(known, wait);
    }
  }
  for (Hang& hang : hangs) {
    for (HangRank& rank : hang.ranks) {
      const auto wait = waits.find(rank.progress);
      rank.waits_in.reset();
      if (rank.attendance != Attendance::entered && wait != waits.end()) {
        rank.waits_in = wait->second.second;
      }
    }
  }
}

// One that has long been waiting for a peer is no root, even if that peer is busy with others.
void doubt_waiting_suspects(std::vector<Hang>& hangs) {
  for (Hang& hang : hangs) {
    for (HangRank& rank : hang.ranks) {
      const RankProgress& its = *rank.progress;
      const std::optional<NamedCollective>& open = its.exchanges.open;
      const bool has_fault = its.stopped_since || (its.ending && its.ending->is_violent());
      rank.is_in_doubt |= !hang.is_pairwise && rank.attendance == Attendance::not_entered &&
                          !rank.waits_in && !has_fault && open &&
                          its.seen_until - open->part.entered >= wait_that_goes_on;
    }
  }
}

void find_roots(std::vector<Hang>& hangs) {
  std::vector<std::set<std::size_t>> leads_to(hangs.size());
  std::vector<std::set<std::int64_t>> own_roots(hangs.size());
  for (std::size_t at = 0; at < hangs.size(); ++at) {
    for (const HangRank& rank : hangs[at].ranks) {
      if (rank.waits_in && !rank.is_in_doubt) leads_to[at].insert(*rank.waits_in);
      if (rank.is_cause()) own_roots[at].insert(rank.rank);
    }
  }
  for (std::size_t start = 0; start < hangs.size(); ++start) {
    std::set<std::int64_t> roots;
    std::vector<bool> is_reached(hangs.size());
    for (std::vector<std::size_t> next{start}; !next.empty();) {
      const std::size_t at = next.back();
      next.pop_back();
      roots.insert(own_roots[at].begin(), own_roots[at].end());
      for (const std::size_t other : leads_to[at]) {
        if (!is_reached[other]) next.push_back(other);
        is_reached[other] = true;
      }
    }
    hangs[start].root_ranks.assign(roots.begin(), roots.end());
    hangs[start].is_in_cycle |= is_reached[start];
  }
}

}  // namespace

void follow_chains(std::vector<Hang>& hangs) {
  link_suspects(hangs);
  doubt_waiting_suspects(hangs);
  find_roots(hangs);
  std::ranges::stable_sort(hangs, {}, [](const Hang& hang) {
    return std::tuple(std::ranges::none_of(hang.ranks, &HangRank::is_cause), !hang.is_in_cycle,
                      hang.follows_another(), -hang.waited_ns);
  });
  link_suspects(hangs);
}

}  // namespace wattline::hangs
