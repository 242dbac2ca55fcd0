#include "model/serving_metrics.h"

#include <algorithm>

namespace wattline {
namespace {

std::string stepped_aside(std::string_view name) { return "serving_" + std::string(name); }

}  // namespace

std::optional<ServingMetric> find_serving_metric(InstrumentKind kind, std::string_view name) {
  const auto* found = std::ranges::find(serving_metrics, name, &ServingMetricKind::name);
  if (found == serving_metrics.end() || found->kind != kind) return std::nullopt;
  return static_cast<ServingMetric>(found - serving_metrics.begin());
}

Dimensions beside(const Dimensions& own, const Dimensions& outer) {
  Dimensions placed;
  for (const Dimension& each : own) {
    Dimension moved = each;
    const Dimension* taken = find_dimension(outer, each.name);
    while (taken && *taken != moved) {
      moved.name = stepped_aside(moved.name);
      taken = find_dimension(own, moved.name);
      if (!taken) taken = find_dimension(outer, moved.name);
    }
    placed = with_defaults(std::move(placed), {moved});
  }
  return placed;
}

const Dimension* find_serving_dimension(const Dimensions& own, std::string_view name) {
  const Dimension* renamed = find_dimension(own, stepped_aside(name));
  return renamed ? renamed : find_dimension(own, name);
}

Dimensions engine_dimensions(ServingMetric metric, Dimensions own) {
  for (const std::string_view name : kind_of(metric).extras) {
    const Dimension* extra = name.empty() ? nullptr : find_serving_dimension(own, name);
    if (extra) own.erase(own.begin() + (extra - own.data()));
  }
  return own;
}

std::vector<double> acceptance_by_depth(const std::vector<VerifySteps>& steps) {
  std::array<double, most_drafts> offered{};
  std::vector<double> shares;
  for (const auto& [drafts, accepted, count] : steps) {
    for (std::int64_t depth = 0; count > 0 && depth < std::min(drafts, most_drafts); ++depth) {
      if (depth == std::ssize(shares)) shares.push_back(0);
      offered[depth] += static_cast<double>(count);
      if (depth < accepted) shares[depth] += static_cast<double>(count);
    }
  }
  for (std::size_t depth = 0; depth < shares.size(); ++depth) shares[depth] /= offered[depth];
  return shares;
}

}  // namespace wattline
