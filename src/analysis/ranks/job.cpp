#include "analysis/ranks/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/ranks/gaps.h"
#include "analysis/ranks/heat.h"
#include "analysis/ranks/stragglers.h"

namespace wattline::analysis::ranks {
namespace {

constexpr std::uint64_t fewest_collectives = 16;
constexpr std::size_t fewest_in_group = 8;
constexpr std::size_t fewest_turns = 20;
constexpr std::size_t most_blocks = 256;
constexpr double false_alarm_chance = 0.002;  // For a whole job.
constexpr double share_that_is_seen = 0.05;   // A delay that `no_straggler` rules out.

// At most `most_blocks`, each of as many of these turns or collectives.
Blocks blocks_from(const std::vector<std::size_t>& first_rows, std::size_t columns) {
  Blocks blocks;
  const std::size_t count = first_rows.size();
  for (std::size_t at = 0; at < count; at += (count + most_blocks - 1) / most_blocks) {
    blocks.first_rows.push_back(first_rows[at]);
  }
  blocks.time_ns.resize(blocks.first_rows.size());
  blocks.own_ns.assign(columns, std::vector(blocks.first_rows.size(), std::nan("")));
  return blocks;
}

void add_to_block(Blocks& blocks, std::size_t row, double time, const std::vector<Delay>& delays) {
  const auto block =
      std::ranges::upper_bound(blocks.first_rows, row) - blocks.first_rows.begin() - 1;
  blocks.time_ns[block] += time;
  for (std::size_t column = 0; column < delays.size(); ++column) {
    double& own = blocks.own_ns[column][block];
    if (delays[column].is_present) own = (std::isnan(own) ? 0 : own) + delays[column].own;
  }
}

// The traced time up to each row's end, from the end of the one before. The first gets the mean.
std::vector<double> row_times(const JobView& view, const MatchedGroup& group) {
  const std::vector<Arrival>& arrivals = view.member_of(group, 0).log->arrivals;
  const std::vector<std::uint32_t>& rows = group.arrivals[0];
  std::vector<double> times(rows.size());
  for (std::size_t row = 1; row < rows.size(); ++row) {
    auto time = static_cast<double>(arrivals[rows[row]].end() - arrivals[rows[row - 1]].end());
    for (std::uint32_t at = rows[row - 1] + 1; group.is_of_kernels && at <= rows[row]; ++at) {
      time -= arrivals[at].untraced_ns;
    }
    if (!group.is_of_kernels) time -= double(gaps_between(view, group, row - 1, row));
    times[row] = std::max(time, 0.0);
    times[0] += times[row] / static_cast<double>(rows.size() - 1);
  }
  return times;
}

// Goes through each group once, for the ranks' totals, the heat map and the groups' blocks.
class Surveyor {
 public:
  explicit Surveyor(const JobView& view) : view_(view), totals_(view.members.size()), heat_(view) {}

  GroupSurvey survey(const MatchedGroup& group, JobGroup& shown) {
    const std::size_t size = group.members.size();
    const std::vector<double> times = row_times(view_, group);
    GroupSurvey survey{find_turns(view_, group, times)};
    const std::vector<std::size_t>& turns = survey.turns.first_rows;
    std::vector<std::size_t> rows(group.rows());
    std::iota(rows.begin(), rows.end(), 0);
    survey.blocks = blocks_from(turns.empty() ? rows : turns, size);
    if (!turns.empty() && turns.size() < fewest_turns) survey.pieces = blocks_from(rows, size);
    survey.wall_ns =
        times[0] + double(view_.end_of(group, group.rows() - 1) - view_.end_of(group, 0));
    survey.wall_ns -= double(gaps_between(view_, group, 0, group.rows() - 1));
    std::vector<Totals> here(size);
    DelayReader reader(view_.members, group);
    for (const std::size_t row : rows) {
      const std::vector<Delay>& delays = reader.next();
      add_to_block(survey.blocks, row, times[row], delays);
      if (survey.pieces) add_to_block(*survey.pieces, row, times[row], delays);
      heat_.add(group, row, delays);
      for (std::size_t column = 0; column < size; ++column) {
        if (!delays[column].is_present) continue;
        here[column].add(delays[column]);
        totals_[group.members[column]].add(delays[column]);
      }
    }
    shown = {.name = group.name, .collectives = group.rows()};
    for (std::size_t column = 0; column < size; ++column) {
      survey.passed_on_ns.push_back(std::min(here[column].late, here[column].inherited));
      shown.ranks.push_back(view_.member_of(group, column).log->rank);
      shown.waiting_ns += std::llround(here[column].waiting / static_cast<double>(size));
      shown.transfer_ns += std::llround(here[column].transfer / static_cast<double>(size));
    }
    std::ranges::sort(shown.ranks);
    return survey;
  }

