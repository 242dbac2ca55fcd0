#include "analysis/launch_links.h"

namespace wattline::analysis {

void LaunchLinks::add_launch(TrackId process, Correlation correlation, Launch launch) {
  launches_.add(pair_key(process, correlation), launch);
}

const Launch* LaunchLinks::find(TrackId process, Correlation correlation) {
  return launches_.find(pair_key(process, correlation));
}

void LaunchLinks::add_kernel(const Launch* launch, TrackId process, const Work& work,
                             SeriesId kernel, Draw draw, Losses& losses) {
  const Waiting entry{process, work.correlation, kernel, work.end - work.start, kernels_++, draw};
  if (launch) {
    credit(launch, entry, credits_, estimates_, losses);
  } else {
    waiting_.push_back(entry);
  }
  for (; !waiting_.empty() && kernels_ - waiting_.front().ordinal > most_waiting;
       waiting_.pop_front()) {
    const Waiting& oldest = waiting_.front();
    credit(find(oldest.process, oldest.correlation), oldest, credits_, estimates_, losses);
  }
}

void LaunchLinks::credit(const Launch* launch, const Waiting& kernel, Credits& credits,
                         Estimates& estimates, Losses& losses) const {
  auto& [by_path, by_kernel_and_range, unlinked] = credits;
  if (!launch) ++unlinked;
  if (!launch || launch->path == empty_path) return;
  if (kernel.draw.is_sampled()) {
    return estimates.add_launched(kernel.draw, kernel.kernel, launch->path, kernel.duration,
                                  losses);
  }
  if (launch->path >= by_path.size()) by_path.resize(launch->path + 1);
  by_path[launch->path].add(kernel.duration);
  const std::uint64_t key = pair_key(kernel.kernel, tree_.innermost(launch->path));
  if (by_kernel_and_range.size() < limits::series_per_summary || by_kernel_and_range.find(key)) {
    by_kernel_and_range[key].add(kernel.duration);
  } else {
    losses.add(Loss::series_over_limit);
  }
}

std::uint64_t LaunchLinks::credit(SeriesTable<KernelTotals>& kernels,
                                  SeriesTable<SpanTotals>& spans, Estimates& estimates,
                                  const Names& names, Losses& losses) {
  Credits all = credits_;
  for (const Waiting& each : waiting_) {
    credit(find(each.process, each.correlation), each, all, estimates, losses);
  }
  all.by_kernel_and_range.for_each([&](std::uint64_t key, const Tally& tally) {
    const NameId range = spans.key(static_cast<SeriesId>(key)).name;
    kernels[static_cast<SeriesId>(key >> 32)].by_span[names.shared(range)].merge(tally);
  });
  tree_.credit(all.by_path, spans);
  return all.unlinked;
}

}  // namespace wattline::analysis
