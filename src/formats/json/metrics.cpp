#include "formats/json/metrics.h"

#include <cmath>

#include "formats/json/rows.h"

namespace wattline::json {
namespace {

Json amount(double value) {
  const bool is_whole = std::abs(value) <= 0x1p53 && value == std::trunc(value);
  return is_whole ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

Json amount(const Sum& sum) { return sum.real == 0 ? Json(sum.whole) : amount(sum.value()); }

void describe_gauge(Json& row, const MetricTotals& totals) {
  row["count"] = totals.settings;
  if (totals.settings == 0) return;
  if (totals.lowest == totals.highest) row["value"] = amount(totals.lowest);
  if (std::isfinite(totals.sum)) row["sum"] = amount(totals.sum);
  row["min"] = amount(totals.lowest);
  row["max"] = amount(totals.highest);
}

void describe_histogram(Json& row, const Measurement& measured) {
  row["count"] = measured.buckets.count();
  row["sum"] = amount(measured.sum);
  if (measured.buckets.count() == 0) return;
  row["min"] = amount(measured.min);
  row["max"] = amount(measured.max);
  row["p50"] = amount(measured.quantile(500));
  row["p90"] = amount(measured.quantile(900));
  row["p99"] = amount(measured.quantile(990));
}

Json metric_row(const RowKey& key, const MetricTotals& totals) {
  Json row{{"type", instrument_kind_names[static_cast<std::size_t>(key.kind)]},
           {"unit", key.kind == InstrumentKind::info ? Json() : or_null(key.detail)}};
  for (const char* figure : {"value", "count", "sum", "min", "max", "p50", "p90", "p99"}) {
    row[figure] = Json();
  }
  if (key.kind == InstrumentKind::counter) row["value"] = amount(totals.measured.sum);
  if (key.kind == InstrumentKind::gauge) describe_gauge(row, totals);
  if (key.kind == InstrumentKind::histogram) describe_histogram(row, totals.measured);
  if (key.kind == InstrumentKind::info) {
    row["value"] = known_if(totals.settings > 0, key.detail.str());
    row["count"] = totals.settings;
  }
  return row;
}

}  // namespace

Json metric_rows(const Summary& summary) { return rows_of(summary, summary.metrics, metric_row); }

}  // namespace wattline::json