  void finish(JobSummary& job) && {
    for (std::size_t at = 0; at < totals_.size(); ++at) {
      const Member& member = view_.members[at];
      const Totals& it = totals_[at];
      job.ranks.push_back({member.log->rank, member.source, member.index, member.log->machine,
                           member.log->arrivals.size() + member.log->arrivals_left_out, it.count,
                           std::llround(it.waiting), std::llround(it.transfer)});
      if (it.count > 0) job.ranks.back().late_ns = std::llround(it.late / double(it.count));
      for (const Cycle& cycle : member.cycles) job.ranks.back().cycles.push_back(cycle.source);
    }
    job.heat = std::move(heat_).finish();
  }

 private:
  struct Totals {
    std::uint64_t count = 0;
    double waiting = 0;
    double transfer = 0;
    double late = 0;
    double inherited = 0;

    void add(const Delay& delay) {
      *this = {count + 1, waiting + delay.waiting, transfer + delay.transfer, late + delay.late,
               inherited + delay.inherited};
    }
  };

  const JobView& view_;
  std::vector<Totals> totals_;
  HeatMapper heat_;
};

// Those that share no time with the largest group, and no collective, even through others.
Strangers strangers_among(const Members& members, const std::vector<MatchedGroup>& groups) {
  std::vector<bool> is_matched(members.size());
  if (!groups.empty()) is_matched[groups.front().members.front()] = true;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const MatchedGroup& group : groups) {
      if (std::ranges::none_of(group.members, [&](std::size_t it) { return bool(is_matched[it]); }))
        continue;
      for (const std::size_t member : group.members) {
        has_grown |= !is_matched[member];
        is_matched[member] = true;
      }
    }
  }
  Members by_time = members;
  std::ranges::stable_sort(by_time, {}, [](const Member& it) { return it.log->first_seen; });
  const Member& usual =
      groups.empty() ? by_time[by_time.size() / 2] : members[groups.front().members.front()];
  Strangers strangers;
  for (std::size_t at = 0; at < members.size(); ++at) {
    const Member& it = members[at];
    // A rank that is stuck may have recorded nothing for a long time before the others did.
    const Nanos apart = it.log->arrivals.empty() ? 3'600 * second : usual_clock_offset;
    if (!is_matched[at] && it.source != usual.source &&
        time_in_common(*it.log, *usual.log) < -apart) {
      strangers.emplace(it.source, it.index);
    }
  }
  return strangers;
}

// Of each number, the most that any rank has.
struct PairwiseUse {
  std::uint64_t count = 0;
  std::uint64_t other_collectives = 0;
  double time_share = 0;
  bool is_taken_for_all_to_all = false;
};

