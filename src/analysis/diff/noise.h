// Estimates of how much larger one series of times is than another, with their uncertainty.
// Every ratio here is a natural logarithm.
#pragma once

#include <optional>
#include <vector>

#include "model/summary.h"

namespace wattline::diff {

// What Student's t exceeds with this chance, which is below a half.
double t_quantile(double chance, double degrees);

struct Shift {
  double ratio = 0;
  double error = 0;    // The standard error.
  double degrees = 0;  // Of freedom. With none, the error is unknown.
  double samples = 1;  // The launches or steps of one side that it rests on.

  // What a run as a whole may be off by, however many samples it has.
  double wander = 0;

  // Infinite if the error is unknown.
  [[nodiscard]] double margin(double chance) const;
};

// The same stretch of two runs.
struct Pair {
  double before_ns = 0;
  double after_ns = 0;
  double samples = 0;
};

// Pairs the batches that both series have, and joins them into stretches of about equal length.
// What differs from launch to launch in the same way in both runs is then no noise. `units` count
// what each batch is of: its own launches, or the steps.
struct Batches {
  const std::vector<Tally>& times;
  const std::vector<Tally>& units;
};
std::vector<Pair> paired(Batches before, Batches after);

// Of the sums. Neighbouring stretches that err the same way widen the error.
std::optional<Shift> shift_of_sums(const std::vector<Pair>& pairs);
// Without the fifth of the time that changed most in either direction. Empty for a few pairs.
std::optional<Shift> trimmed_shift(const std::vector<Pair>& pairs);

// For times whose order is unknown, which are taken to be independent.
std::optional<Shift> shift_of_means(const Histogram& before, const Histogram& after);
// Without the longest tenth of each. Empty for a few, or if that tenth has most of the time.
std::optional<Shift> trimmed_shift(const Histogram& before, const Histogram& after);
// Of the shorter half of each, for launches that are alike but for stalls, as on a busy machine.
// Empty for a few, or if neither has stalls.
std::optional<Shift> shift_without_stalls(const Histogram& before, const Histogram& after);

}  // namespace wattline::diff
