#include "analysis/energy/cost_fit.h"

#include <numeric>

namespace wattline::energy {
namespace {

constexpr double clearly_shown = 3;  // In deviations.
constexpr double far_off = 4.5;      // In median errors, which is three deviations.
constexpr double drift = 0.15;       // From one stretch to the next, as a share of a fresh doubt.

double predicted(const Matrix& x, std::size_t row, const std::vector<double>& costs) {
  return std::inner_product(costs.begin(), costs.end(), &x(row, 0), 0.0);
}

// Readings that span many orders of magnitude can leave the arithmetic with no digits.
bool is_sound(const Belief& belief) {
  for (std::size_t at = 0; at < belief.mean.size(); ++at) {
    const double variance = belief.covariance(at, at);
    if (!std::isfinite(belief.mean[at] + variance) || variance < 0) return false;
  }
  return true;
}

// Each coefficient is taken in deviations of its prior, or left out if its `unit` is 0.
Belief regress_in(const std::vector<double>& units, Matrix x, std::vector<double> y,
                  const std::vector<double>& weights, Belief belief, double scale) {
  const std::size_t size = units.size();
  for (std::size_t row = 0; row < y.size(); ++row) {
    y[row] *= weights[row];
    for (std::size_t at = 0; at < size; ++at) x(row, at) *= weights[row] * units[at];
  }
  for (std::size_t at = 0; at < size; ++at) {
    belief.mean[at] = units[at] > 0 ? belief.mean[at] / units[at] : 0;
    for (std::size_t other = 0; other < size; ++other) {
      const double both = units[at] * units[other];
      belief.covariance(at, other) = both > 0 ? belief.covariance(at, other) / both : 0;
    }
    belief.covariance(at, at) = 1 + 1e-9;
  }
  std::vector<std::size_t> rows(y.size());
  std::iota(rows.begin(), rows.end(), 0);
  if (!rows.empty()) {
    Belief fitted = regress(x, y, belief, rows, scale).belief;
    if (is_sound(fitted)) belief = std::move(fitted);
  }
  for (std::size_t at = 0; at < size; ++at) {
    belief.mean[at] *= units[at];
    for (std::size_t other = 0; other < size; ++other) {
      belief.covariance(at, other) *= units[at] * units[other];
    }
  }
  return belief;
}

}  // namespace

CostFit fit_costs(const Matrix& x, const std::vector<double>& y, const Belief& prior,
                  std::span<const std::size_t> doubtful, double scale) {
  std::vector<double> units(prior.mean.size());
  for (std::size_t at = 0; at < units.size(); ++at) {
    units[at] = std::sqrt(std::max(prior.covariance(at, at), 0.0));
  }
  std::vector<double> weights(y.size(), 1);
  const Belief first = regress_in(units, x, y, weights, prior, scale);
  std::vector<double> errors(y.size());
  for (std::size_t row = 0; row < y.size(); ++row) {
    errors[row] = std::abs(y[row] - predicted(x, row, first.mean));
  }
  const double limit = std::max(far_off * median(errors), scale / 20);
  for (std::size_t row = 0; row < y.size(); ++row) {
    weights[row] = limit / std::max(errors[row], limit);
  }
  const Belief whole = regress_in(units, x, y, weights, prior, scale);
  for (const std::size_t at : doubtful) {
    if (whole.mean[at] <= clearly_shown * std::sqrt(whole.covariance(at, at))) units[at] = 0;
  }
  return {whole, regress_in(units, x, y, weights, prior, scale)};
}

Belief belief_of(std::vector<double> mean, std::span<const double> deviations) {
  Belief belief{std::move(mean), Matrix(deviations.size(), deviations.size())};
  for (std::size_t at = 0; at < deviations.size(); ++at) {
    belief.covariance(at, at) = deviations[at] * deviations[at];
  }
  return belief;
}

Belief carried(const std::optional<Belief>& learnt, Belief fresh) {
  if (!learnt) return fresh;
  Belief belief = *learnt;
  for (std::size_t at = 0; at < belief.mean.size(); ++at) {
    double& variance = belief.covariance(at, at);
    if (variance > 0) {
      variance += drift * drift * fresh.covariance(at, at);
    } else {
      variance = fresh.covariance(at, at);
      belief.mean[at] = fresh.mean[at];
    }
  }
  return belief;
}

TermTotals::TermTotals(const EngineTurns& engine) {
  for (const Turn& turn : engine.turns) {
    if (turn.step->batch == 0) continue;
    for (std::size_t at = 0; at < term::count; ++at) {
      amounts[at] += turn.step->amounts[at];
      if (turn.step->amounts[at] > 0) seconds[at] += turn.seconds;
    }
  }
}

CostFit fit_times(const EngineTurns& engine, const std::optional<Belief>& learnt) {
  std::vector<Turn> turns;
  std::vector<double> times;
  for (const Turn& turn : engine.turns) {
    if (turn.step->batch == 0) continue;
    turns.push_back(turn);
    times.push_back(turn.seconds);
  }
  // Errors are relative, so a step that compiles for seconds weighs no more than any other.
  const double usual = median(std::move(times));
  Matrix x(turns.size(), term::count);
  std::vector<double> y;
  for (const auto& [step, time] : turns) {
    const double length = std::max(time, usual);
    for (std::size_t at = 0; at < term::count; ++at) x(y.size(), at) = step->amounts[at] / length;
    y.push_back(time / length);
  }

  // With no more to go on, half of the time is fixed and the rest goes by tokens.
  const TermTotals totals(engine);
  const double tokens = totals.amounts[term::prefill] + totals.amounts[term::decode];
  std::vector<double> mean(term::count);
  mean[term::step] = usual / 2;
  mean[term::prefill] = mean[term::decode] = totals.seconds[term::step] / 2 / std::max(tokens, 1.0);
  Terms deviations{};
  for (std::size_t at = 0; at < term::count; ++at) deviations[at] = totals.seconds_per(at) / 2;
  constexpr std::array<std::size_t, 2> contexts{term::prefill_context, term::decode_context};
  return fit_costs(x, y, carried(learnt, belief_of(mean, deviations)), contexts, 1);
}

}  // namespace wattline::energy
