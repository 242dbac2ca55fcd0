#pragma once

#include <deque>
#include <map>

#include "model/records.h"

namespace wattline::analysis {

// Finds the collective that a kernel was launched for: the newest that its thread had entered.
// Calls and kernels come late, so it remembers a bounded number of both.
class LaunchLabels {
 public:
  struct Label {
    NameId group;
    std::uint32_t sequence;
    NameId operation;

    bool operator==(const Label&) const = default;
  };

  LaunchLabels(const Tracks& tracks, const Names& names) : tracks_(tracks), names_(names) {}

  void enter(const CollectiveEvent& event);
  // One that ends on the host has no kernel. One that a framework enqueues has the kernel of
  // NCCL's last call inside it.
  void end(const CollectiveEvent& event);
  void add(const Call& call);
  // Each label goes to one kernel. So a graph, whose launch is not a collective's, gets none.
  std::optional<Label> take(TrackId process, Correlation correlation);

 private:
  struct Entered {
    Nanos time;
    Label label;
    std::uint8_t launches = 0;
    bool is_taken = false;
  };
  struct Thread {
    std::deque<Entered> entered;
    std::uint64_t forgotten = 0;
    std::optional<Label> outer;  // The newest that is not NCCL's own, until it ends.
  };
  struct Place {
    Thread* thread;
    std::uint64_t number;
  };

  const Tracks& tracks_;
  const Names& names_;
  std::map<TrackId, Thread> threads_;
  std::size_t held_ = 0;
  FlatMap<Place> recent_;  // When it fills it becomes `older_`.
  FlatMap<Place> older_;
};

}  // namespace wattline::analysis
