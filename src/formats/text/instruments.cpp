#include "formats/text/instruments.h"

#include <fmt/core.h>

#include <cmath>

#include "formats/text/units.h"
#include "model/serving_metrics.h"

namespace wattline::text {
namespace {

std::string count_cell(std::uint64_t count) { return figure(static_cast<double>(count)); }

template <typename Totals, typename Keep>
Ranking<Totals> ranked_if(const Table<Totals>& table, Keep keep) {
  Ranking<Totals> rows = ranked(table);
  std::erase_if(rows, [&](const auto* row) { return !keep(row->first, row->second); });
  return rows;
}

bool has_use(const RecordedKernel& totals) {
  return totals.use != KernelUse{.failed = totals.use.failed};
}

std::string recorded_times(const Summary& summary, const Tables& tables) {
  const Tally all = summary.all_recorded_kernels();
  const auto ranking = ranked_if(summary.recorded_kernels, [](auto&, const RecordedKernel& totals) {
    return totals.times.count() > 0 || !has_use(totals);
  });
  const std::vector<std::string> names = tables.kernel_names(ranking);
  auto name = names.begin();
  const auto cells_of = [&](const RowKey&, const RecordedKernel& totals) -> Cells {
    const Histogram& times = totals.times;
    if (times.count() == 0) return {*name++, "-", "0", "0", "-", "-"};
    return {*name++,
            duration(times.total()),
            count_cell(times.count()),
            count_cell(totals.use.failed),
            duration(times.percentile(50)),
            duration(times.percentile(99))};
  };
  return section(fmt::format("Kernels that the program recorded: {} in {}", duration(all.total_ns),
                             counted(all.count, "run")),
                 tables.render(summary.recorded_kernels, ranking,
                               {"Name", "Total", "Runs", "Failed", "p50", "p99"}, cells_of));
}

std::string recorded_use(const Summary& summary, const Tables& tables) {
  const auto ranking = ranked_if(summary.recorded_kernels, [](auto&, const RecordedKernel& totals) {
    return has_use(totals);
  });
  const std::vector<std::string> names = tables.kernel_names(ranking);
  auto name = names.begin();
  bool has_bound = false;
  const auto cells_of = [&](const RowKey&, const RecordedKernel& totals) -> Cells {
    const KernelUse& use = totals.use;
    const bool lacks_joules = use.joules && totals.lacks_some_joules;
    has_bound = has_bound || totals.peak_is_lower_bound || lacks_joules;
    std::string energy = "-";
    if (use.joules) energy = *use.joules < 1e15 ? joules(*use.joules) : figure(*use.joules) + " J";
    return {*name++,
            size(use.allocated_bytes),
            size(use.held_bytes),
            (totals.peak_is_lower_bound ? ">" : "") + size(use.peak_bytes),
            count_cell(use.messages),
            (lacks_joules ? ">" : "") + energy};
  };
  std::string out =
      tables.render(summary.recorded_kernels, ranking,
                    {"Name", "Allocated", "Held", "Peak", "Messages", "Energy"}, cells_of);
  if (has_bound) out += paragraph(">: at least this, since it is not of all processes.", "  ");
  return section("What the program recorded of its kernels' use", out);
}

bool is_scaled(const std::string& unit) { return unit == duration_unit || unit == "bytes"; }

std::string metric_name(const RowKey& key) {
  const std::string& unit = key.detail;
  return key.name.str() + (unit.empty() || is_scaled(unit) ? "" : " (" + unit + ")");
}

std::string in_unit(double value, const std::string& unit) {
  if (!is_scaled(unit)) return figure(value);
  const bool is_time = unit == duration_unit;
  if (std::abs(value) > 1e18) return figure(value) + (is_time ? " ns" : " B");
  const std::int64_t whole = std::llround(std::abs(value));
  return (value < 0 ? "-" : "") + (is_time ? duration(whole) : size(whole));
}

}  // namespace

// A text can be of any width, so it stands with the name.
Cells value_cells(const RowKey& key, const MetricTotals& totals) {
  const std::string type(instrument_kind_names[static_cast<std::size_t>(key.kind)]);
  const std::string& detail = key.detail;
  if (key.kind == InstrumentKind::counter) {
    return {metric_name(key), type, in_unit(totals.measured.sum.value(), detail)};
  }
  if (totals.settings == 0) return {metric_name(key), type, "-"};
  if (key.kind == InstrumentKind::info) return {key.name.str() + " = " + detail, type};
  std::string value = in_unit(totals.lowest, detail);
  if (totals.highest != totals.lowest) value += " to " + in_unit(totals.highest, detail);
  return {metric_name(key), type, value};
}

Cells histogram_cells(const RowKey& key, const MetricTotals& totals) {
  const Measurement& measured = totals.measured;
  if (measured.buckets.count() == 0) return {metric_name(key), "0", "-", "-", "-"};
  return {metric_name(key), count_cell(measured.buckets.count()),
          in_unit(measured.quantile(500), key.detail), in_unit(measured.quantile(990), key.detail),
          in_unit(measured.max, key.detail)};
}

std::string recorded_kernel_sections(const Summary& summary, const Tables& tables) {
  return recorded_times(summary, tables) + recorded_use(summary, tables);
}

std::string metric_sections(const Summary& summary, const Tables& tables) {
  const auto rows = [&](bool of_histograms) {
    return ranked_if(summary.metrics, [&](const RowKey& key, auto&) {
      return (key.kind == InstrumentKind::histogram) == of_histograms &&
             !find_serving_metric(key.kind, key.name.str());
    });
  };
  return section("Metrics", tables.render(summary.metrics, rows(false), {"Name", "Type", "Value"},
                                          value_cells)) +
         section("Histograms",
                 tables.render(summary.metrics, rows(true), {"Name", "Count", "p50", "p99", "Max"},
                               histogram_cells));
}

}  // namespace wattline::text
