#pragma once

#include <deque>

#include "analysis/estimates.h"
#include "analysis/recent_launches.h"

namespace wattline::analysis {

// Joins each kernel to the call that launched it, whichever of the two arrives first, and credits
// the kernel to the ranges that were open around that call.
class LaunchLinks {
 public:
  // A kernel looks for its launch again after this many later kernels.
  static constexpr std::size_t most_waiting = 32'768;

  LaunchLinks(const RangeTree& tree, Estimates& estimates) : tree_(tree), estimates_(estimates) {}

  void add_launch(TrackId process, Correlation correlation, Launch launch);
  const Launch* find(TrackId process, Correlation correlation);

  // `launch` is the result of `find`. Without one, the kernel waits for it in a bounded queue.
  void add_kernel(const Launch* launch, TrackId process, const Work& work, SeriesId kernel,
                  Draw draw, Losses& losses);

  // Fills in each kernel's `by_span` and each range's kernels, as if no more launches came, and
  // returns how many kernels had none. What was sampled goes to `estimates`, a copy. It changes no
  // later result.
  std::uint64_t credit(SeriesTable<KernelTotals>& kernels, SeriesTable<SpanTotals>& spans,
                       Estimates& estimates, const Names& names, Losses& losses);

  // Forgets every kernel so far, and no launch.
  void zero() {
    waiting_.clear();
    credits_ = {};
  }

 private:
  struct Waiting {
    TrackId process;
    Correlation correlation;
    SeriesId kernel;
    Nanos duration;
    std::uint64_t ordinal;
    Draw draw;
  };

  struct Credits {
    std::vector<Tally> by_path;
    FlatMap<Tally> by_kernel_and_range;
    std::uint64_t unlinked = 0;
  };

  void credit(const Launch* launch, const Waiting& kernel, Credits& credits, Estimates& estimates,
              Losses& losses) const;

  const RangeTree& tree_;
  Estimates& estimates_;
  RecentLaunches launches_;
  std::deque<Waiting> waiting_;
  Credits credits_;
  std::uint64_t kernels_ = 0;
};

}  // namespace wattline::analysis
