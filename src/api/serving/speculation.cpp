#include "api/serving/speculation.h"

#include <cmath>

#include "model/serving_metrics.h"

namespace wattline::api::serving {

static_assert(most_drafts == WATTLINE_MOST_DRAFTS);

wattline_speculation_metrics metrics_of(const Speculation& speculation) {
  wattline_speculation_metrics metrics{};
  std::vector<VerifySteps> steps;
  for (std::int64_t drafts = 1; drafts <= most_drafts; ++drafts) {
    for (std::int64_t accepted = 0; accepted <= drafts; ++accepted) {
      const std::uint64_t times = speculation.verify_steps[drafts][accepted].times;
      metrics.verify_steps[drafts][accepted] = times;
      if (times > 0) steps.push_back({drafts, accepted, times});
    }
  }
  const std::vector<double> shares = acceptance_by_depth(steps);
  metrics.depths = static_cast<std::uint32_t>(shares.size());
  std::ranges::fill(metrics.acceptance_by_depth, std::nan(""));
  std::ranges::copy(shares, metrics.acceptance_by_depth);

  for (std::size_t bin = 0; bin < speculation.drafts.size(); ++bin) {
    const auto& [rejected, accepted] = speculation.drafts[bin];
    const std::uint64_t all = metrics.drafts_by_confidence[bin] = rejected.times + accepted.times;
    metrics.acceptance_by_confidence[bin] =
        all == 0 ? std::nan("") : static_cast<double>(accepted.times) / static_cast<double>(all);
  }
  return metrics;
}

}  // namespace wattline::api::serving
