// The tables of ranges, copies, calls and metrics.
#include "formats/html/sections.h"
#include "formats/text/cost.h"
#include "formats/text/findings.h"
#include "formats/text/instruments.h"
#include "formats/text/units.h"
#include "model/estimates.h"
#include "model/serving_metrics.h"

namespace wattline::html {
namespace {

Markup copy_sheet(const Summary& summary) {
  Sheet sheet("copies",
              {{"Copy or memset", Column::name}, "Time", "Error", "Count", "Size", "Bandwidth"},
              summary.grouped_by);
  for (const auto* row : ranked(summary.transfers)) {
    const auto& [key, totals] = *row;
    const auto mark = [&](const std::string& it) {
      return text::marked(row->second.estimate.has_value(), it);
    };
    sheet.offer({name_cell(key.name), mark(text::duration(totals.time.total_ns)),
                 text::error_of(totals.estimate, totals.time.total_ns),
                 mark(text::number(totals.time.count)),
                 totals.bytes_known ? mark(text::size(totals.bytes)) : unknown,
                 or_unknown(totals.bytes_per_second(), text::bandwidth)},
                key.group);
  }
  return sheet.render();
}

Markup call_sheet(const Summary& summary) {
  const bool is_estimate = sampled_share(summary).has_value();
  Sheet sheet("calls", {{"Call into the runtime", Column::name}, "Host time", "Count"},
              summary.grouped_by);
  for (const auto* row : ranked(summary.calls)) {
    const auto& [key, tally] = *row;
    sheet.offer({name_cell(key.name), text::marked(is_estimate, text::duration(tally.total_ns)),
                 text::marked(is_estimate, text::number(tally.count))},
                key.group);
  }
  return sheet.render();
}

}  // namespace

Markup ranges(const Summary& summary) {
  if (summary.spans.empty()) return {};
  // A range's count stays exact, while its kernels are those of the records that were kept.
  const bool lacks_records =
      !summary.kernels.empty() && (summary.losses[Loss::dropped_records] > 0 ||
                                   std::ranges::any_of(summary.sources, text::is_recovered));
  Sheet sheet("ranges",
              {{"Range", Column::name},
               "Host time",
               "Count",
               "Mean",
               "Kernel time",
               "Error",
               "Kernels",
               "Throttled",
               "Energy",
               "90% interval",
               {"Method", Column::words}},
              summary.grouped_by);
  for (const auto* entry : ranked(summary.spans)) {
    const auto& [key, totals] = *entry;
    const Tally& host = totals.host;
    const Tally& launched = totals.traced_or_recorded();
    const bool is_traced = launched == totals.kernels;
    const auto of_kernels = [&](const std::string& figure) -> std::string {
      const SpanTotals& span = entry->second;
      if (launched.count == 0)
        return lacks_records || may_have_launched_unseen(span) ? "?" : unknown;
      if (!is_traced) return figure + " recorded";
      return (lacks_records ? ">" : "") + text::marked(span.estimate.has_value(), figure);
    };
    Row row{name_cell(key.name, key.detail),
            host.count > 0 ? text::duration(host.total_ns) : unknown,
            text::number(host.count),
            host.count > 0 ? text::duration(rounded(static_cast<double>(host.total_ns) /
                                                    static_cast<double>(host.count)))
                           : unknown,
            of_kernels(text::duration(launched.total_ns)),
            is_traced && launched.count > 0 ? text::error_of(totals.estimate, launched.total_ns)
                                            : unknown,
            of_kernels(text::number(launched.count)),
            totals.throttled_ns > 0 ? text::duration(*totals.throttled_ns) : ""};
    std::ranges::move(energy_cells(totals.energy, totals.is_partly_metered()),
                      std::back_inserter(row));
    sheet.offer(std::move(row), key.group);
  }
  return sheet.render() + energy_remark(summary.spans) +
         remark(std::string("A range's kernels are those launched inside it, at any depth.") +
                (lacks_records ? " Records are missing, so there were at least as many." : ""));
}

Markup copies_and_calls(const Summary& summary) {
  return copy_sheet(summary) + call_sheet(summary);
}

Markup metrics(const Summary& summary) {
  Sheet values("values", {{"Metric", Column::name}, {"Type", Column::words}, "Value"},
               summary.grouped_by);
  Sheet histograms("histograms", {{"Histogram", Column::name}, "Count", "p50", "p99", "Max"},
                   summary.grouped_by);
  for (const auto* entry : ranked(summary.metrics)) {
    const auto& [key, totals] = *entry;
    if (find_serving_metric(key.kind, key.name.str())) continue;
    const bool is_histogram = key.kind == InstrumentKind::histogram;
    const text::Cells cells =
        is_histogram ? text::histogram_cells(key, totals) : text::value_cells(key, totals);
    Row row(cells.begin(), cells.end());
    row[0] = name_cell(cells[0], own_dimensions(summary, key));
    (is_histogram ? histograms : values).offer(std::move(row), key.group);
  }
  return values.render() + histograms.render();
}

}  // namespace wattline::html
