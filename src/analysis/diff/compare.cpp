#include "analysis/diff/compare.h"

#include <deque>
#include <functional>

#include "analysis/diff/caveats.h"
#include "analysis/diff/gate.h"
#include "analysis/diff/shifts.h"

namespace wattline::diff {
namespace {

// That noise alone fails a gate. Each figure has an equal part of it.
constexpr double false_failure_chance = 0.004;

const Row no_row;

const Row& row_of(const Runs& runs, const CourseKey& key) {
  const auto found = runs.rows.find(key);
  return found == runs.rows.end() ? no_row : found->second;
}

Change change_of(const Measured& measured) {
  return {std::expm1(measured.ratio), std::expm1(measured.ratio - measured.margin),
          std::expm1(measured.ratio + measured.margin)};
}

// Without steps, a run is longer or shorter if four in five of its spans or launches say so. What
// ran once says nothing of that.
double length_by_launches(const Runs& before, const Runs& after, double growth) {
  std::vector<std::pair<double, double>> ratios;  // With their weights.
  double all = 0;
  for (const Subject subject : {Subject::span, Subject::kernel, Subject::recorded_kernel}) {
    for (const auto& [key, first] : before.rows) {
      const Row& last = row_of(after, key);
      const bool repeats = first.count() > before.rank_runs && last.count() > after.rank_runs;
      if (key.first != subject || !repeats) continue;
      all += ratios
                 .emplace_back(last.count() / first.count() / growth,
                               std::min(first.count(), last.count()))
                 .second;
    }
    if (!ratios.empty()) break;
  }
  std::ranges::sort(ratios);
  const auto quantile = [&](double share) {
    double below = 0;
    for (const auto& [ratio, weight] : ratios) {
      below += weight;
      if (below >= share * all) return ratio;
    }
    return 1.0;
  };
  if (quantile(0.2) > 1 + 1e-9) return quantile(0.499);
  return quantile(0.8) < 1 - 1e-9 ? quantile(0.501) : 1;
}

Scale scale_of(const Runs& before, const Runs& after, bool is_per_rank, const Options& options) {
  const auto runs_of = [&](const Runs& runs) {
    return runs.rank_runs / (is_per_rank ? 1 : static_cast<double>(runs.ranks));
  };
  Scale scale{before, after, Basis::run, 1, runs_of(before), runs_of(after)};
  if (options.compares_totals) return scale;
  if (before.steps().count() > 0 && after.steps().count() > 0) {
    scale.basis = Basis::step;
    scale.length = after.steps_of_a_rank() / before.steps_of_a_rank();
    scale.units_before *= before.steps_of_a_rank();
    scale.units_after *= after.steps_of_a_rank();
    return scale;
  }
  scale.length = length_by_launches(before, after, scale.growth());
  if (scale.length != 1) scale.basis = Basis::scaled_run;
  scale.units_after *= scale.length;
  return scale;
}

void divide(ComparedRow& row, double by) {
  for (double* amount :
       {&row.figure.before, &row.figure.after, &row.launches_before, &row.launches_after})
    *amount /= by;
  if (!row.joules) return;
  row.joules->before /= by;
  row.joules->after /= by;
}

class Comparer {
 public:
  explicit Comparer(const Scale& scale) : scale_(scale) {
    std::set<CourseKey> keys;
    for (const Runs* runs : {&scale.before, &scale.after}) {
      for (const auto& [key, row] : runs->rows) keys.insert(key);
    }
    for (const CourseKey& key : keys) add(key, row_of(scale.before, key), row_of(scale.after, key));
    gather_evidence();
    sum_all_kernels();
    machine_noise_ = machine_noise();
    add_new_kernels();
    add_energy();
    add_memory();
  }

  std::vector<ComparedRow> finish() && {
    const auto gated = static_cast<double>(std::max<std::size_t>(choose_gated(rows_), 1));
    const double of_any = false_failure_chance / std::max(gated, static_cast<double>(rows_.size()));
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      ComparedRow& row = rows_[at];
      if (row.figure.before <= 0 || row.figure.after <= 0) continue;
      measures_[at](row, row.figure.gate == Gate::ungated ? of_any : false_failure_chance / gated);
    }
    return std::move(rows_);
  }

 private:
  using Measure = std::function<void(ComparedRow&, double chance)>;

