#include "analysis/ranks/matching.h"

#include <map>
#include <tuple>

#include "analysis/ranks/cycles.h"
#include "analysis/ranks/numbers.h"
#include "analysis/ranks/pairing.h"

namespace wattline::analysis::ranks {
namespace {

// Lanes that matched no other are tried against the rest only so often, as each try is a pass.
constexpr std::size_t most_fruitless_rounds = 16;

struct Lane {
  std::size_t member;
  std::vector<std::uint32_t> arrivals;
};

struct LaneKey {
  std::string_view group;
  bool is_kernel;
  bool may_be_pairwise;

  auto operator<=>(const LaneKey&) const = default;
};

class Matcher {
 public:
  explicit Matcher(const Members& members) : members_(members), operations_(members.size()) {}

  std::vector<MatchedGroup> match() {
    for (std::size_t member = 0; member < members_.size(); ++member) add_lanes(member);
    std::vector<MatchedGroup> groups;
    for (auto& [key, lanes] : lanes_) {
      std::ranges::stable_sort(lanes, std::greater{},
                               [](const Lane& it) { return it.arrivals.size(); });
      for (std::size_t fruitless = 0; lanes.size() > 1 && fruitless < most_fruitless_rounds;) {
        MatchedGroup group = take_group(key, lanes);
        if (group.members.size() > 1) {
          groups.push_back(std::move(group));
        } else {
          ++fruitless;
        }
      }
    }
    std::ranges::stable_sort(groups, std::greater{}, [](const MatchedGroup& it) {
      return std::pair(it.members.size(), it.rows());
    });
    return groups;
  }

 private:
  void add_lanes(std::size_t member) {
    const RankLog& log = *members_[member].log;
    std::map<std::pair<LaneKey, std::int32_t>, Lane> own;
    std::vector<Lane*> by_kind;
    for (const ArrivalKind& kind : log.kinds) {
      const auto next = static_cast<std::uint32_t>(numbers_.size());
      operations_[member].push_back(numbers_.try_emplace(kind.operation, next).first->second);
      const LaneKey key{kind.group, kind.is_kernel,
                        kind.operation.find("SendRecv") != std::string::npos};
      const bool is_joint = shape_of_collective(kind.operation) == CollectiveShape::joint;
      by_kind.push_back(is_joint ? &own[{key, kind.stream}] : nullptr);
    }
    for (std::uint32_t at = 0; at < log.arrivals.size(); ++at) {
      if (Lane* lane = by_kind[log.arrivals[at].kind]) lane->arrivals.push_back(at);
    }
    for (auto& [key, lane] : own) {
      if (!lane.arrivals.empty()) lanes_[key.first].push_back({member, std::move(lane.arrivals)});
    }
  }

  [[nodiscard]] LaneItems items_of(const Lane& lane) const {
    LaneItems items;
    items.reserve(lane.arrivals.size());
    for (const std::uint32_t at : lane.arrivals) {
      const Member& member = members_[lane.member];
      const Arrival& it = member.log->arrivals[at];
      const std::size_t cycle = cycle_at(member.cycles, it.start);
      const Nanos from = member.cycles.empty() ? member.log->first_seen : member.cycles[cycle].from;
      items.push_back({it.start, it.end(), it.sequence, operations_[lane.member][it.kind],
                       static_cast<std::uint32_t>(cycle), it.end() - from});
    }
    return items;
  }

  [[nodiscard]] Pairing trusted_pairing(const LaneKey& key, const Lane& first,
                                        const LaneItems& ours, const Lane& other) const {
    // Without a name, most lanes are of another group, and a glance at their lengths says so.
    const bool is_far_shorter = other.arrivals.size() * 16 < first.arrivals.size();
    if (other.member == first.member || (key.group.empty() && is_far_shorter)) return {};
    const LaneItems theirs = items_of(other);
    Pairing pairing = pair_up(ours, theirs);
    const bool has_one_clock = members_[first.member].source == members_[other.member].source;
    const auto is_apart = [&](Pair it) {
      return ours[it.ours].end < theirs[it.theirs].start ||
             theirs[it.theirs].end < ours[it.ours].start;
    };
    // Where one mostly leaves before the other has come, the times are not those of a wait.
    if (has_one_clock &&
        2 * std::ranges::count_if(pairing.pairs, is_apart) > std::ssize(pairing.pairs))
      return {};
    const bool is_far = !has_one_clock && std::abs(pairing.offset_ns) > usual_clock_offset;
    const bool needs_proof =
        key.may_be_pairwise || (is_far && !stays_in_step(ours, theirs, pairing));
    if (needs_proof && !is_beyond_chance(ours, theirs, pairing)) return {};
    return pairing;
  }

