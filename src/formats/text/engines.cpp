#include "formats/text/engines.h"

#include <fmt/core.h>

#include <cmath>

#include "formats/text/instruments.h"
#include "formats/text/units.h"
#include "model/engine_metrics.h"

namespace wattline::text {
namespace {

std::string describe_steps(const EngineSummary& engine) {
  std::string text = counted(engine.steps, "step") + " in " + duration(engine.busy_ns);
  if (engine.missing_steps == 0) return text;
  return text + ", and at least " + number(engine.missing_steps) +
         " more that are not in the recording";
}

std::string describe_costs(const TokenCosts& costs) {
  const auto cost = [](double base_j, double context_j) {
    if (context_j <= 0) return joules(base_j);
    return joules(base_j) + " (and " + joules(1e3 * context_j) + " for each 1,000 of context)";
  };
  return fmt::format(
      "by the fit, a step costs {} above idle, a prompt token {} and an output token {}",
      joules(costs.step_j), cost(costs.prefill_token_j, costs.prefill_context_j),
      cost(costs.decode_token_j, costs.decode_context_j));
}

std::string describe_engines(const Summary& summary, const Tables& tables, std::size_t most_rows) {
  std::string out;
  for (const EngineSummary& engine : first_of(summary.engines, most_rows)) {
    std::string name = engine.model;
    if (!engine.dimensions.empty()) name += " " + dimension_labels(engine.dimensions);
    if (summary.sources.size() > 1) name += " (trace " + std::to_string(engine.source) + ")";
    out += paragraph(name, "  ") + paragraph(describe_steps(engine), "    ");
    if (engine.costs) out += paragraph(describe_costs(*engine.costs), "    ");
  }
  return out + tables.remainder(summary.engines.size());
}

// "serving_lane_time" of the lane "decode" is "lane time: decode".
std::string plain_name(ServingMetric metric, const RowKey& key) {
  const ServingMetricKind& kind = kind_of(metric);
  std::string name(kind.name.substr(kind.name.find('_') + 1));
  std::ranges::replace(name, '_', ' ');
  if (name.starts_with("kv ")) name.replace(0, 2, "KV");
  for (const std::string_view extra : kind.extras) {
    const Dimension* value = extra.empty() ? nullptr : find_serving_dimension(key.own, extra);
    if (value) name += ": " + to_string(value->value);
  }
  return name;
}

std::string describe_speculation(const EngineMetrics& engine) {
  std::string by_depth;
  for (const double part : engine.acceptance_by_depth) {
    by_depth += fmt::format("{} {:.0f}%", by_depth.empty() ? "Drafts accepted, by depth:" : ",",
                            100 * part);
  }
  std::string by_confidence;
  for (const auto& [percent, drafts] : engine.by_confidence) {
    by_confidence += fmt::format("{} {:.0f}% from {}%",
                                 by_confidence.empty() ? "Drafts accepted, by confidence:" : ",",
                                 100 * drafts.share(), percent);
  }
  return paragraph(by_depth, "  ") + paragraph(by_confidence, "  ");
}

std::string instruments_of(const EngineMetrics& engine) {
  Grid grid({"Name", "Count", "p50", "p99", "Max"});
  bool has_times = false;
  std::string counts;
  std::string levels;
  for (const auto& [metric, row] : engine.rows) {
    const auto& [key, totals] = *row;
    const std::string name = plain_name(metric, key);
    if (key.kind == InstrumentKind::histogram) {
      Cells cells = histogram_cells(key, totals);
      cells.front() = name;
      if (metric == ServingMetric::batch_size && totals.measured.buckets.count() > 0) {
        // A bucket's middle is no whole number.
        cells[2] = figure(std::round(totals.measured.quantile(500)));
        cells[3] = figure(std::round(totals.measured.quantile(990)));
      }
      grid.add(std::move(cells));
      has_times = true;
    } else {
      std::string& list = key.kind == InstrumentKind::counter ? counts : levels;
      list += (list.empty() ? "" : ", ") + name + " " + value_cells(key, totals).back();
    }
  }
  return (has_times ? grid.render() : "") +
         (counts.empty() ? "" : paragraph(counts, "  In all: ")) +
         (levels.empty() ? "" : paragraph(levels, "  At the end: ")) + describe_speculation(engine);
}

}  // namespace

std::string engine_sections(const Summary& summary, std::size_t most_rows) {
  const Tables tables(summary, most_rows);
  std::string out = section("Engines", describe_engines(summary, tables, most_rows));
  const std::vector<EngineMetrics> engines = engine_metrics(summary);
  for (const EngineMetrics& engine : first_of(engines, most_rows)) {
    out += section("Serving " + dimension_labels(engine.dimensions), instruments_of(engine));
  }
  return out + tables.remainder(engines.size());
}

}  // namespace wattline::text
