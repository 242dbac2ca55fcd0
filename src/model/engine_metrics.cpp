#include "model/engine_metrics.h"

namespace wattline {
namespace {

// -1 for a program's own counter that only shares the name.
std::int64_t extra_number(const RowKey& key, std::string_view name) {
  const Dimension* dimension = find_serving_dimension(key.own, name);
  const auto* number = dimension ? std::get_if<std::int64_t>(&dimension->value) : nullptr;
  return number ? *number : -1;
}

Dimensions dimensions_of_engine(ServingMetric metric, const RowKey& key) {
  Dimensions grouped;
  for (const std::optional<Dimension>& each : key.group) {
    if (each) grouped.push_back(*each);
  }
  std::sort(grouped.begin(), grouped.end());
  return engine_dimensions(metric, with_defaults(key.own, grouped));
}

}  // namespace

std::vector<EngineMetrics> engine_metrics(const Summary& summary) {
  std::map<Dimensions, std::pair<EngineMetrics, std::vector<VerifySteps>>> found;
  for (const auto& row : summary.metrics) {
    const auto& [key, totals] = row;
    const std::optional<ServingMetric> metric = find_serving_metric(key.kind, key.name.str());
    if (!metric) continue;
    auto& [engine, steps] = found[dimensions_of_engine(*metric, key)];
    const auto count = static_cast<std::uint64_t>(totals.measured.sum.whole);
    const std::int64_t accepted = extra_number(key, "accepted");
    const std::int64_t drafts = extra_number(key, "drafts");
    const std::int64_t confidence = extra_number(key, "confidence");
    const bool is_counted = accepted >= 0 && count > 0;
    if (is_counted && metric == ServingMetric::verify_steps && drafts >= accepted) {
      steps.push_back({drafts, accepted, count});
    } else if (is_counted && metric == ServingMetric::drafts && confidence >= 0) {
      accumulate(engine.by_confidence[confidence].drafts, count);
      if (accepted > 0) accumulate(engine.by_confidence[confidence].accepted, count);
    } else {
      engine.rows.emplace(*metric, &row);
    }
  }
  std::vector<EngineMetrics> engines;
  for (auto& [dimensions, entry] : found) {
    auto& [engine, steps] = entry;
    engine.dimensions = dimensions;
    engine.acceptance_by_depth = acceptance_by_depth(steps);
    engines.push_back(std::move(engine));
  }
  return engines;
}

}  // namespace wattline
