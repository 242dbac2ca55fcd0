// The bill's rows, and what every output derives from them. A figure is unknown if anything that it
// needs is.
#pragma once

#include <algorithm>
#include <span>

#include "model/summary.h"

namespace wattline {

// The row of `group`. Past `most` rows, a new one joins that which has "(other)" for every
// dimension, since the rows of a bill have no names.
inline BillTotals& row_for(Table<BillTotals>& bill, Group group, std::span<const std::string> names,
                           std::size_t most, Losses& losses) {
  RowKey key{.group = std::move(group)};
  if (bill.size() >= most && !bill.contains(key)) {
    for (std::size_t at = 0; at < names.size(); ++at) key.group[at] = {names[at], "(other)"};
    losses.add(Loss::series_over_limit);
  }
  return bill[std::move(key)];
}

inline Ranking<BillTotals> ranked(const Table<BillTotals>& table) {
  Ranking<BillTotals> rows;
  for (const auto& row : table) rows.push_back(&row);
  std::ranges::stable_sort(rows, std::greater{}, [](const auto* row) {
    return std::pair(row->second.gpu_ns, row->second.requests());
  });
  return rows;
}

inline std::optional<double> joules_of(const std::optional<RequestEnergy>& energy) {
  return energy ? std::optional(energy->joules) : std::nullopt;
}

inline std::optional<double> at_rate(std::optional<double> joules, std::optional<double> per_kwh) {
  return joules && per_kwh ? std::optional(*per_kwh * *joules / joules_per_kwh) : std::nullopt;
}

inline std::optional<double> per_token(std::optional<double> joules, std::uint64_t prompt,
                                       std::uint64_t output) {
  const double tokens = static_cast<double>(prompt) + static_cast<double>(output);
  return joules && tokens > 0 ? std::optional(*joules / tokens) : std::nullopt;
}

inline std::optional<double> cost_per_million(std::optional<double> joules_each,
                                              const Tariff& tariff) {
  return joules_each ? at_rate(1e6 * *joules_each, tariff.price) : std::nullopt;
}

}  // namespace wattline
