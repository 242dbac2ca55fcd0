// How a source's times went from its start to its end. It shows a comparison how noisy they are.
#pragma once

#include <bit>
#include <set>

#include "model/summary.h"

namespace wattline {

// Launches and steps are kept in batches: the first 32 alone, and then 16 batches for each
// doubling. A batch holds the same launches in every run, however long, so that runs pair up.
constexpr std::size_t batch_of(std::uint64_t ordinal) {
  const auto shift = static_cast<std::size_t>(std::bit_width(ordinal >> 5));
  return 16 * shift + (ordinal >> shift);
}

// One row over time, summed over the processes that have it. A range's runs count as launches.
struct Course {
  Tally whole;  // As the summary has it, which may know more than the timeline.
  std::optional<double> joules;
  Nanos median_ns = 0;           // Of a kernel in one source. A merge leaves it as it is.
  std::vector<Tally> by_launch;  // Without those that are `early`.
  std::vector<Tally> by_step;
  Tally outside_steps;      // Launched before the first step or after the last.
  std::uint64_t early = 0;  // Launched before the trace began.

  void merge(const Course& other);
};

// What a row of a comparison is of. The first six are of the whole run.
enum class Subject : std::uint8_t {
  step,
  all_kernels,       // That were traced, but for collectives.
  added_kernels,     // All kernels, without and with those that are new.
  replaced_kernels,  // Those that vanished, and those that are new.
  energy,
  memory,
  kernel,
  recorded_kernel,
  copy,
  span,
};

using CourseKey = std::pair<Subject, RowKey>;

struct RunProfile {
  static constexpr std::size_t most_courses = 64;  // Of each subject: those with the most time.

  std::set<DimensionValue> ranks;
  std::optional<DimensionValue> job;
  std::uint32_t world_size = 0;  // 0 if unknown.
  // `step` and `all_kernels` have an empty key, and the ranges that are steps no course of their
  // own.
  std::map<CourseKey, Course> courses;
};

}  // namespace wattline
