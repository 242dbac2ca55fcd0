// The forms for programs.
#include "formats/csv/report.h"
#include "formats/diff/render.h"
#include "formats/diff/wording.h"
#include "formats/json/rows.h"

namespace wattline::diff {
namespace {

using json::Json;
using json::known_if;

constexpr std::array subject_keys{"step",   "all_kernels", "added_kernels", "replaced_kernels",
                                  "energy", "memory",      "kernel",        "recorded_kernel",
                                  "copy",   "span"};
static_assert(static_cast<std::size_t>(Subject::span) + 1 == subject_keys.size());

Json status_of(const std::optional<Change>& change) {
  if (!change) return {};
  if (change->is_rise()) return "rose";
  return change->is_fall() ? "fell" : "same";
}

void add_figure(Json& row, const std::string& prefix, const std::optional<ComparedFigure>& known,
                bool has_limit) {
  constexpr std::array gate_keys{"", "passed", "unsure", "failed"};
  const ComparedFigure figure = known.value_or(ComparedFigure{});
  const Change change = figure.change.value_or(Change{});
  const bool is_bounded = figure.change && std::isfinite(change.high);
  row[prefix + "before"] = known_if(known.has_value(), figure.before);
  row[prefix + "after"] = known_if(known.has_value(), figure.after);
  row[prefix + "change_percent"] = known_if(figure.change.has_value(), 100 * change.estimate);
  row[prefix + "low_percent"] = known_if(is_bounded, 100 * change.low);
  row[prefix + "high_percent"] = known_if(is_bounded, 100 * change.high);
  row[prefix + "status"] = status_of(figure.change);
  row[prefix + "gate"] = known_if(has_limit && figure.gate != Gate::ungated,
                                  gate_keys[static_cast<std::size_t>(figure.gate)]);
}

Json row_json(const Comparison& comparison, const ComparedRow& row) {
  Json dimensions = json::dimensions_of(row.key.own);
  for (std::size_t at = 0; at < comparison.grouped_by.size(); ++at) {
    const bool is_known = at < row.key.group.size() && row.key.group[at];
    dimensions.emplace(comparison.grouped_by[at],
                       is_known ? json::value_of(*row.key.group[at]) : Json());
  }
  const char* unit = row.subject == Subject::energy ? "J" : "ns";
  Json out{{"kind", subject_keys[static_cast<std::size_t>(row.subject)]},
           {"name", known_if(!row.is_of_whole_run(), row.key.name.str())},
           {"domain", json::or_null(row.key.detail.str())},
           {"dimensions", std::move(dimensions)},
           {"unit", row.subject == Subject::memory ? "bytes" : unit}};
  const bool has_limit = comparison.limit_percent.has_value();
  add_figure(out, "", row.figure, has_limit);
  if (row.is_new() || row.has_vanished()) out["status"] = row.is_new() ? "new" : "vanished";
  const bool has_count = row.launches_before + row.launches_after > 0;
  out["count_before"] = known_if(has_count, row.launches_before);
  out["count_after"] = known_if(has_count, row.launches_after);
  add_figure(out, "energy_", row.joules, has_limit);
  out["collective"] = row.is_collective;
  out["estimated"] = row.is_estimate;
  return out;
}

Json rows_json(const Comparison& comparison) {
  Json rows = Json::array();
  for (const ComparedRow& row : comparison.rows) rows.push_back(row_json(comparison, row));
  return rows;
}

Json side_json(const ComparedSide& side) {
  return {{"path", side.path}, {"runs", side.runs}, {"ranks", side.ranks}, {"steps", side.steps}};
}

}  // namespace

std::string render_json(const Comparison& comparison) {
  constexpr std::array basis_keys{"step", "run", "scaled_run"};
  Json notes = Json::array();
  for (const auto& [code, text] : comparison.notes)
    notes.push_back({{"code", code}, {"text", text}});
  Json offenders = Json::array();
  for (const auto& [subject, name, change] : findings(comparison, Gate::failed)) {
    offenders.push_back({{"what", subject}, {"name", json::or_null(name)}, {"text", change}});
  }
  const Json all{{"schema", 1},
                 {"verdict", verdict(comparison)},
                 {"fail_above_percent", json::or_null(comparison.limit_percent)},
                 {"failed", known_if(comparison.limit_percent.has_value(), comparison.fails())},
                 {"offenders", std::move(offenders)},
                 {"why_incomparable", json::or_null(comparison.why_incomparable)},
                 {"before", side_json(comparison.sides[0])},
                 {"after", side_json(comparison.sides[1])},
                 {"basis", basis_keys[static_cast<std::size_t>(comparison.basis)]},
                 {"per_rank", comparison.is_per_rank},
                 {"length_ratio", comparison.length_ratio},
                 {"notes", std::move(notes)},
                 {"rows", rows_json(comparison)}};
  return all.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string render_csv(const Comparison& comparison) {
  return csv::render_rows(row_json(comparison, {}), rows_json(comparison));
}

}  // namespace wattline::diff
