#include "analysis/ranks/turns.h"

#include "analysis/ranks/numbers.h"

namespace wattline::analysis::ranks {
namespace {

constexpr std::size_t most_rows_for_period = 3'072;
constexpr std::size_t fewest_periods = 3;
constexpr double least_unevenness = 0.05;

// How much the times differ from those `period` rows later, from 0 to 1.
double mismatch_at(const std::vector<double>& times, std::size_t period) {
  double difference = 0;
  double sum = 1;
  for (std::size_t row = period; row < times.size(); ++row) {
    difference += std::abs(times[row] - times[row - period]);
    sum += times[row] + times[row - period];
  }
  return difference / sum;
}

// 1 where they are all alike, or have no pattern.
std::size_t period_of(const std::vector<double>& row_times) {
  const std::size_t rows = std::min(row_times.size(), most_rows_for_period);
  if (rows < 2 * fewest_periods) return 1;
  // The first is only a mean, and a pause would outweigh the rest.
  const auto times = tamed({row_times.begin() + 1, row_times.begin() + std::ptrdiff_t(rows)}, 1);
  std::vector<double> mismatches;
  for (std::size_t period = 1; period <= rows / fewest_periods; ++period) {
    mismatches.push_back(mismatch_at(times, period));
  }
  const double least = std::ranges::min(mismatches);
  if (mismatches[0] < std::max(least_unevenness, 2 * least)) return 1;
  // Each multiple of the period fits about as well.
  const double enough = 1.5 * least + mismatches[0] / 100;
  const auto best = std::ranges::find_if(mismatches, [&](double it) { return it <= enough; });
  return 1 + static_cast<std::size_t>(best - mismatches.begin());
}

std::size_t steps_begun(const JobView& view, const MatchedGroup& group, std::size_t row) {
  const std::vector<RankStep>& steps = view.member_of(group, 0).log->steps;
  const Nanos time = group.at(view.members, 0, row)->start;
  return std::ranges::upper_bound(steps, time, {}, &RankStep::start) - steps.begin();
}

// What is left over joins the last.
std::vector<std::size_t> every_nth(std::size_t period, std::size_t rows) {
  std::vector<std::size_t> firsts;
  for (std::size_t row = 0; row + period <= rows; row += period) firsts.push_back(row);
  return firsts;
}

}  // namespace

Turns find_turns(const JobView& view, const MatchedGroup& group,
                 const std::vector<double>& row_times) {
  const std::size_t rows = group.rows();
  const std::size_t steps = view.member_of(group, 0).log->steps.size();
  Turns by_steps;
  for (std::size_t row = 0, before = 0; steps > 0 && row < rows; ++row) {
    const std::size_t begun = steps_begun(view, group, row);
    if (row == 0 || begun != before) by_steps.first_rows.push_back(row);
    before = begun;
  }
  const bool ends_far_behind =
      steps > 0 && group.is_of_kernels && rows - by_steps.first_rows.back() > 2 * rows / steps + 1;
  if (by_steps.first_rows.size() > 1 && !ends_far_behind) return by_steps;
  const std::size_t period = period_of(row_times);
  // A loop that waits for the device has collectives in each of its steps.
  if (ends_far_behind && by_steps.first_rows.size() < steps && rows % steps == 0 &&
      rows / steps % period == 0) {
    return {every_nth(rows / steps, rows), true};
  }
  return period > 1 && by_steps.first_rows.size() <= 1 ? Turns{every_nth(period, rows)} : by_steps;
}

std::optional<std::uint64_t> step_of(const JobView& view, const MatchedGroup& group,
                                     const Turns& turns, std::size_t row) {
  const std::size_t begun =
      turns.lag_behind_steps
          ? std::ranges::upper_bound(turns.first_rows, row) - turns.first_rows.begin()
          : steps_begun(view, group, row);
  if (begun == 0) return std::nullopt;
  return view.member_of(group, 0).log->steps_left_out + begun - 1;
}

}  // namespace wattline::analysis::ranks