// NCCL's kernel for sends and receives is an all-to-all's where it was matched.
PairwiseUse pairwise_use(const JobView& view) {
  std::vector<std::vector<bool>> is_pairwise;  // By member and kind.
  for (const Member& member : view.members) {
    std::vector<bool>& kinds = is_pairwise.emplace_back();
    for (const ArrivalKind& kind : member.log->kinds) {
      kinds.push_back(shape_of_collective(kind.operation) == CollectiveShape::pairwise ||
                      kind.operation.find("SendRecv") != std::string::npos);
    }
  }
  PairwiseUse use;
  for (const MatchedGroup& group : view.groups) {
    for (std::size_t column = 0; column < group.members.size(); ++column) {
      for (std::size_t row = 0; row < group.rows(); ++row) {
        const Arrival* it = group.at(view.members, column, row);
        if (!it || !is_pairwise[group.members[column]][it->kind]) continue;
        is_pairwise[group.members[column]][it->kind] = false;
        use.is_taken_for_all_to_all = true;
      }
    }
  }
  for (std::size_t at = 0; at < view.members.size(); ++at) {
    const std::vector<Arrival>& arrivals = view.members[at].log->arrivals;
    std::uint64_t count = 0;
    double held_ns = 0;
    for (const Arrival& it : arrivals) {
      if (!is_pairwise[at][it.kind]) continue;
      ++count;
      held_ns += static_cast<double>(it.duration_ns) - it.beside_ns;
    }
    use.count = std::max(use.count, count);
    use.other_collectives = std::max(use.other_collectives, arrivals.size() - count);
    if (count == 0) continue;
    const auto all_ns = static_cast<double>(arrivals.back().end() - arrivals.front().start);
    use.time_share = std::max(use.time_share, held_ns / std::max(all_ns, 1.0));
  }
  return use;
}

// Empty if there are enough.
std::string lack_of_collectives(const JobSummary& job, const PairwiseUse& pairwise) {
  if (job.ranks.size() < 2) return "there is only one rank of the job";
  const std::uint64_t seen = std::ranges::max(job.ranks, {}, &JobRank::collectives).collectives;
  const std::uint64_t matched = std::ranges::max(job.ranks, {}, &JobRank::matched).matched;
  if (seen == 0)
    return "no collective was recorded from start to end; on a GPU, that takes level kernel";
  if (const std::uint64_t others = pairwise.other_collectives;
      pairwise.count > others && others < fewest_collectives) {
    const std::string but =
        others == 0 ? "" : fmt::format("but for {} collective{}, ", others, others == 1 ? "" : "s");
    return but + "the ranks talk only by sends and receives, which are not compared";
  }
  if (seen < fewest_collectives) {
    return fmt::format("no rank has more than {} collective{}, and it takes {}", seen,
                       seen == 1 ? "" : "s", fewest_collectives);
  }
  if (matched < fewest_collectives) {
    return fmt::format(
        "only {} of a rank's collectives can be matched with another's, and it takes {}", matched,
        fewest_collectives);
  }
  if (std::ranges::max(job.groups, {}, &JobGroup::collectives).collectives < fewest_in_group) {
    return fmt::format("no process group has {} collectives", fewest_in_group);
  }
  return "";
}

void note_limits(const JobView& view, JobSummary& job) {
  std::vector<std::int64_t> unjudged;
  std::size_t fewest_kept = std::numeric_limits<std::size_t>::max();
  for (std::size_t at = 0; at < job.ranks.size(); ++at) {
    job.ranks[at].is_compared = job.ranks[at].matched >= fewest_collectives;
    if (!job.ranks[at].is_compared) unjudged.push_back(job.ranks[at].rank);
    const RankLog& log = *view.members[at].log;
    if (log.arrivals_left_out > 0) fewest_kept = std::min(fewest_kept, log.arrivals.size());
  }
  if (!unjudged.empty()) {
    job.notes.push_back(
        {"ranks_not_compared",
         fmt::format("Cannot tell whether {} {} late: too few collectives match another rank's.",
                     unjudged.size() == 1 ? "rank" : "ranks",
                     rank_list(unjudged) + (unjudged.size() == 1 ? " is" : " are"))});
  }
  if (fewest_kept < std::numeric_limits<std::size_t>::max()) {
    job.notes.push_back({"oldest_collectives_left_out",
                         fmt::format("Ranks are compared on their newest {} collectives. `wattline "
                                     "report` with --from and --to compares them on others.",
                                     fewest_kept)});
  }
}

