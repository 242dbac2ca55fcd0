#include "analysis/ranks/job.h"

#include <algorithm>
#include <utility>

#include "analysis/ranks/gaps.h"
#include "analysis/ranks/verdict.h"

namespace wattline::analysis::ranks {
namespace {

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
  give_verdict(view, survey_groups(view, job), job);
  for (Straggler& straggler : job.stragglers) cut_out_gaps(view, straggler);
  return std::make_shared<const JobSummary>(std::move(job));
}

}  // namespace wattline::analysis::ranks
