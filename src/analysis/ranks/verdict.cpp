#include "analysis/ranks/verdict.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/ranks/stragglers.h"

namespace wattline::analysis::ranks {
namespace {

constexpr std::uint64_t fewest_collectives = 16;
constexpr std::size_t fewest_in_group = 8;
constexpr double false_alarm_chance = 0.002;  // For a whole job.
constexpr double share_that_is_seen = 0.05;   // A delay that `no_straggler` rules out.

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

}  // namespace

void give_verdict(const JobView& view, std::vector<GroupSurvey> surveys, JobSummary& job) {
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

}  // namespace wattline::analysis::ranks
