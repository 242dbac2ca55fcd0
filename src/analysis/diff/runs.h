// One side of a comparison: its sources sorted into repeated runs, and its tables in one form.
#pragma once

#include "model/run_profile.h"

namespace wattline::diff {

// A row's amounts in one run.
struct InRun {
  double count = 0;
  double time_ns = 0;
  double usual_ns = 0;  // Had each launch of a kernel taken the median time.
  double joules = 0;

  void merge(const InRun& other);
};

struct Row {
  Course course;  // Of all runs together. Only `whole` and `joules` are always there.
  std::vector<InRun> by_run;
  Histogram times;                // Of a kernel.
  std::vector<const Row*> parts;  // The kernels that it is the sum of, if it stands for others.
  double margin_j = 0;
  double metered_share = 1;   // Of its time, how much `joules` covers.
  bool by_host_time = false;  // Its joules are all that was drawn meanwhile, by any program.
  std::optional<Estimate> estimate;

  [[nodiscard]] double count() const { return static_cast<double>(course.whole.count); }
  [[nodiscard]] double time_ns() const { return static_cast<double>(course.whole.total_ns); }
  // Whether its batches hold all of its launches.
  [[nodiscard]] bool is_whole() const;
  void merge(const Row& other);
};

struct RunSources {
  std::optional<DimensionValue> job;
  std::uint32_t world_size = 0;  // 0 if unknown.
  std::set<DimensionValue> ranks{};
  std::vector<const SourceSummary*> sources{};

  [[nodiscard]] bool is_of_job(const RunProfile& source) const;
};

// Sources are of one run until a rank repeats or the job changes. One without a rank is a run.
std::vector<RunSources> sort_into_runs(const Summary& summary);

struct Runs {
  explicit Runs(const Summary& all);

  const Summary& summary;
  std::size_t count = 0;
  std::size_t ranks = 1;  // In the largest run.
  double rank_runs = 0;   // The ranks of all runs.
  std::set<DimensionValue> all_ranks;
  std::vector<std::size_t> run_of_source;
  std::map<CourseKey, Row> rows;
  bool has_lost_launches = false;

  [[nodiscard]] const Row& steps() const { return rows.at({Subject::step, {}}); }
  [[nodiscard]] double steps_of_a_rank() const { return steps().count() / rank_runs; }
};

}  // namespace wattline::diff