  void add(const CourseKey& key, const Row& before, const Row& after) {
    const Subject subject = key.first;
    const bool needs_both = subject < Subject::kernel;
    if (needs_both && (before.count() == 0 || after.count() == 0)) return;
    const bool is_collective = subject == Subject::kernel && is_collective_kernel(key.second.name);
    const RowShift& shift = shifts_.emplace_back(scale_, subject, is_collective, before, after);
    const auto figure = [&](double first, double last) {
      return ComparedFigure{first / scale_.units_before, last / shift.units_after()};
    };
    ComparedRow row{subject, key.second, figure(before.time_ns(), after.time_ns())};
    const auto joules = [](const Row& of) -> std::optional<double> {
      if (of.count() == 0) return 0;
      if (!of.course.joules || of.metered_share < 0.5) return std::nullopt;
      return *of.course.joules / of.metered_share;
    };
    if (joules(before) && joules(after)) row.joules = figure(*joules(before), *joules(after));
    if (row.joules && row.figure.before * row.figure.after == 0 &&
        before.count() * after.count() > 0) {
      row.joules.reset();
    }
    const ComparedFigure launches = figure(before.count(), after.count());
    row.launches_before = launches.before;
    row.launches_after = launches.after;
    if (launches.before > 0 && !shift.has_same_launches()) {
      row.launches_change = launches.after / launches.before - 1;
    }
    row.is_collective = is_collective;
    row.is_estimate = before.estimate || after.estimate;
    rows_.push_back(std::move(row));
    measures_.emplace_back([this, &shift](ComparedRow& it, double chance) {
      const Measured time = it.subject == Subject::all_kernels
                                ? time_of_all_kernels(it, shift, chance)
                                : shift.time(evidence_for(it), chance);
      it.figure.change = change_of(time);
      if (it.joules && it.joules->before > 0 && it.joules->after > 0) {
        it.joules->change = change_of(shift.joules(time, chance));
      }
    });
  }

  static bool is_common_kernel(const ComparedRow& row) {
    return (row.subject == Subject::kernel || row.subject == Subject::recorded_kernel) &&
           !row.is_new() && !row.has_vanished();
  }

  static bool is_compute_kernel(const ComparedRow& row) {
    return row.subject == Subject::kernel && !row.is_collective;
  }

  // Each kernel has come to the basis in its own way.
  void sum_all_kernels() {
    const auto all = std::ranges::find(rows_, Subject::all_kernels, &ComparedRow::subject);
    if (all == rows_.end()) return;
    all->figure.after = 0;
    for (const ComparedRow& row : rows_) {
      if (is_compute_kernel(row)) all->figure.after += row.figure.after;
    }
  }

  // The kernels' changes, weighed by their times.
  [[nodiscard]] Measured time_of_all_kernels(const ComparedRow& all, const RowShift& shift,
                                             double chance) const {
    double after_ns = 0;
    // Launches that pair up share their stretches' drift, unless steps show how much of it.
    double together_ns = 0;
    double apart_ns = 0;
    const bool shows_drift = shift.is_by_step();
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      const ComparedRow& row = rows_[at];
      if (!is_compute_kernel(row)) continue;
      if (row.figure.before <= 0 || row.figure.after <= 0) {
        after_ns += row.figure.after;
        continue;
      }
      const Measured own = shifts_[at].time(evidence_for(row), chance);
      const double own_ns = row.figure.before * std::exp(own.ratio);
      const double doubt_ns = -own_ns * std::expm1(-own.margin);
      after_ns += own_ns;
      if (!shows_drift && shifts_[at].is_paired()) {
        together_ns += doubt_ns;
      } else {
        apart_ns = std::hypot(apart_ns, doubt_ns);
      }
    }
    const auto replaced =
        std::ranges::find(rows_, Subject::replaced_kernels, &ComparedRow::subject);
    if (replaced != rows_.end() && replaced->figure.after > 0) {
      const double margin = shifts_.back().time(evidence_for(*replaced), chance).margin;
      apart_ns = std::hypot(apart_ns, replaced->figure.after * std::expm1(-margin));
    }
    const double doubt = std::min(std::hypot(together_ns, apart_ns) / after_ns, 1.0);
    return {std::log(after_ns / all.figure.before),
            std::max(-std::log1p(-doubt), shift.margin_of_sum(evidence_for(all), chance))};
  }

