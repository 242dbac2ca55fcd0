// A summary's serving instruments, gathered by the engine that they are of.
#pragma once

#include "model/serving_metrics.h"
#include "model/summary.h"

namespace wattline {

struct Acceptance {
  std::uint64_t drafts = 0;
  std::uint64_t accepted = 0;

  [[nodiscard]] double share() const {
    return static_cast<double>(accepted) / static_cast<double>(drafts);
  }
};

struct EngineMetrics {
  // With the values for `Summary::grouped_by`. Engines that have the same are one here.
  Dimensions dimensions;
  // In the order of `ServingMetric`, and without those that the two below are made from.
  std::multimap<ServingMetric, const Table<MetricTotals>::value_type*> rows;
  std::vector<double> acceptance_by_depth;
  std::map<std::int64_t, Acceptance> by_confidence;  // By percent. None has no drafts.
};

std::vector<EngineMetrics> engine_metrics(const Summary& summary);

}  // namespace wattline
