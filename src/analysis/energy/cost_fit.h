// Non-negative fits of what the terms of a step cost, in time or in energy.
#pragma once

#include <optional>

#include "analysis/energy/regression.h"
#include "analysis/energy/turns.h"

namespace wattline::energy {

struct CostFit {
  Belief whole;  // With every term, for the next stretch to start from.
  Belief plain;  // Without the doubtful terms that the rows do not clearly show.
};

// As `regress`, in any units. A column whose prior has no variance is left at zero, and a row that
// is far off counts for less.
CostFit fit_costs(const Matrix& x, const std::vector<double>& y, const Belief& prior,
                  std::span<const std::size_t> doubtful, double scale);

// Terms without correlation.
Belief belief_of(std::vector<double> mean, std::span<const double> deviations);
// `fresh` where nothing was `learnt`. Otherwise that, less sure, since costs drift.
Belief carried(const std::optional<Belief>& learnt, Belief fresh);

// An engine's steps that have a batch, added up.
struct TermTotals {
  explicit TermTotals(const EngineTurns& engine);

  // The time of the steps that have the term, for each unit of it; 0 if none has.
  [[nodiscard]] double seconds_per(std::size_t term) const {
    return amounts[term] > 0 ? seconds[term] / amounts[term] : 0;
  }

  Terms amounts{};
  Terms seconds{};
};

// The seconds that each term takes, from the steps' own durations.
CostFit fit_times(const EngineTurns& engine, const std::optional<Belief>& learnt);

}  // namespace wattline::energy