  void gather_evidence() {
    std::vector<std::pair<double, double>> scatters;  // With their kernels' times.
    double all_ns = 0;
    double degrees = 0;
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      const ComparedRow& row = rows_[at];
      if (!is_common_kernel(row)) continue;
      ++(shifts_[at].has_same_launches() ? same_counts_ : other_counts_);
      const std::optional<Shift>& shift = shifts_[at].by_launch();
      if (row.subject != Subject::kernel || row.is_collective || !shift || shift->degrees < 1)
        continue;
      scatters.emplace_back(shift->error * std::sqrt(shift->samples), row.figure.before);
      all_ns += row.figure.before;
      degrees += shift->degrees;
    }
    if (degrees < 4) return;
    std::ranges::sort(scatters);
    double below_ns = 0;
    for (const auto& [scatter, time_ns] : scatters) {
      launch_noise_ = scatter;
      below_ns += time_ns;
      if (below_ns > all_ns / 2) break;
    }
  }

  // A program whose other kernels keep their counts exactly does not change this one's by chance.
  [[nodiscard]] Evidence evidence_for(const ComparedRow& row) const {
    const bool is_counted = is_common_kernel(row) || row.subject == Subject::all_kernels;
    return {launch_noise_, same_counts_ + (is_counted ? 1 : 0) >= other_counts_, machine_noise_};
  }

  // A change to a program seldom moves most of its kernels a little. Clocks and heat do.
  [[nodiscard]] double machine_noise() const {
    if (scale_.before.count + scale_.after.count >= runs_that_show_noise) return 0;
    double all_ns = 0;
    for (const ComparedRow& row : rows_) {
      if (is_common_kernel(row) && !row.is_collective) all_ns += row.figure.before;
    }
    std::vector<double> shifts;
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      const ComparedRow& row = rows_[at];
      if (!is_common_kernel(row) || row.is_collective || row.launches_change != 0) continue;
      if (std::min(row.figure.before, row.figure.after) <= all_ns / 200) continue;
      shifts.push_back(shifts_[at].time(evidence_for(row), false_failure_chance).ratio);
    }
    if (shifts.size() < 3) return 0;
    const auto median = [&] {
      std::ranges::sort(shifts);
      return shifts[(shifts.size() - 1) / 2];
    };
    const double common = median();
    for (double& shift : shifts) shift = std::abs(shift - common);
    // Three standard deviations, where there are enough kernels to tell.
    const double apart = shifts.size() >= 5 ? 4.5 * median() : 0;
    return std::min(1.5 * std::abs(common) + apart, most_machine_noise);
  }

  // New kernels stand against those that vanished or, if little did, against all that there were.
  void add_new_kernels() {
    double new_ns = 0;
    double vanished_ns = 0;
    double all_ns = 0;
    bool is_estimate = false;
    for (const ComparedRow& row : rows_) {
      if (row.subject != Subject::kernel) continue;
      all_ns += row.figure.before;
      const CourseKey key{row.subject, row.key};
      if (row.is_new()) {
        new_ns += row.figure.after;
        new_.merge(row_of(scale_.after, key));
        is_estimate = is_estimate || row.is_estimate;
      } else if (row.has_vanished()) {
        vanished_ns += row.figure.before;
        vanished_.merge(row_of(scale_.before, key));
      }
    }
    if (new_ns == 0 || all_ns == 0) return;
    if (vanished_ns >= replaced_share * all_ns) {
      return add({Subject::replaced_kernels, {}}, vanished_, new_);
    }
    rows_.push_back({.subject = Subject::added_kernels,
                     .figure = {all_ns, all_ns + new_ns - vanished_ns},
                     .is_estimate = is_estimate});
    const bool before_saw_all = !scale_.before.has_lost_launches;
    measures_.emplace_back([before_saw_all](ComparedRow& row, double /*chance*/) {
      const double ratio = std::log(row.figure.after / row.figure.before);
      row.figure.change = change_of({ratio, before_saw_all ? gpu_allowance : HUGE_VAL});
    });
  }

  void add_energy() {
    struct Metered {
      EnergyTotals energy;
      double time_ns = 0;
      std::vector<double> watts_by_run;
      double allowance = joules_allowance;
    };
    const auto metered = [](const Runs& runs) {
      Metered all{total_energy(runs.summary.sensed).value_or(EnergyTotals{}), 0, {}};
      std::vector<std::pair<double, double>> by_run(runs.count);
      for (const SensedDevice& device : runs.summary.sensed) {
        if (!device.is_used || !device.meter) continue;
        auto& [joules, time_ns] = by_run[runs.run_of_source[device.source]];
        joules += device.meter->energy.total_j;
        time_ns += static_cast<double>(device.meter->metered_ns);
        all.time_ns += static_cast<double>(device.meter->metered_ns);
        if (device.kind != TrackKind::gpu_sensors) all.allowance = processor_joules_allowance;
      }
      for (const auto& [joules, time_ns] : by_run) {
        if (joules > 0 && time_ns > 0) all.watts_by_run.push_back(joules / time_ns);
      }
      return all;
    };
    const Metered before = metered(scale_.before);
    const Metered after = metered(scale_.after);
    if (before.watts_by_run.empty() || after.watts_by_run.empty()) return;
    rows_.push_back({.subject = Subject::energy,
                     .figure = {before.energy.total_j / scale_.units_before,
                                after.energy.total_j / scale_.units_after}});
    // The meter also ran while the program started and waited, and one pair of runs cannot say how
    // much that varies. So only a rise in power is sure, and a longer run shows in the other rows.
    const double longer = std::abs(std::log(after.time_ns / before.time_ns / scale_.growth()));
    // A run of another length also has another mix of start-up and work, and so of power.
    const double doubt = (scale_.length == 1 ? 1 : 2) * longer;
    measures_.emplace_back([=](ComparedRow& row, double chance) {
      const double margin = with_run_noise(0, std::max(before.allowance, after.allowance),
                                           before.watts_by_run, after.watts_by_run, chance);
      row.figure.change =
          change_of({std::log(row.figure.after / row.figure.before), margin + doubt});
    });
  }

  void add_memory() {
    const auto peaks = [](const Runs& runs) {
      std::vector<double> by_run(runs.count);
      for (const DeviceSummary& device : runs.summary.devices) {
        if (!device.memory) continue;
        if (device.memory->peak_is_lower_bound) return std::vector<double>{};
        double& peak = by_run[runs.run_of_source[device.source]];
        peak = std::max(peak, static_cast<double>(device.memory->peak_bytes));
      }
      std::erase(by_run, 0.0);
      return by_run;
    };
    const std::vector<double> before = peaks(scale_.before);
    const std::vector<double> after = peaks(scale_.after);
    if (before.empty() || after.empty()) return;
    rows_.push_back({.subject = Subject::memory,
                     .figure = {std::ranges::max(before), std::ranges::max(after)}});
    measures_.emplace_back([=](ComparedRow& row, double chance) {
      row.figure.change = change_of({std::log(row.figure.after / row.figure.before),
                                     with_run_noise(0, gpu_allowance, before, after, chance)});
    });
  }

  static constexpr double replaced_share = 0.03;
  static constexpr double most_machine_noise = 0.065;
  static constexpr std::size_t runs_that_show_noise = 6;

  const Scale& scale_;
  std::vector<ComparedRow> rows_;
  std::vector<Measure> measures_;  // One for each row.
  std::deque<RowShift> shifts_;    // One for each of the rows that came from tables.
  Row new_;
  Row vanished_;
  std::optional<double> launch_noise_;
  double machine_noise_ = 0;
  std::size_t same_counts_ = 0;
  std::size_t other_counts_ = 0;
};

}  // namespace

