#include "analysis/ranks/stragglers.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/ranks/causes.h"
#include "analysis/ranks/cost.h"
#include "analysis/ranks/delays.h"

namespace wattline::analysis::ranks {
namespace {

constexpr std::size_t most_stretches = 100;
constexpr std::size_t most_peers = 31;

// A rank that is late in one group.
struct Finding {
  const LateRank* late;
  Straggler straggler;
  LateTotals totals{};
  double late_ns = 0;
  double cost_ns = 0;
};

double observed_ns(const GroupSurvey& survey) {
  return std::max(std::reduce(survey.blocks.time_ns.begin(), survey.blocks.time_ns.end()), 1.0);
}

void add_row(const Delay& delay, double next_latest, Finding& finding) {
  ++finding.straggler.late_collectives;
  finding.late_ns += delay.late;
  finding.cost_ns += std::max(delay.own - next_latest, 0.0);
  finding.totals.own += delay.own;
  if (!delay.more_kernels) return;
  finding.totals.traced_own += delay.own;
  finding.totals.kernels += *delay.kernels;
  finding.totals.more_kernels += *delay.more_kernels;
}

// Where half are late, the rest are ahead of the median. Of two, each is measured from the other.
double latest_timely(const std::vector<Delay>& delays, const std::vector<bool>& is_straggler) {
  std::optional<double> latest;
  for (std::size_t column = 0; column < delays.size(); ++column) {
    if (is_straggler[column] || !delays[column].is_present) continue;
    latest = std::max(latest.value_or(delays[column].own), delays[column].own);
  }
  const bool is_pair = std::ranges::count(delays, true, &Delay::is_present) == 2;
  return is_pair ? std::max(latest.value_or(0), 0.0) : latest.value_or(0);
}

std::vector<Finding> findings_in(const JobView& view, const MatchedGroup& group,
                                 const GroupSurvey& survey) {
  std::vector<Finding> findings;
  std::vector<bool> is_straggler(group.members.size());
  for (const LateRank& late : survey.lateness.ranks) {
    findings.push_back({&late});
    is_straggler[late.column] = true;
  }
  DelayReader reader(view.members, group);
  const std::vector<std::size_t>& first_rows = survey.blocks.first_rows;
  for (std::size_t row = 0, block = 0; !findings.empty() && row < group.rows(); ++row) {
    if (block + 1 < first_rows.size() && row == first_rows[block + 1]) ++block;
    const std::vector<Delay>& delays = reader.next();
    const double next_latest = latest_timely(delays, is_straggler);
    for (Finding& finding : findings) {
      const Delay& delay = delays[finding.late->column];
      if (delay.is_present && finding.late->is_late[block]) add_row(delay, next_latest, finding);
    }
  }
  for (Finding& finding : findings) {
    finding.totals.own_share = finding.totals.own / observed_ns(survey);
    finding.totals.own_with_untraced = finding.totals.own_share * survey.wall_ns;
  }
  return findings;
}

void add_stretches(const JobView& view, const MatchedGroup& group, const GroupSurvey& survey,
                   const LateRank& late, Straggler& straggler) {
  const Blocks& blocks = survey.blocks;
  const Member& leader = view.member_of(group, 0);
  std::vector<LateStretch>& stretches = straggler.stretches;
  std::optional<std::size_t> first_row;
  std::size_t timely = 0;
  std::size_t timely_in_a_row = 0;
  straggler.is_always_late = true;
  for (std::size_t block = 0; block < late.is_late.size(); ++block) {
    if (std::isnan(blocks.own_ns[late.column][block])) continue;
    // One timely block is no end: a step that is held elsewhere, as DDP's second is, hides a delay.
    if (!late.is_late[block]) {
      straggler.is_always_late &= ++timely_in_a_row == 1 && 10 * ++timely <= late.is_late.size();
      continue;
    }
    const std::size_t first = blocks.first_rows[block];
    const std::size_t after =
        block + 1 < late.is_late.size() ? blocks.first_rows[block + 1] : group.rows();
    if (!first_row) first_row = first;
    // A delay builds up before the collective that shows it.
    const Nanos start =
        first > 0 ? view.end_of(group, first - 1)
                  : view.clocks.aligned(leader.source, group.at(view.members, 0, 0)->start);
    const bool goes_on = std::exchange(timely_in_a_row, 0) <= 1 && !stretches.empty();
    if (!goes_on && stretches.size() < most_stretches) stretches.push_back({start});
    stretches.back().end = std::max(start, view.end_of(group, after - 1));
  }
  straggler.first_step = step_of(view, group, survey.turns, *first_row);
}

// The members that are on time, evenly chosen.
Members peers_in(const JobView& view, const MatchedGroup& group, const Lateness& lateness,
                 std::size_t own_column) {
  std::vector<bool> is_left_out(group.members.size());
  for (const LateRank& late : lateness.ranks) {
    is_left_out[late.column] =
        late.column == own_column || lateness.ranks.size() < is_left_out.size();
  }
  Members all;
  for (std::size_t column = 0; column < group.members.size(); ++column) {
    if (!is_left_out[column]) all.push_back(view.member_of(group, column));
  }
  Members chosen;
  for (std::size_t at = 0; at < all.size(); at += all.size() / most_peers + 1) {
    chosen.push_back(all[at]);
  }
  return chosen;
}

// Follows a delay from group to group, through the ranks that are late by what they waited.
std::vector<std::int64_t> passers_of(const JobView& view, const std::vector<GroupSurvey>& surveys,
                                     std::size_t origin, double least_share,
                                     const std::map<std::size_t, Finding>& stragglers) {
  std::vector<std::vector<std::size_t>> groups_of(view.members.size());
  std::vector<std::vector<std::size_t>> passes_to(view.members.size());
  for (std::size_t at = 0; at < view.groups.size(); ++at) {
    const double least_ns = least_share * observed_ns(surveys[at]);
    for (std::size_t column = 0; column < view.groups[at].members.size(); ++column) {
      const std::size_t member = view.groups[at].members[column];
      groups_of[member].push_back(at);
      if (surveys[at].passed_on_ns[column] >= least_ns) passes_to[member].push_back(at);
    }
  }
  std::vector<std::size_t> held_up = groups_of[origin];
  std::set<std::int64_t> passers;
  for (std::size_t next = 0; next < held_up.size(); ++next) {
    for (const std::size_t member : view.groups[held_up[next]].members) {
      for (const std::size_t later : passes_to[member]) {
        if (later == held_up[next] || stragglers.contains(member)) continue;
        passers.insert(view.members[member].log->rank);
        if (std::ranges::find(held_up, later) == held_up.end()) held_up.push_back(later);
      }
    }
  }
  return {passers.begin(), passers.end()};
}

}  // namespace

std::vector<Straggler> describe_stragglers(const JobView& view,
                                           const std::vector<GroupSurvey>& surveys) {
  // Each of a rank's groups shows the same delay, so the costs in them do not add up.
  std::map<std::size_t, Finding> by_member;
  for (std::size_t at = 0; at < view.groups.size(); ++at) {
    for (Finding& finding : findings_in(view, view.groups[at], surveys[at])) {
      finding.straggler.group = at;
      finding.straggler.cost_share = std::min(finding.cost_ns / observed_ns(surveys[at]), 1.0);
      finding.straggler.cost_ns = std::llround(finding.straggler.cost_share * surveys[at].wall_ns);
      const auto [known, is_new] =
          by_member.try_emplace(view.groups[at].members[finding.late->column], finding);
      if (finding.straggler.cost_ns > known->second.straggler.cost_ns) known->second = finding;
    }
  }
  const std::optional<WaitingEnergy> per_second = energy_of_one_second(view);
  std::vector<Straggler> stragglers;
  for (const auto& [index, finding] : by_member) {
    Straggler& straggler = stragglers.emplace_back(finding.straggler);
    const MatchedGroup& group = view.groups[straggler.group];
    const GroupSurvey& survey = surveys[straggler.group];
    const Member& member = view.members[index];
    straggler.rank = member.log->rank;
    straggler.source = member.source;
    straggler.machine = member.log->machine;
    straggler.late_while_late_ns =
        std::llround(finding.late_ns / static_cast<double>(straggler.late_collectives));
    add_stretches(view, group, survey, *finding.late, straggler);
    find_cause(view, member, peers_in(view, group, survey.lateness, finding.late->column),
               finding.totals, straggler);
    straggler.passed_on_by =
        passers_of(view, surveys, index, finding.totals.own_share / 2, by_member);
    if (!per_second) continue;
    const double seconds = static_cast<double>(straggler.cost_ns) / second;
    straggler.energy = {per_second->joules * seconds, per_second->low_j * seconds,
                        per_second->high_j * seconds, per_second->metered_ranks};
  }
  std::ranges::stable_sort(stragglers, std::greater{}, &Straggler::cost_ns);
  return stragglers;
}

}  // namespace wattline::analysis::ranks
