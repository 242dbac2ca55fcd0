// What the rows of every table share.
#pragma once

#include "formats/json/values.h"
#include "model/summary.h"

namespace wattline::json {

inline Json value_of(const Dimension& dimension) {
  return std::visit([](const auto& value) { return Json(value); }, dimension.value);
}

inline Json dimensions_of(const Dimensions& dimensions) {
  Json values = Json::object();
  for (const Dimension& each : dimensions) values[each.name] = value_of(each);
  return values;
}

// `estimated`, and what goes with it. `margin` is the key of the time that was estimated.
inline Json estimate_keys(const std::optional<Estimate>& estimate, const char* margin) {
  return {{"estimated", estimate.has_value()},
          {margin, estimate ? or_null(estimate->margin_ns) : Json()},
          {"traced_executions", estimate ? Json(estimate->traced) : Json()}};
}

// `describe` gives the rest of a row, from its key and totals.
template <typename Totals, typename Describe>
void for_each_row(const Summary& summary, const Table<Totals>& table, Describe describe,
                  const TakeRow& take) {
  for (const auto* entry : ranked(table)) {
    const auto& [key, totals] = *entry;
    Json row{{"name", key.name.str()}, {"dimensions", Json::object()}};
    for (std::size_t at = 0; at < key.group.size(); ++at) {
      const std::optional<Dimension>& dimension = key.group[at];
      row["dimensions"][summary.grouped_by[at]] = dimension ? value_of(*dimension) : Json();
    }
    for (const Dimension& own : key.own) row["dimensions"][own.name] = value_of(own);
    row.update(describe(key, totals));
    take(std::move(row));
  }
}

// `list` passes rows to the function that it gets.
Json gathered(const auto& list) {
  Json rows = Json::array();
  list([&](Json row) { rows.push_back(std::move(row)); });
  return rows;
}

template <typename Totals, typename Describe>
Json rows_of(const Summary& summary, const Table<Totals>& table, Describe describe) {
  return gathered([&](const TakeRow& take) { for_each_row(summary, table, describe, take); });
}

}  // namespace wattline::json