Comparison compare(const Summary& before, const Summary& after, const Options& options) {
  const Runs first(before);
  const Runs last(after);
  Comparison result{.grouped_by = before.grouped_by, .limit_percent = options.limit_percent};
  result.sides = {{{"", first.count, first.ranks, first.steps_of_a_rank()},
                   {"", last.count, last.ranks, last.steps_of_a_rank()}}};
  // The row of a group is of only some ranks.
  result.is_per_rank = first.ranks == last.ranks
                           ? first.ranks > 1 && before.grouped_by.empty()
                           : std::ranges::count(before.grouped_by, "rank") == 0;
  const Scale scale = scale_of(first, last, result.is_per_rank, options);
  result.basis = scale.basis;
  result.length_ratio = scale.length;
  result.rows = Comparer(scale).finish();
  result.notes = caveats(first, last);
  result.why_incomparable = why_incomparable(result.rows);
  if (options.limit_percent) {
    apply_limit(result.rows, *options.limit_percent);
    // What is missing may be what got slower.
    if (std::string why = why_incomplete(first, last); !why.empty()) {
      result.why_incomparable = std::move(why);
    }
  }
  const auto step = std::ranges::find(result.rows, Subject::step, &ComparedRow::subject);
  if (step != result.rows.end() && !result.is_per_rank) {
    divide(*step, static_cast<double>(first.ranks));
  }
  std::ranges::stable_sort(result.rows, {}, [](const ComparedRow& row) {
    return std::tuple(row.subject, -std::abs(row.figure.after - row.figure.before),
                      -row.figure.after);
  });
  return result;
}

}  // namespace wattline::diff
