#pragma once

#include <map>
#include <vector>

#include "collector/process_tracks.h"

namespace wattline::collector {

// Passes on the events of one process's collectives, each end after its `entered`. Another thread
// may have written the end, and rings are drained one by one, so an end can come first.
class CollectiveFeed {
 public:
  CollectiveFeed(Outputs& outputs, ProcessTracks& tracks) : outputs_(outputs), tracks_(tracks) {}

  void add(TrackId thread, const channel::ThreadRecord& in_group,
           const channel::ThreadRecord& record);
  // Call it after a drain. An end that has waited since the call before has no `entered`: that was
  // dropped, or came before the recording.
  void release_overdue();
  void release_all();
  [[nodiscard]] bool has_any() const { return has_any_; }

 private:
  using Key = std::tuple<NameId, NameId, std::uint32_t>;

  static Key key_of(const CollectiveEvent& event) {
    return {event.group, event.operation, event.sequence};
  }
  void release(std::multimap<Key, CollectiveEvent>& ends);

  Outputs& outputs_;
  ProcessTracks& tracks_;
  std::map<Key, std::uint32_t> open_;
  std::multimap<Key, CollectiveEvent> early_ends_;
  std::multimap<Key, CollectiveEvent> older_ends_;
  bool has_any_ = false;
};

}  // namespace wattline::collector
