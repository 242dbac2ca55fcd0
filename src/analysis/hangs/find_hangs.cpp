#include "analysis/hangs/find_hangs.h"

#include "analysis/hangs/chains.h"
#include "analysis/hangs/stalls.h"

namespace wattline::hangs {

std::shared_ptr<const Hangs> find_hangs(const Summary& summary) {
  // Only the end of a recording says that a wait never ended. An excerpt may lack that, or the
  // start of a wait.
  const auto lacks_end = [](const SourceSummary& source) {
    const bool is_excerpt = std::ranges::count(source.status.notes, "excerpt", &Note::code) > 0;
    return source.rank_progress && (is_excerpt || source.window.to <= source.status.end);
  };
  if (std::ranges::any_of(summary.sources, lacks_end) ||
      std::ranges::all_of(summary.sources, &SourceSummary::is_outside_window)) {
    return nullptr;
  }
  Hangs found;
  for (const std::vector<Member>& job : jobs_of(summary)) {
    const std::vector<ProcessGroup> groups = groups_of(job);
    std::vector<Hang> in_groups;
    for (const ProcessGroup& group : groups) {
      std::optional<Hang> hang = stall_in_events(group);
      if (!hang) hang = stall_in_kernels(group);
      if (hang) in_groups.push_back(std::move(*hang));
    }
    std::ranges::move(stalls_in_exchanges(job, groups, in_groups), std::back_inserter(found.all));
    std::ranges::move(in_groups, std::back_inserter(found.all));
  }
  if (found.all.empty()) return nullptr;
  follow_chains(found.all);
  return std::make_shared<const Hangs>(std::move(found));
}

}  // namespace wattline::hangs
