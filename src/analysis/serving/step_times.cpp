#include "analysis/serving/step_times.h"

#include <span>

#include "analysis/energy/period.h"
#include "analysis/energy/regression.h"

namespace wattline::serving {
namespace {

using Observations = std::span<const StepTimes::Observed>;

constexpr std::size_t enough_for_context = 64;
constexpr int rough_rounds = 2;
constexpr int all_rounds = 5;
constexpr double usual_error = 0.2;

// Errors count as a share of the longer of a step's time and its prediction, so that no step,
// however slow or quick, pulls harder than one that is wholly wrong.
std::vector<double> weights_of(Observations steps, const Terms& prices, bool is_rough) {
  std::vector<double> weights;
  weights.reserve(steps.size());
  for (const auto& [work, time_ns, weight] : steps) {
    const double predicted = prices.total_ns(work);
    const double longer = std::max(predicted, time_ns);
    const double surprise = is_rough ? 0 : (predicted - time_ns) / longer / usual_error;
    weights.push_back(std::sqrt(weight / (1 + surprise * surprise)) / longer);
  }
  return weights;
}

// Least squares in the `free` terms, each in its `unit`, with a pull towards `prior` that settles
// what the steps leave open. A term that comes out negative is left out.
Terms solve_prices(Observations steps, const std::vector<double>& weights, const Terms& prior,
                   const Terms& unit, double pull, std::vector<std::size_t> free) {
  Terms prices;
  while (!free.empty()) {
    energy::Matrix x(steps.size() + free.size(), free.size());
    std::vector<double> y(x.rows());
    for (std::size_t row = 0; row < steps.size(); ++row) {
      for (std::size_t at = 0; at < free.size(); ++at) {
        x(row, at) = weights[row] * steps[row].work.of[free[at]] * unit.of[free[at]];
      }
      y[row] = weights[row] * steps[row].time_ns;
    }
    for (std::size_t at = 0; at < free.size(); ++at) {
      x(steps.size() + at, at) = pull;
      y[steps.size() + at] = pull * prior.of[free[at]] / unit.of[free[at]];
    }
    const std::vector<double> found = energy::least_squares(x, y).coefficients;
    if (!std::ranges::all_of(found, [](double each) { return std::isfinite(each); })) return prior;
    const auto lowest = std::ranges::min_element(found);
    if (*lowest < 0) {
      free.erase(free.begin() + (lowest - found.begin()));
      continue;
    }
    for (std::size_t at = 0; at < free.size(); ++at) {
      prices.of[free[at]] = found[at] * unit.of[free[at]];
    }
    break;
  }
  prices.of[Terms::step] = std::max(prices.of[Terms::step], 1e-3 * prior.of[Terms::step]);
  return prices;
}

Terms fit_prices(Observations steps, Terms prior, bool with_context) {
  std::vector<double> scales;
  scales.reserve(steps.size());
  Terms all;
  for (const auto& each : steps) {
    scales.push_back(each.time_ns / prior.total_ns(each.work));
    all.add(each.work);
  }
  const double scale = energy::median(std::move(scales));
  for (double& price : prior.of) price *= scale;

  Terms unit = prior;
  std::vector<std::size_t> free{Terms::step, Terms::prefill, Terms::decode};
  for (const Terms::Kind kind : {Terms::prefill_context, Terms::decode_context}) {
    if (!with_context || all.of[kind] == 0) continue;
    unit.of[kind] = 0.1 * prior.total_ns(all) / all.of[kind];
    free.push_back(kind);
  }
  Terms prices = prior;
  for (int round = 0; round < all_rounds; ++round) {
    const bool is_rough = round < rough_rounds;
    prices = solve_prices(steps, weights_of(steps, prices, is_rough), prior, unit,
                          is_rough ? 0.003 : 0.03, free);
    for (const std::size_t kind : free) unit.of[kind] = std::max(unit.of[kind], prices.of[kind]);
  }
  return prices;
}

}  // namespace

void StepTimes::add(const Terms& work, double time_ns, bool is_doubtful) {
  if (time_ns < 1) return;
  std::deque<Observed>& steps = is_doubtful ? doubtful_ : sound_;
  steps.push_back({work, time_ns});
  if (steps.size() > most_remembered) steps.pop_front();
  ++added_;
}

void StepTimes::fit(std::size_t keep) {
  // An engine among many adds few steps at a time.
  if (added_ <= fitted_ / 4) return;
  std::vector<Observed> steps(sound_.begin(), sound_.end());
  const double doubted = std::min(0.02, 0.5 / static_cast<double>(doubtful_.size() + 1));
  for (Observed each : doubtful_) {
    if (knows_full_speed() || doubtful_.size() == 1) each.weight = doubted;
    steps.push_back(each);
  }
  const std::size_t trusted = knows_full_speed() ? sound_.size() : steps.size();
  prices_ = fit_prices(steps, usual, trusted >= enough_for_context);
  fitted_ = steps.size();
  added_ = 0;
  for (std::deque<Observed>* kept : {&sound_, &doubtful_}) {
    while (kept->size() > keep) kept->pop_front();
  }
}

}  // namespace wattline::serving
