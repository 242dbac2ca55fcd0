#pragma once

#include <array>
#include <memory>
#include <set>

#include "analysis/host_activity.h"
#include "analysis/last_readings.h"
#include "analysis/range_history.h"
#include "model/process_ending.h"

namespace wattline::analysis {

// Keeps the little that tells what each process did last, and gives it for those that ended badly.
class Endings {
 public:
  Endings(const Catalog& catalog, const RangeTree& tree, const RangeHistory& history,
          const SeriesTable<SpanTotals>& spans)
      : catalog_(catalog), tree_(tree), history_(history), spans_(spans) {}

  void add(const Activity& span, const SpanEnd& end) {
    latest_ = std::max(latest_, end.time);
    if (end.unfinished) add_unfinished(span);
  }
  // False for any mark but those of a process's state or ending.
  bool add(const Mark& mark);
  void add(TrackId process, const Call& call);
  void add(const Work& work);
  void add(const MemoryChange& change);
  void add(const Sample& sample) { readings_.add(sample); }
  void add(const HealthChange& change);
  void add(const Coverage& coverage);

  // The likeliest cause of the run's end comes first.
  [[nodiscard]] std::vector<LastMoments> last_moments(const SourceSummary& source) const;

 private:
  struct Kernel {
    Nanos start = 0;  // 0 for none.
    Nanos end = 0;
    TrackId stream = no_track;
    NameId name = no_name;
  };
  struct Failure {
    Nanos time;
    NameId call;
    NameId error;
    PathId ranges = empty_path;
  };
  struct Level {
    std::int64_t bytes = 0;
    Nanos until = end_of_time;  // When the collector stopped following it.
  };
  struct Process {
    // A ring that is in the order of their starts, from `oldest`.
    std::array<Kernel, 8> kernels{};
    std::size_t oldest = 0;
    Nanos work_until = 0;
    Nanos last_launch = 0;
    Nanos last_allocation = 0;
    Nanos untraced_until = 0;  // The end of the last stretch that sampling left out.
    std::optional<Failure> failure;
    std::map<TrackId, Level> memory;
    std::vector<Activity> unfinished;  // Those that were given up together, and last.
    std::uint64_t unfinished_left_out = 0;
    Nanos unfinished_at = 0;
    Nanos ended_at = end_of_time;
  };
  struct Ended {
    TrackId track;
    std::shared_ptr<const Process> process;  // Some of its records come after its ending.
    Nanos time;
    std::optional<ProcessEnding> how;  // Empty where the recording was cut.
    LastReadings::Devices devices;
  };

  // A record from after a process's ending is of the next that has its track.
  Process& of(TrackId process, Nanos time);
  void add_unfinished(const Activity& span);

  // In last_words.cpp.
  [[nodiscard]] LastMoments describe(const Ended& ended, const Source& source) const;
  void describe_spans(const Process& process, Nanos began, LastMoments& last) const;
  static std::optional<Nanos> missing_time(const Ended& ended, Nanos began);
  void describe_devices(const Ended& ended, LastMoments& last) const;

  const Catalog& catalog_;
  const RangeTree& tree_;
  const RangeHistory& history_;
  const SeriesTable<SpanTotals>& spans_;
  std::vector<std::shared_ptr<Process>> processes_;  // By track.
  LastReadings readings_{catalog_.tracks};
  std::vector<Ended> ended_;
  Nanos latest_ = 0;
};

}  // namespace wattline::analysis
