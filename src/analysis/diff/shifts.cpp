#include "analysis/diff/shifts.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace wattline::diff {
namespace {

constexpr double many_degrees = 60;
constexpr double borrowed_degrees = 8;
constexpr std::size_t enough_steps = 8;
constexpr double errors_in_90_percent = 1.645;

double widened_90_percent(double margin, double chance) {
  return margin / errors_in_90_percent * t_quantile(chance, many_degrees);
}

// A few launches say little of their own noise. Unless they scatter more than `usual`, it counts
// too.
double moderated_margin(const Shift& own, double usual, double most, double chance) {
  const double margin = own.margin(chance);
  const double scatter = own.error * std::sqrt(own.samples);
  if (own.degrees >= borrowed_degrees || scatter > most) return margin;
  const double degrees = borrowed_degrees + own.degrees;
  const double variance = (borrowed_degrees * usual * usual + own.degrees * scatter * scatter);
  return std::min(margin,
                  std::sqrt(variance / degrees / own.samples) * t_quantile(chance, degrees));
}

double count_in_steps(const Row& row) {
  double count = 0;
  for (const Tally& batch : row.course.by_step) count += static_cast<double>(batch.count);
  return count;
}

}  // namespace

double with_run_noise(double margin, double allowance, const std::vector<double>& before,
                      const std::vector<double>& after, double chance) {
  double squares = 0;
  double degrees = 0;
  double inverse = 0;
  for (const std::vector<double>* runs : {&before, &after}) {
    if (runs->empty()) return std::hypot(margin, allowance);
    const auto count = static_cast<double>(runs->size());
    double mean = 0;
    for (const double value : *runs) mean += std::log(value) / count;
    for (const double value : *runs) squares += std::pow(std::log(value) - mean, 2);
    degrees += count - 1;
    inverse += 1 / count;
  }
  if (degrees == 0) return std::hypot(margin, allowance);
  // The allowance stands beside the runs' own spread, and is worth a few more of them.
  const double between = std::sqrt(squares / degrees * inverse) * t_quantile(chance, degrees + 3);
  if (degrees < 4) return std::hypot(std::max(margin, between), allowance);
  return std::hypot(std::max(margin, between), allowance / 4);
}

RowShift::RowShift(const Scale& scale, Subject subject, bool is_collective, const Row& before,
                   const Row& after)
    : scale_(scale),
      subject_(subject),
      is_collective_(is_collective),
      before_(before),
      after_(after),
      growth_(fair_growth()) {
  has_same_launches_ = std::abs(after.count() - growth_ * before.count()) < 0.01;
  const std::vector<Tally>& first = before.course.by_launch;
  const std::vector<Tally>& last = after.course.by_launch;
  launches_ = paired({first, first}, {last, last});
  by_launch_ = shift_of_sums(launches_);
  if (!by_launch_) by_launch_ = shift_of_means(before.times, after.times);
}

double RowShift::fair_growth() const {
  const double full = scale_.growth();
  if (before_.count() == 0) return full * std::max(1.0, 1 / scale_.length);
  const double seen = after_.count() / before_.count();
  const bool is_on_timeline = subject_ != Subject::recorded_kernel && subject_ != Subject::span;
  const bool has_lost = scale_.before.has_lost_launches || scale_.after.has_lost_launches;
  if (has_lost && is_on_timeline && after_.count() > 0) return seen;
  if (subject_ == Subject::step && scale_.basis != Basis::run) return seen;

  const double once = full / scale_.length;
  const double count = before_.count() - static_cast<double>(before_.course.early);
  // A timeline that lacks launches cannot say which were in steps.
  const bool is_placed = scale_.basis == Basis::step && before_.is_whole();
  const double in_steps = is_placed ? count_in_steps(before_) : 0;
  std::vector<double> expected{count * full, in_steps * full + (count - in_steps) * once};
  if (const double steps = scale_.before.steps_of_a_rank(); in_steps > 0 && steps > 1) {
    // The first step may launch more, to tune or to compile.
    const double later = in_steps - static_cast<double>(before_.course.by_step.front().count);
    const double more_steps = std::max(steps * scale_.length - 1, 0.0) / (steps - 1);
    expected.push_back((later * more_steps + count - later) * once);
  }
  const auto [least, most] = std::ranges::minmax(expected);
  const auto early = static_cast<double>(after_.course.early);
  if (after_.count() == 0 || most == 0) return after_.count() == 0 ? full : seen;
  return (std::clamp(after_.count() - early, least, most) + early) / before_.count();
}

