// How much one row changed, and how much of that noise could explain.
#pragma once

#include "analysis/diff/noise.h"
#include "analysis/diff/runs.h"
#include "model/comparison.h"

namespace wattline::diff {

// How the two sides are brought to one basis.
struct Scale {
  const Runs& before;
  const Runs& after;
  Basis basis = Basis::run;
  double length = 1;  // Of a run after, in runs before.
  // What the totals are divided by: runs, steps, and ranks if they differ.
  double units_before = 1;
  double units_after = 1;

  // By how much the launches of a row grow if it does the same work in each unit.
  [[nodiscard]] double growth() const { return units_after / units_before; }
};

// Noise that the launches of other rows have shown.
struct Evidence {
  std::optional<double> launch;  // The error of a single launch of a kernel.
  bool counts_are_exact = true;
  double machine = 0;  // What the machine alone may have moved any time by.
};

struct Measured {
  double ratio = 0;  // A logarithm, as is its margin.
  double margin = 0;

  [[nodiscard]] bool is_sharper_than(const Measured& other) const {
    return margin < 0.7 * other.margin;
  }
};

class RowShift {
 public:
  RowShift(const Scale& scale, Subject subject, bool is_collective, const Row& before,
           const Row& after);

  // What divides the row's total after. Work that need not grow with the run's length, such as its
  // set-up, is taken to have grown as far as its launches have.
  [[nodiscard]] double units_after() const { return scale_.units_before * growth_; }
  [[nodiscard]] bool has_same_launches() const { return has_same_launches_; }
  // Of the time of one launch.
  [[nodiscard]] const std::optional<Shift>& by_launch() const { return by_launch_; }

  // Noise alone passes the margin in one direction with this chance. Both times must be above zero.
  [[nodiscard]] Measured time(const Evidence& evidence, double chance) const;
  // The least margin of a sum of kernels, whose launches tell nothing when they are mixed.
  [[nodiscard]] double margin_of_sum(const Evidence& evidence, double chance) const;
  [[nodiscard]] bool is_by_step() const;
  [[nodiscard]] bool is_paired() const { return launches_.size() > 1; }
  // Both rows must have joules above zero.
  [[nodiscard]] Measured joules(const Measured& time, double chance) const;

 private:
  [[nodiscard]] double fair_growth() const;
  [[nodiscard]] bool is_mixed() const {
    return before_.parts.size() > 1 || after_.parts.size() > 1;
  }
  [[nodiscard]] double margin_of_parts(const Evidence& evidence, double chance) const;
  [[nodiscard]] double most_margin(double ratio) const;
  [[nodiscard]] bool is_on_host() const {
    return subject_ == Subject::span || subject_ == Subject::step;
  }
  [[nodiscard]] double count_margin(const Evidence& evidence, double chance) const;
  [[nodiscard]] double of_totals() const;
  [[nodiscard]] double margin_of(const Shift& shift, std::optional<double> launch_noise,
                                 double chance) const;
  [[nodiscard]] Measured better_of(const Shift& sums, const std::optional<Shift>& trimmed,
                                   std::optional<double> launch_noise, double chance) const;
  [[nodiscard]] std::optional<Measured> time_by_step(double chance) const;
  [[nodiscard]] Measured time_of_a_launch(const Evidence& evidence, double more_launches,
                                          double chance) const;
  [[nodiscard]] bool is_traced() const {
    return subject_ == Subject::kernel || subject_ == Subject::all_kernels ||
           subject_ == Subject::replaced_kernels;
  }
  [[nodiscard]] double across_runs(double margin, double allowance, double InRun::* amount,
                                   double chance) const;

  const Scale& scale_;
  Subject subject_;
  bool is_collective_;
  const Row& before_;
  const Row& after_;
  double growth_;
  bool has_same_launches_;
  std::vector<Pair> launches_;
  std::optional<Shift> by_launch_;
};

// What a figure may move between two runs of one program, which one pair of runs cannot show.
inline constexpr double gpu_allowance = 0.02;
inline constexpr double host_allowance = 0.04;
inline constexpr double host_allowance_ns = 3'000;  // In each run of a span.
inline constexpr double joules_allowance = 0.05;
inline constexpr double processor_joules_allowance = 0.1;  // Its meter counts other programs too.

// Adds the variation between runs to a margin. The values are of each run, and may be none.
double with_run_noise(double margin, double allowance, const std::vector<double>& before,
                      const std::vector<double>& after, double chance);

}  // namespace wattline::diff
