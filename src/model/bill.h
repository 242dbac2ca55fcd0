// What every output derives from the bill. A figure is unknown if anything that it needs is.
#pragma once

#include <algorithm>

#include "model/summary.h"

namespace wattline {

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