  // Groups that run in step end nearly together too, but not as nearly as one group's members.
  static void keep_closest(const LaneItems& ours, std::vector<Pairing>& pairings) {
    double least = std::numeric_limits<double>::max();
    for (const Pairing& pairing : pairings) {
      if (!pairing.pairs.empty()) least = std::min(least, pairing.noise_ns);
    }
    std::vector<double> durations;
    durations.reserve(ours.size());
    for (const LaneItem& item : ours)
      durations.push_back(static_cast<double>(item.end - item.start));
    const double most = std::max({6 * least, quantile_of(durations, 0.1) / 50, 5.0 * microsecond});
    for (Pairing& pairing : pairings) {
      if (pairing.noise_ns > most) pairing = {};
    }
  }

  // Whether its members began their cycles far apart, for the time from then to this collective.
  [[nodiscard]] bool follows_uneven_gap(const MatchedGroup& group, std::size_t row) const {
    Nanos least = end_of_time;
    Nanos most = 0;
    for (std::size_t column = 0; column < group.members.size(); ++column) {
      const std::vector<Cycle>& cycles = members_[group.members[column]].cycles;
      const Arrival* it = group.at(members_, column, row);
      if (!it || cycles.empty()) continue;
      const Nanos traced = it->end() - cycles[cycle_at(cycles, it->start)].from;
      least = std::min(least, traced);
      most = std::max(most, traced);
    }
    return most - least > most / 50;
  }

  // A rank that comes late out of a gap, as when it took longer to save the previous cycle's trace,
  // is late for up to a step. What held it up was not traced, so those rows are not compared.
  void leave_out_after_gaps(const MatchedGroup& group, const LaneItems& ours,
                            std::vector<bool>& is_compared) const {
    const Member& first = members_[group.members[0]];
    const std::vector<RankStep>& steps = first.log->steps;
    Nanos until = 0;
    for (std::size_t row = 1; row < ours.size(); ++row) {
      if (ours[row].cycle != ours[row - 1].cycle) {
        const Cycle& cycle = first.cycles[ours[row].cycle];
        const auto step = std::ranges::lower_bound(steps, cycle.from, {}, &RankStep::start);
        until = ours[row].start;
        if (step != steps.end() && step->start < cycle.to) {
          until = std::max(until, step->start + step->duration_ns);
        }
      }
      if (ours[row].start <= until && follows_uneven_gap(group, row)) is_compared[row] = false;
    }
  }

  // Takes the first lane out of `lanes`, with all that match it.
  MatchedGroup take_group(const LaneKey& key, std::vector<Lane>& lanes) const {
    const Lane first = std::move(lanes.front());
    lanes.erase(lanes.begin());
    const LaneItems ours = items_of(first);
    std::vector<Pairing> pairings;
    pairings.reserve(lanes.size());
    for (const Lane& lane : lanes) pairings.push_back(trusted_pairing(key, first, ours, lane));
    if (key.group.empty()) keep_closest(ours, pairings);

    MatchedGroup group{std::string(key.group), key.is_kernel, {first.member}, {first.arrivals}};
    std::set<std::size_t> taken;
    std::vector<bool> is_shared(ours.size());
    std::vector<Lane> rest;
    for (std::size_t at = 0; at < lanes.size(); ++at) {
      const std::vector<Pair> pairs = std::move(pairings[at].pairs);
      if (pairs.empty() || !taken.insert(lanes[at].member).second) {
        rest.push_back(std::move(lanes[at]));
        continue;
      }
      group.members.push_back(lanes[at].member);
      auto& column = group.arrivals.emplace_back(ours.size(), MatchedGroup::absent);
      for (const Pair pair : pairs) {
        column[pair.ours] = lanes[at].arrivals[pair.theirs];
        is_shared[pair.ours] = true;
      }
    }
    lanes = std::move(rest);
    leave_out_after_gaps(group, ours, is_shared);
    for (std::vector<std::uint32_t>& column : group.arrivals) {
      std::size_t kept = 0;
      for (std::size_t row = 0; row < column.size(); ++row) {
        if (is_shared[row]) column[kept++] = column[row];
      }
      column.resize(kept);
    }
    return group;
  }

  const Members& members_;
  std::map<std::string_view, std::uint32_t> numbers_;
  std::vector<std::vector<std::uint32_t>> operations_;  // By member and kind.
  std::map<LaneKey, std::vector<Lane>> lanes_;
};

}  // namespace

std::vector<MatchedGroup> match_groups(const Members& members) { return Matcher(members).match(); }

}  // namespace wattline::analysis::ranks
