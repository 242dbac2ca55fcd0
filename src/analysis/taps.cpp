#include "analysis/taps.h"

#include "analysis/profile_tap.h"
#include "analysis/progress_tap.h"
#include "analysis/rank_tap.h"
#include "analysis/trend_tap.h"

namespace wattline::analysis {

std::vector<std::unique_ptr<Tap>> make_taps(const Options& options, const Source& source,
                                            const Catalog& catalog, Window window) {
  std::vector<std::unique_ptr<Tap>> taps;

  if (options.keeps_profile) taps.push_back(make_profile_tap(options.group_by, catalog, window));
  if (options.keeps_ranks) taps.push_back(std::make_unique<ProgressTap>(catalog));
  if (options.keeps_trends) {
    taps.push_back(std::make_unique<TrendTap>(options, source, catalog.tracks, window));
  }

  if (options.keeps_ranks) taps.push_back(make_rank_tap(catalog, window, options.most_arrivals));
  return taps;
}

}  // namespace wattline::analysis