bool RowShift::is_by_step() const {
  const auto has_steps = [](const Runs& runs, const Row& row) {
    return runs.steps().course.by_step.size() >= enough_steps && runs.steps().is_whole() &&
           !runs.has_lost_launches && row.is_whole() &&
           row.course.outside_steps.total_ns <= row.course.whole.total_ns / 20;
  };
  return scale_.basis == Basis::step && has_steps(scale_.before, before_) &&
         has_steps(scale_.after, after_);
}

double RowShift::count_margin(const Evidence& evidence, double chance) const {
  double margin = 0;
  if (before_.estimate || after_.estimate) {
    for (const Row* row : {&before_, &after_}) {
      if (!row->estimate) continue;
      const auto traced = static_cast<double>(std::max<std::uint64_t>(row->estimate->traced, 1));
      const std::optional<Nanos> known = row->estimate->margin_ns;
      margin = std::hypot(margin, known ? static_cast<double>(*known) / row->time_ns()
                                        : errors_in_90_percent / std::sqrt(traced));
    }
    return widened_90_percent(margin, chance);
  }
  if (has_same_launches_ || evidence.counts_are_exact) return 0;
  return std::sqrt(1 / before_.count() + 1 / after_.count()) * t_quantile(chance, many_degrees);
}

double RowShift::across_runs(double margin, double allowance, double InRun::* amount,
                             double chance) const {
  const auto of_each = [&](const Runs& runs, const Row& row) {
    std::vector<double> values;
    for (std::size_t run = 0; run < row.by_run.size(); ++run) {
      const InRun& all = row.by_run[run];
      const double units = is_by_step() ? runs.steps().by_run[run].count : all.count;
      if (all.*amount > 0 && units > 0) values.push_back(all.*amount / units);
    }
    return values;
  };
  return with_run_noise(margin, allowance, of_each(scale_.before, before_),
                        of_each(scale_.after, after_), chance);
}

double RowShift::of_totals() const {
  return std::log(after_.time_ns() / before_.time_ns() / growth_);
}

double RowShift::margin_of(const Shift& shift, std::optional<double> launch_noise,
                           double chance) const {
  if (is_collective_) return moderated_margin(shift, 0.25, 0, chance);
  if (is_traced() && launch_noise) {
    const double usual = std::max(*launch_noise, 0.005);
    return moderated_margin(shift, usual, 3 * usual, chance);
  }
  const double assumed = is_traced() || subject_ == Subject::recorded_kernel ? 0.05 : 0.1;
  return moderated_margin(shift, assumed, assumed, chance);
}

// The sums hold every launch, and the trimmed estimate is not blinded by a few.
Measured RowShift::better_of(const Shift& sums, const std::optional<Shift>& trimmed,
                             std::optional<double> launch_noise, double chance) const {
  // No median can tell a busy machine's stalls from these rows' own time.
  const bool wanders = is_on_host() || subject_ == Subject::all_kernels;
  const auto measured = [&](const Shift& shift, double margin) {
    return Measured{shift.ratio, wanders ? std::max(margin, shift.wander) : margin};
  };
  const Measured all = measured(sums, margin_of(sums, launch_noise, chance));
  if (!trimmed) return all;
  const Measured robust = measured(*trimmed, trimmed->margin(chance));
  const bool sums_show_more = std::abs(all.ratio) > std::max(all.margin, std::abs(robust.ratio));
  return !sums_show_more && robust.is_sharper_than(all) ? robust : all;
}

std::optional<Measured> RowShift::time_by_step(double chance) const {
  if (!is_by_step()) return std::nullopt;
  const std::vector<Pair> steps =
      paired({before_.course.by_step, scale_.before.steps().course.by_step},
             {after_.course.by_step, scale_.after.steps().course.by_step});
  const std::optional<Shift> sums = shift_of_sums(steps);
  if (!sums) return std::nullopt;
  Measured result = better_of(*sums, trimmed_shift(steps), std::nullopt, chance);
  // Pairs are of one rank's step, while a row of one rank among more is not divided by them.
  result.ratio +=
      std::log(scale_.after.steps().count() / scale_.before.steps().count() / scale_.growth());
  return result;
}

// Each kernel's launches scatter about its own mean, and not about that of all.
double RowShift::margin_of_parts(const Evidence& evidence, double chance) const {
  double margin = 0;
  for (const Row* side : {&before_, &after_}) {
    for (const Row* part : side->parts) {
      const Shift twice = shift_of_means(part->times, part->times).value_or(Shift{});
      margin = std::hypot(margin, margin_of(twice, evidence.launch, chance) / std::numbers::sqrt2 *
                                      part->time_ns() / side->time_ns());
    }
  }
  return margin;
}

