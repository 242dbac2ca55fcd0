#include "formats/json/kernels.h"

#include <algorithm>

#include "formats/json/energy.h"
#include "formats/json/rows.h"

namespace wattline::json {
namespace {

using BySpan = std::map<SharedText, Tally>;

Json shape_of(const LaunchShape& shape) {
  if (shape.grid[0] == 0) return {};
  const bool has_block = shape.block[0] != 0;
  return {{"grid", known_if(has_block, shape.grid)},
          {"block", known_if(has_block, shape.block)},
          {"work_items", known_if(!has_block, shape.grid)},
          {"registers", known_if(shape.registers != 0, shape.registers)},
          {"shared_bytes", known_if(shape.registers != 0, shape.shared_bytes)}};
}

Json spans_of(const BySpan& by_span) {
  std::vector<std::pair<std::string_view, Tally>> spans(by_span.begin(), by_span.end());
  std::ranges::stable_sort(spans, std::greater{}, [](auto& span) { return span.second.total_ns; });
  Json rows = Json::array();
  for (const auto& [name, tally] : spans) {
    rows.push_back({{"name", name}, {"executions", tally.count}, {"total_ns", tally.total_ns}});
  }
  return rows;
}

Json first_span(const BySpan& by_span) {
  const auto most =
      std::ranges::max_element(by_span, {}, [](const auto& span) { return span.second.total_ns; });
  return most == by_span.end() ? Json() : Json(most->first.str());
}

Json time_keys(const Histogram& times, std::uint64_t executions,
               std::optional<std::uint64_t> failed) {
  const bool is_timed = times.count() > 0;
  return {{"executions", executions},
          {"successful", known_if(failed.has_value(), executions - failed.value_or(0))},
          {"failed", or_null(failed)},
          {"total_ns", times.total()},
          {"mean_ns", is_timed ? Json(times.mean()) : Json()},
          {"min_ns", known_if(is_timed, times.min())},
          {"max_ns", known_if(is_timed, times.max())},
          {"p50_ns", known_if(is_timed, times.percentile(50))},
          {"p99_ns", known_if(is_timed, times.percentile(99))}};
}

Json use_keys(const RecordedKernel& totals, bool is_recorded) {
  const KernelUse& use = totals.use;
  return {{"origin", is_recorded ? "recorded" : "traced"},
          {"messages", known_if(is_recorded, use.messages)},
          {"allocated_bytes", known_if(is_recorded, use.allocated_bytes)},
          {"freed_bytes", known_if(is_recorded, use.freed_bytes)},
          {"held_bytes", known_if(is_recorded, use.held_bytes)},
          {"peak_memory_bytes", known_if(is_recorded, use.peak_bytes)},
          {"peak_memory_is_lower_bound", known_if(is_recorded, totals.peak_is_lower_bound)}};
}

void add_places(Json& row, const BySpan& by_span, const LaunchShape& shape, Nesting nesting) {
  row["span"] = first_span(by_span);
  if (nesting == Nesting::flat) return;
  row["slowest_shape"] = shape_of(shape);
  row["spans"] = spans_of(by_span);
}

Json traced_row(const KernelTotals& totals, Nesting nesting) {
  Json row = time_keys(totals.times, totals.executions(),
                       totals.outcomes_known ? std::optional(totals.failed) : std::nullopt);
  row.update(estimate_keys(totals.estimate, "total_margin_ns"));
  row.update(energy_keys(totals.energy, totals.is_partly_metered()));
  row.update(use_keys({}, false));
  add_places(row, totals.by_span, totals.slowest_shape, nesting);
  return row;
}

Json recorded_row(const RecordedKernel& totals, Nesting nesting) {
  Json row = time_keys(totals.times, totals.times.count(), totals.use.failed);
  row.update(estimate_keys({}, "total_margin_ns"));
  row.update(energy_keys(std::nullopt, false));
  if (totals.use.joules) {
    row["energy_j"] = *totals.use.joules;
    row["energy_method"] = "reported";
    row["energy_is_partial"] = totals.lacks_some_joules;
  }
  row.update(use_keys(totals, true));
  add_places(row, totals.by_span, {}, nesting);
  return row;
}

}  // namespace

void list_kernels(const Summary& summary, Nesting nesting, const TakeRow& take) {
  Json recorded = rows_of(
      summary, summary.recorded_kernels,
      [&](const RowKey&, const RecordedKernel& totals) { return recorded_row(totals, nesting); });
  auto next = recorded.begin();
  const auto describe = [&](const RowKey&, const KernelTotals& totals) {
    return traced_row(totals, nesting);
  };
  for_each_row(summary, summary.kernels, describe, [&](Json row) {
    for (; next != recorded.end() && next->at("total_ns") > row.at("total_ns"); ++next) {
      take(std::move(*next));
    }
    take(std::move(row));
  });
  std::for_each(next, recorded.end(), take);
}

}  // namespace wattline::json
