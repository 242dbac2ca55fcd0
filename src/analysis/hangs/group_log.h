#pragma once

#include <deque>

#include "analysis/hangs/pace.h"
#include "model/rank_progress.h"
#include "model/records.h"

namespace wattline::hangs {

// The newest collectives of one process in one group.
class GroupLog {
 public:
  struct Kernel {
    NameId name;
    Correlation correlation;
    std::uint32_t sequence;
    Nanos start;
    Nanos end;
  };

  void declare(const GroupMembers& members);
  // These have a sequence.
  void enter(const CollectiveEvent& event);
  void leave(const CollectiveEvent& event);
  // Of any thread of the process, and at any time after the events around it.
  void add_launch(TrackId thread, const Call& launch);
  void add_kernel(const Kernel& kernel);

  [[nodiscard]] bool has_events() const { return pace_.meetings() > 0; }
  [[nodiscard]] Nanos last_used() const { return entries_.empty() ? 0 : entries_.back().entered; }
  // `unplaced` are the kernels of the process whose group is unknown.
  [[nodiscard]] GroupProgress progress(const Names& names, const GroupLog* unplaced,
                                       std::size_t most_parts) const;
  [[nodiscard]] std::vector<NamedInterval> kernels(const Names& names) const;

 private:
  struct Entry {
    TrackId thread;
    NameId operation;
    std::uint32_t sequence;
    Nanos entered;
    CollectivePhase phase = CollectivePhase::entered;
    Nanos left = 0;
    Correlation first_launch = 0;
    Correlation last_launch = 0;
  };

  [[nodiscard]] const Kernel* kernel_of(const Entry& entry, bool is_of_group) const;

  std::uint32_t size_ = 0;
  std::vector<std::uint32_t> ranks_;
  std::deque<Entry> entries_;  // By sequence.
  std::deque<Kernel> kernels_;
  Pace pace_;
};

}  // namespace wattline::hangs