// A few launches may scatter too much to know their noise, and yet all be far from the other
// side's. That says at least as much as one launch a side would.
double RowShift::most_margin(double ratio) const {
  constexpr double far = 1.5;
  constexpr double by_chance = 1.25;
  if (is_collective_ || !has_same_launches_ || before_.times.count() == 0) return HUGE_VAL;
  const Histogram& shorter = ratio > 0 ? before_.times : after_.times;
  const Histogram& longer = ratio > 0 ? after_.times : before_.times;
  const double gap = static_cast<double>(longer.min()) / static_cast<double>(shorter.max());
  if (gap < far) return HUGE_VAL;
  return std::max(std::abs(ratio) - std::log(gap), 0.0) + std::log(by_chance);
}

double RowShift::margin_of_sum(const Evidence& evidence, double chance) const {
  const double within =
      std::max(time_by_step(chance).value_or(Measured{}).margin,
               before_.estimate || after_.estimate ? count_margin(evidence, chance) : 0);
  return std::max(across_runs(within, gpu_allowance, &InRun::time_ns, chance), evidence.machine);
}

Measured RowShift::time_of_a_launch(const Evidence& evidence, double more_launches,
                                    double chance) const {
  // With neither batches nor a histogram, the launches count as one.
  Shift each = by_launch_.value_or(Shift{});
  if (is_mixed()) {
    const double of_pairs = is_paired() ? each.margin(chance) : HUGE_VAL;
    return {of_totals() - more_launches, std::min(of_pairs, margin_of_parts(evidence, chance))};
  }
  std::optional<Shift> trimmed;
  if (launches_.empty()) {
    trimmed = trimmed_shift(before_.times, after_.times);
  } else if (has_same_launches_ && before_.is_whole() && after_.is_whole()) {
    return better_of(each, trimmed_shift(launches_), evidence.launch, chance);
  }
  each.ratio = of_totals() - more_launches;
  return better_of(each, trimmed, evidence.launch, chance);
}

Measured RowShift::time(const Evidence& evidence, double chance) const {
  const Measured count{std::log(after_.count() / before_.count() / growth_),
                       count_margin(evidence, chance)};
  // A sample times each launch that it has, however unsure it leaves their number.
  const bool is_count_unsure = (before_.estimate || after_.estimate) &&
                               subject_ == Subject::kernel && std::abs(count.ratio) < count.margin;
  const auto of_all_launches = [&](const Measured& each) {
    if (is_count_unsure && each.ratio > each.margin + gpu_allowance) return each;
    return Measured{each.ratio + count.ratio, std::hypot(each.margin, count.margin)};
  };
  const std::optional<Measured> by_step = time_by_step(chance);
  Measured result =
      by_step ? *by_step : of_all_launches(time_of_a_launch(evidence, count.ratio, chance));

  double InRun::* amount = &InRun::time_ns;
  if (const auto usual = shift_without_stalls(before_.times, after_.times);
      usual && !is_collective_ && !is_mixed()) {
    const Measured robust =
        of_all_launches({usual->ratio, std::hypot(usual->margin(chance), usual->wander)});
    // Long launches that are no stalls pair up, and leave the sums too narrow a margin for this.
    if (robust.is_sharper_than(result) &&
        std::abs(robust.ratio - result.ratio) < 1.5 * result.margin) {
      result = robust;
      amount = &InRun::usual_ns;
    }
  }
  result.margin = std::min(result.margin, most_margin(result.ratio));
  if (is_on_host()) {
    const double of_brevity = std::log1p(host_allowance_ns * before_.count() / before_.time_ns());
    result.margin = std::hypot(result.margin, of_brevity);
  }
  result.margin = std::max(
      across_runs(result.margin, is_traced() ? gpu_allowance : host_allowance, amount, chance),
      evidence.machine);
  return result;
}

Measured RowShift::joules(const Measured& time, double chance) const {
  const auto watts = [](const Row& row) {
    return *row.course.joules / (row.metered_share * row.time_ns());
  };
  const double of_fit = std::hypot(before_.margin_j / *before_.course.joules,
                                   after_.margin_j / *after_.course.joules);
  Measured result{time.ratio + std::log(watts(after_) / watts(before_)),
                  std::hypot(time.margin, widened_90_percent(of_fit, chance))};
  if (is_on_host()) {
    // The outliers that the time leaves out may have been waits, which draw nothing.
    const double outliers = of_totals() - time.ratio;
    result = {result.ratio + outliers, result.margin + std::abs(outliers)};
  }
  const bool is_shared = before_.by_host_time || after_.by_host_time;
  result.margin =
      across_runs(result.margin, is_shared ? processor_joules_allowance : joules_allowance,
                  &InRun::joules, chance);
  return result;
}

}  // namespace wattline::diff
