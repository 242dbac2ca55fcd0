// What must hold of the bill and the requests of any records.
#pragma once

#include <cmath>

#include "model/bill.h"
#include "serving_guarantees.h"

namespace wattline::fuzz {

inline BillTotals all_rows(const Summary& summary) {
  BillTotals all;
  for (const auto& [key, totals] : summary.bill) all.merge(totals);
  return all;
}

inline void check_bill(const Summary& summary) {
  const ServingEnergy energy = summary.serving_energy.value_or(ServingEnergy{});
  const double rounding_j = 1e-6 * (1 + energy.total_j);
  const auto check_share = [&](const std::optional<RequestEnergy>& share) {
    const auto [joules, spread_idle_j, is_partial] = share.value_or(RequestEnergy{});
    require(spread_idle_j >= 0 && joules >= spread_idle_j && std::isfinite(joules));
  };
  for (const auto& [key, row] : summary.bill) {
    require(row.gpu_ns >= 0 && row.counts.tokens.cached <= row.counts.tokens.prompt);
    require(row.counts.open == 0 && std::max(row.ttft.count(), row.e2e.count()) <= row.requests());
    check_share(row.energy);
  }
  const BillTotals all = all_rows(summary);
  require(std::abs(joules_of(all.energy).value_or(0) - energy.requests_j) <= rounding_j);
  require(energy.idle_j >= 0 && energy.unattributed_j >= 0);
  require(std::abs(energy.requests_j + energy.idle_j + energy.unattributed_j - energy.total_j) <=
          rounding_j);

  Nanos busy_ns = 0;
  for (const EngineSummary& engine : summary.engines) accumulate(busy_ns, engine.busy_ns);
  require(all.gpu_ns <= busy_ns && summary.requests.size() <= all.requests());
  for (const RequestSummary& request : summary.requests) {
    Nanos left_ns = request.e2e_ns;
    for (const Nanos part_ns : request.by_cause_ns) {
      require(part_ns >= 0 && part_ns <= left_ns);
      left_ns -= part_ns;
    }
    require(left_ns == 0 && request.gpu_ns >= 0);
    check_share(request.energy);
  }
}

}  // namespace wattline::fuzz
