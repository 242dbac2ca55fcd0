#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "collector/lane.h"
#include "collector/process_tracks.h"

namespace wattline::collector {

// Puts one process's start/end ranges on lanes: beside their thread, or on a track of the
// program's. A lane holds one range at a time, or those of one task.
class SideLanes {
 public:
  struct Place {
    TrackId thread = no_track;
    std::uint32_t own_track = 0;
    std::uint32_t task = 0;

    auto operator<=>(const Place&) const = default;
  };

  SideLanes(Outputs& outputs, ProcessTracks& tracks) : outputs_(outputs), tracks_(tracks) {}

  void start(Place place, std::uint32_t id, RangeName name, Nanos time);
  void end(TrackId on_thread, std::uint32_t id, Nanos time);
  // The task of that range runs from now on. If the range is not open, none does.
  void resume(TrackId thread, std::uint32_t id, Nanos time);
  void abandon_open(Nanos time);

 private:
  struct Pool {
    Track like;
    std::vector<std::size_t> spare;
    std::optional<std::size_t> running;  // The lane that a reader takes to be, if they are tasks'.
  };
  struct SideLane {
    Lane lane;
    Pool* pool;
    Place place;
  };

  std::optional<std::size_t> lane_for(Place place, Nanos time);
  void run(Pool& tasks, std::optional<std::size_t> lane, Nanos time);

  Outputs& outputs_;
  ProcessTracks& tracks_;
  std::deque<SideLane> lanes_;
  std::map<Place, Pool> pools_;
  std::map<Place, std::size_t> lane_by_task_;
  std::unordered_map<std::uint32_t, std::size_t> lane_by_range_;
  std::unordered_map<std::uint32_t, Nanos> early_ends_;  // Drained before their start's ring.
};

}  // namespace wattline::collector
