#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "collector/collective_feed.h"
#include "collector/side_lanes.h"

namespace wattline::collector {

// Turns the records of one process's thread rings into spans, marks, events and collectives.
class ThreadFeed {
 public:
  // It passes over what happened before `since`, and the ends of ranges that began then.
  ThreadFeed(Outputs& outputs, ProcessTracks& tracks, Nanos since)
      : outputs_(outputs), tracks_(tracks), since_(since) {}

  void add(std::size_t ring, std::span<const channel::ThreadRecord> records);
  // Ranges began before the first record that it will get.
  void start_midway() { since_ = std::max<Nanos>(since_, 1); }
  // Ends whatever is still open, as unfinished.
  void abandon_open(Nanos time);
  CollectiveFeed& collectives() { return collectives_; }

 private:
  struct Ring {
    std::optional<channel::ThreadRecord> owner;  // Until that thread needs its track.
    std::uint32_t owner_id = 0;
    TrackId thread = no_track;
    SideLanes::Place next_place;
    channel::ThreadRecord in_group{};
    std::string payload;

    // None for a thread that has begun nothing.
    [[nodiscard]] TrackId thread_so_far() const { return owner ? no_track : thread; }
  };

  void add(Ring& ring, const channel::ThreadRecord& record);
  TrackId thread_of(Ring& ring);
  Lane* stack_of(TrackId thread, channel::Domain domain);
  void add_nested(TrackId thread, const channel::ThreadRecord& record);
  void add_mark(const Mark& mark);
  void add_event(Ring& ring, const channel::ThreadRecord& record);

  Outputs& outputs_;
  ProcessTracks& tracks_;
  Nanos since_;
  std::vector<Ring> rings_;
  FlatMap<std::size_t> stack_indexes_;
  std::vector<Lane> stacks_;  // A thread's ranges in one domain.
  SideLanes side_lanes_{outputs_, tracks_};
  CollectiveFeed collectives_{outputs_, tracks_};
};

}  // namespace wattline::collector
