#pragma once

#include <vector>

#include "analysis/range_tree.h"

namespace wattline::analysis {

// Remembers which ranges were open on each thread at each recent moment, because a launch's
// record arrives long after the ranges around it. Memory is bounded over all threads together.
class RangeHistory {
 public:
  RangeHistory(const Tracks& tracks, RangeTree& tree) : tracks_(tracks), tree_(tree) {}

  // A range on a track that belongs to no thread changes nothing.
  void enter(TrackId track, SeriesId range, Nanos time, Losses& losses);
  void leave(TrackId track, SeriesId range, Nanos time, Losses& losses);
  // From now on the task on that lane runs or, if not, none of its thread's does.
  void switch_task(TrackId lane, bool runs, Nanos time, Losses& losses);

  // Empty if that moment has been forgotten.
  [[nodiscard]] std::optional<PathId> at(TrackId thread, Nanos time) const;

 private:
  struct Change {
    Nanos time;
    PathId path;
  };
  struct Thread {
    std::vector<Change> changes;
    bool has_forgotten = false;
  };
  struct RunningTask {
    TrackId lane = no_track;
    Nanos since = 0;
  };

  template <typename Edit>
  void apply(TrackId thread, Nanos time, Edit edit);
  Nanos run_task(TrackId thread, TrackId lane, Nanos time, Losses& losses);
  void forget_oldest();

  const Tracks& tracks_;
  RangeTree& tree_;
  std::vector<Thread> threads_;
  FlatMap<RunningTask> running_;              // By thread.
  std::vector<std::vector<SeriesId>> tasks_;  // The open ranges of each lane, by track.
  std::size_t changes_ = 0;
};

}  // namespace wattline::analysis
