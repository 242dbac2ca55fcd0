#include "analysis/energy/power_model.h"

#include <numeric>

#include "analysis/energy/accounts.h"
#include "analysis/energy/soft_window.h"
#include "model/flat_map.h"

namespace wattline::energy {
namespace {

constexpr std::size_t most_kernel_columns = 128;

// A kernel is fitted if the readings narrow its power to this share of the scatter between kernels,
// and if less than `most_entangled` of its time always comes with that of others.
constexpr double widest_fitted = 0.35;
constexpr double most_entangled = 0.1;

// Columns this much alike belong to one loop.
constexpr double cosine_within_a_loop = 0.95;

}  // namespace

Ranks::Ranks(std::span<const Burst> bursts, const Units& units) : of_unit(units.all.size()) {
  FlatMap<double> seconds_by_name;
  std::vector<double> seconds_by_unit(units.all.size());
  for (const Burst& burst : bursts) seconds_by_unit[burst.unit] += burst.seconds_in(burst.period);
  for (UnitId unit = 0; unit < units.all.size(); ++unit) {
    if (seconds_by_unit[unit] > 0) seconds_by_name[units.all[unit].name] += seconds_by_unit[unit];
  }
  std::vector<std::pair<double, std::uint64_t>> order;
  seconds_by_name.for_each(
      [&](std::uint64_t name, double time) { order.emplace_back(-time, name); });
  std::ranges::sort(order);
  FlatMap<std::uint32_t> rank_by_name;
  for (const auto& [time, name] : order) rank_by_name[name] = static_cast<std::uint32_t>(count++);
  for (UnitId unit = 0; unit < units.all.size(); ++unit) {
    if (seconds_by_unit[unit] > 0) of_unit[unit] = rank_by_name[units.all[unit].name];
  }
}

PowerModel::PowerModel(const Observed& observed, Floor floor)
    : ranks_(observed.ranks),
      floor_(floor),
      watts_(first_kernel + std::min({ranks_.count, most_kernel_columns,
                                      std::max<std::size_t>(observed.rows.size() / 3, 2)})),
      is_time_share_(watts_.size()) {
  // An error in the lag is the same in every row, so no residual shows what it does.
  Observed later = observed;
  later.timing.lag += observed.timing.doubt / 3;
  watts_if_later_ = fit(later).belief.mean;
  const Regression regression = fit(observed);
  belief_ = regression.belief;
  watts_ = belief_.mean;
  share_by_time(regression);
}

Regression PowerModel::fit(const Observed& observed) {
  fill(observed);
  std::vector<double> above_floor;
  std::vector<std::size_t> busy_rows;
  double busy_watts = 0;
  for (std::size_t at = 0; at < observed.rows.size(); ++at) {
    above_floor.push_back(observed.rows[at].watts - floor_.watts * busy_[at]);
    if (busy_[at] < 1e-6) continue;
    busy_rows.push_back(at);
    busy_watts += observed.rows[at].watts;
  }
  const double scale = busy_watts / static_cast<double>(std::max<std::size_t>(busy_rows.size(), 1));
  return regress(shares_, above_floor, prior(observed), busy_rows,
                 std::max({scale, floor_.watts, 1e-3}));
}

void PowerModel::fill(const Observed& observed) {
  shares_ = Matrix(observed.rows.size(), columns());
  seconds_.assign(columns(), 0);
  busy_.clear();
  std::vector<SoftWindow> windows;
  for (const Row& row : observed.rows) {
    const std::size_t at = windows.size();
    windows.push_back({row.period(observed.timing), observed.timing.doubt});
    const auto [busy, in_tail] = windows.back().means(observed.activity);
    busy_.push_back(busy);
    shares_(at, awake) = in_tail;
    shares_(at, asleep) = 1 - busy - in_tail > 1e-6 ? 1 - busy - in_tail : 0;
  }
  for (const Burst& burst : observed.bursts) {
    const std::size_t column = column_of(burst.unit);
    seconds_[column] += burst.seconds_in(burst.period);
    for (const SoftWindow& window : touching(windows, burst.period)) {
      if (burst.period.within(window.reach()).is_empty()) continue;
      shares_(&window - windows.data(), column) += window.share_of(burst);
    }
  }
}

// Kernels scatter about a common power. With no more to go on, that gives a share by time.
Belief PowerModel::prior(const Observed& observed) {
  double above_floor = 0;
  double work = 1e-12;
  double peak = 0;
  for (std::size_t at = 0; at < observed.rows.size(); ++at) {
    peak = std::max(peak, observed.rows[at].watts);
    if (busy_[at] > 1e-6) above_floor += observed.rows[at].watts - floor_.watts;
    for (std::size_t column = first_kernel; column < columns(); ++column) {
      work += shares_(at, column);
    }
  }
  // Kernels that are brief and rare would otherwise be given all that an awake device draws.
  const double highest = std::max(peak, 6 * floor_.watts);
  const double common = std::clamp(above_floor / work, 0.0, highest);
  const double common_deviation = 1.5 * std::max({common, 2 * floor_.watts, 1e-3});
  scatter_watts_ = scatter_of_powers * std::max({common, floor_.watts, 1e-3});

  Belief belief{std::vector(columns(), common), Matrix(columns(), columns())};
  for (std::size_t row = first_kernel; row < columns(); ++row) {
    for (std::size_t column = first_kernel; column < columns(); ++column) {
      belief.covariance(row, column) = common_deviation * common_deviation;
    }
    belief.covariance(row, row) += scatter_watts_ * scatter_watts_;
  }
  for (const std::size_t gap : {awake, asleep}) {
    belief.mean[gap] = floor_.watts;
    belief.covariance(gap, gap) = std::pow(0.25 * floor_.watts + floor_.deviation + 1e-3, 2);
  }
  return belief;
}

// The kernels of one loop keep their joint energy and split it by time. So do all those that ran
// too little to be told from the noise.
void PowerModel::share_by_time(const Regression& regression) {
  constexpr std::size_t faint = 0;
  std::vector<std::size_t> leader(columns(), faint);
  std::vector<double> joules(columns());
  std::vector<double> time(columns());
  for (std::size_t column = first_kernel; column < columns(); ++column) {
    const bool is_entangled = regression.entangled[column] > most_entangled;
    const bool is_vague =
        belief_.covariance(column, column) > std::pow(widest_fitted * scatter_watts_, 2);
    is_time_share_[column] = is_entangled || is_vague || holds_many(column);
    if (!is_time_share_[column]) continue;
    if (is_entangled || !is_vague) leader[column] = column;
    for (std::size_t other = first_kernel; other < column; ++other) {
      if (is_time_share_[other] && regression.cosines(other, column) > cosine_within_a_loop) {
        leader[column] = leader[other];
        break;
      }
    }
    joules[leader[column]] += belief_.mean[column] * seconds_[column];
    time[leader[column]] += seconds_[column];
  }
  for (std::size_t column = first_kernel; column < columns(); ++column) {
    if (is_time_share_[column]) watts_[column] = joules[leader[column]] / time[leader[column]];
  }
}

double PowerModel::predicted_watts(std::size_t row) const {
  return std::inner_product(watts_.begin(), watts_.end(), &shares_(row, 0),
                            floor_.watts * busy_[row]);
}

Floor PowerModel::gaps() const {
  return {belief_.mean[awake], std::sqrt(std::max(belief_.covariance(awake, awake), 0.0))};
}

double PowerModel::margin_j(std::span<const std::pair<std::size_t, double>> seconds) const {
  double variance = 0;
  double offset = 0;
  double if_later = 0;
  for (const auto& [column, time] : seconds) {
    for (const auto& [other, other_time] : seconds) {
      variance += time * belief_.covariance(column, other) * other_time;
    }
    offset += time * (watts_[column] - belief_.mean[column]);
    if_later += time * (watts_if_later_[column] - belief_.mean[column]);
    if (holds_many(column)) {
      variance += std::pow(scatter_watts_ * time * (1 - time / seconds_[column]), 2);
    }
  }
  return deviations_in_margin *
         std::sqrt(std::max(variance, 0.0) + offset * offset + if_later * if_later);
}

}  // namespace wattline::energy
