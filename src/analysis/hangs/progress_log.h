#pragma once

#include <memory>

#include "model/rank_progress.h"
#include "model/summary.h"

namespace wattline::hangs {

// Keeps the little of one source's records that tells where each of its ranks had got to.
class ProgressLog {
 public:
  explicit ProgressLog(const Catalog& catalog);
  ~ProgressLog();

  void add(const SpanBegin& span);
  void add(const SpanEnd& end);
  void add(const Mark& mark);
  void add(const Call& call);
  void add(const Work& work);
  void add(const CollectiveRecord& record);

  // Null if it has no rank.
  [[nodiscard]] std::shared_ptr<const RankProgresses> finish(const SourceSummary& source);

 private:
  struct Process;
  struct Interval {
    NameId name = no_name;
    Nanos start = 0;
    Nanos end = 0;
    bool is_unfinished = false;
  };

  // A record from after a process's ending is of the next that has its track.
  Process& of(TrackId track, Nanos time);
  void add_event(const CollectiveEvent& event);
  void add_members(const GroupMembers& members);
  bool is_collective(NameId kernel);
  [[nodiscard]] std::optional<RankProgress> describe(TrackId track, const Process& process,
                                                     const SourceSummary& source) const;

  const Catalog& catalog_;
  std::vector<std::unique_ptr<Process>> processes_;   // By track.
  std::vector<std::vector<Interval>> open_;           // By track.
  std::vector<std::optional<bool>> are_collectives_;  // By name.
};

}  // namespace wattline::hangs
