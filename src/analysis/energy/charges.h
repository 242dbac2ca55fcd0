// Charges the joules of a stretch of a run to the rows of the report.
#pragma once

#include "analysis/energy/accounts.h"
#include "analysis/energy/power_model.h"

namespace wattline::energy {

// Charges the work that ran in `period` to its kernels and to the ranges that launched them. The
// model's shares are scaled to what the meter read, a slice of time at once.
void charge_work(const Observed& observed, const PowerModel& model, const Units& units,
                 Period period, double floor_watts, Nanos resolution, Accounts& accounts);

// Charges each range with all that the meter read while it was open. Where a range overlaps others
// of its row, as on two threads, that time counts once. `blur` is the time that a reading covers.
void charge_open_ranges(std::vector<Burst> ranges, Period period, const Curve& curve, Nanos delay,
                        Nanos blur, double floor_watts, AccountTable& open);

// What is left of `ranges` without the time of any step.
std::vector<Burst> beside_steps(std::span<const Burst> ranges, const Turns& turns);

}  // namespace wattline::energy
