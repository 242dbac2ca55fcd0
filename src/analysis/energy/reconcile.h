#pragma once

#include <optional>
#include <vector>

#include "analysis/energy/accounts.h"

namespace wattline::energy {

using Shares = std::vector<std::optional<EnergyShare>>;  // By row.

// All that one meter says of a run.
struct Metered {
  MeterSummary summary;
  Shares kernels;
  Shares ranges;
  bool ranges_by_host_time = false;
  Nanos resolution = 0;
  Nanos stalled_ns = 0;      // Metered, but without a new reading for far longer than usual.
  bool saw_no_work = false;  // The device read as unused whenever the trace had it busy.
  Floor floor{};
  StepBook steps{};
  double requests_j = 0;
  double requests_factor = 1;  // Reconciles a charge for steps with the meter.
};

// Takes the floor off the accounts, and makes the parts add up to the total in `metered`. Shares
// that claim more than the meter read above idle are scaled down; they are never scaled up, and
// what is left is unattributed.
void reconcile(const Accounts& accounts, const Floor& floor, Metered& metered);

}  // namespace wattline::energy