// Of the first group that has any.
std::string ranks_in(const JobView& view, const std::vector<GroupSurvey>& surveys,
                     std::vector<std::size_t> Lateness::* columns) {
  std::vector<std::int64_t> ranks;
  for (std::size_t at = 0; at < surveys.size() && ranks.empty(); ++at) {
    for (const std::size_t column : surveys[at].lateness.*columns) {
      ranks.push_back(view.member_of(view.groups[at], column).log->rank);
    }
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks.empty() ? "" : (ranks.size() == 1 ? "rank " : "ranks ") + rank_list(ranks);
}

void judge_group(GroupSurvey& survey, double chance) {
  survey.lateness = survey.pieces ? find_late_ranks(survey.blocks, *survey.pieces, chance)
                                  : find_late_ranks(survey.blocks, chance);
  // Among so few turns of a loop, a delay in each looks like a pause or two.
  if (survey.turns.first_rows.size() < fewest_turns) {
    std::ranges::copy(costly_columns(survey.blocks), std::back_inserter(survey.lateness.suspects));
  }
}

void judge(const JobView& view, std::vector<GroupSurvey>& surveys, JobSummary& job) {
  const PairwiseUse pairwise = pairwise_use(view);
  job.why_cannot_tell = lack_of_collectives(job, pairwise);
  if (!job.why_cannot_tell.empty()) return;
  note_limits(view, job);
  double trials = 0;
  for (const MatchedGroup& group : view.groups) trials += double(group.members.size());
  std::vector<bool> is_seen_clearly(view.members.size());
  for (std::size_t at = 0; at < surveys.size(); ++at) {
    if (view.groups[at].rows() < fewest_in_group) continue;
    judge_group(surveys[at], false_alarm_chance / trials);
    if (surveys[at].lateness.is_too_noisy) continue;
    for (const std::size_t member : view.groups[at].members) is_seen_clearly[member] = true;
  }
  job.stragglers = describe_stragglers(view, surveys);
  for (Straggler& straggler : job.stragglers) {
    straggler.late_ns =
        *std::ranges::lower_bound(job.ranks, straggler.rank, {}, &JobRank::rank)->late_ns;
  }
  if (!job.stragglers.empty()) {
    job.verdict = JobVerdict::stragglers;
  } else if (const auto late = ranks_in(view, surveys, &Lateness::suspects); !late.empty()) {
    job.why_cannot_tell = "the delays of " + late + " are too few to rule out chance";
  } else if (pairwise.time_share >= share_that_is_seen) {
    job.why_cannot_tell =
        "no rank stands out at the collectives, but the ranks also wait for each other in sends "
        "and receives, which are not compared";
  } else if (const auto early = ranks_in(view, surveys, &Lateness::early); !early.empty()) {
    job.why_cannot_tell = "no rank is behind the median, but most of a group is behind " + early;
  } else if (2 * std::ranges::count(is_seen_clearly, true) >= std::ssize(is_seen_clearly)) {
    job.verdict = JobVerdict::no_straggler;
  } else {
    job.why_cannot_tell =
        "no rank stands out, but their arrivals scatter so much that a delay of 5% could hide";
  }
  if (pairwise.is_taken_for_all_to_all && !job.why_cannot_tell.empty()) {
    job.why_cannot_tell +=
        "; NCCL's SendRecv kernels were taken for all-to-alls, and may be the sends and receives "
        "of stages that take turns";
  }
}

}  // namespace

std::shared_ptr<const JobSummary> assess_job(const Summary& summary) {
  JobSummary job;
  Members members = choose_members(summary, {}, job);
  if (members.size() < 2 && job.notes.empty()) return nullptr;
  std::vector<MatchedGroup> groups = match_groups(members);
  if (const auto strangers = strangers_among(members, groups); !strangers.empty()) {
    members = choose_members(summary, strangers, job = {});
    groups = match_groups(members);
  }
  const JobView view{summary, std::move(members), std::move(groups)};
  job.clocks = view.clocks.fits();
  Surveyor surveyor(view);
  std::vector<GroupSurvey> surveys;
  surveys.reserve(view.groups.size());
  for (const MatchedGroup& group : view.groups) {
    surveys.push_back(surveyor.survey(group, job.groups.emplace_back()));
  }
  std::move(surveyor).finish(job);
  judge(view, surveys, job);
  for (Straggler& straggler : job.stragglers) cut_out_gaps(view, straggler);
  return std::make_shared<const JobSummary>(std::move(job));
}

}  // namespace wattline::analysis::ranks
