// Tracks are the rows of a timeline. They form a tree:
//
//   process ─┬─ thread ─┬─ ranges (one per NVTX domain, and for ranges that do not nest)
//            │          ├─ task
//            │          └─ calls
//            ├─ device ─┬─ stream
//            │          └─ memory
//            ├─ ranges (the program's own tracks, which nest and may hold devices)
//            ├─ instrument
//            └─ engine ── account
//
// Sensors belong to no process, and have trees of their own:
//
//   sensors of a GPU, a processor or another part ─┬─ sensor
//                                                  └─ sensors of a MIG instance ── sensor
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "model/dimension.h"
#include "model/flat_map.h"

namespace wattline {

using TrackId = std::uint32_t;
inline constexpr TrackId no_track = 0;

// Recordings store these numbers.
enum class TrackKind : std::uint8_t {
  ranges = 0,
  process = 1,
  thread = 2,
  calls = 3,
  device = 4,
  stream = 5,
  memory_in_use = 6,
  memory_reserved = 7,  // Held by a framework's allocator, used or not.
  memory_growth = 8,    // In use, less an unknown amount that was in use at the start.
  gpu_sensors = 9,
  cpu_sensors = 10,  // Of one package, if it has a meter: their energies add up.
  other_sensors = 11,
  sensor = 12,  // Its number is a `SensorType`, and its identity a key of `sensor_use_keys`.
  // The ranges of one coroutine at a time. Of a thread's tasks, only the one that last began or
  // ended a range, or resumed, is taken to be running.
  task = 13,
  instrument = 14,  // Its number is an `InstrumentKind`, and its identity the unit.
  // Named for its model. Its identity is the UUIDs of its GPUs with commas between, if it gave any.
  // It has no dimensions, since a request may differ from its engine in any.
  engine = 15,
  // With the number 1, it stands for all past a limit, and has "(other)" for a dimension it lacks.
  account = 16,
};

constexpr bool holds_sensors(TrackKind kind) {
  return kind >= TrackKind::gpu_sensors && kind <= TrackKind::other_sensors;
}

constexpr bool is_memory(TrackKind kind) {
  return kind >= TrackKind::memory_in_use && kind <= TrackKind::memory_growth;
}

struct Track {
  TrackKind kind = TrackKind::ranges;
  TrackId parent = no_track;
  std::string name;
  std::int64_t number = 0;           // The pid, tid, device index or stream id.
  std::string identity;              // A process's host, a device's UUID or id; empty if unknown.
  std::uint64_t capacity_bytes = 0;  // A device's memory; 0 if unknown.
  Dimensions dimensions;             // As declared here, without those inherited.
};

// Keeps the names of a source's tracks within their limits.
class TrackNames {
 public:
  void fit(Track& track, Losses& losses);

 private:
  std::size_t long_bytes_ = 0;
};

// All tracks of one source. A parent is added before its children, and only a name ever changes.
class Tracks {
 public:
  Tracks();

  // Drops and counts any dimension that is invalid or contradicts an ancestor's. Past the limits
  // on tracks it counts that, and returns `no_track`. An instrument's name has the limits of any
  // kernel's, and never changes.
  TrackId add(Track track, Losses& losses);
  void rename(TrackId id, std::string_view name);

  const Track& operator[](TrackId id) const { return entries_[id].track; }
  [[nodiscard]] TrackId size() const { return static_cast<TrackId>(entries_.size()); }
  [[nodiscard]] std::uint32_t revision(TrackId id) const { return entries_[id].revision; }

  // The track itself or its nearest ancestor of that kind; `no_track` if there is none.
  [[nodiscard]] TrackId process_of(TrackId id) const { return entries_[id].process; }
  [[nodiscard]] TrackId thread_of(TrackId id) const { return entries_[id].thread; }
  [[nodiscard]] TrackId device_of(TrackId id) const { return entries_[id].device; }

  [[nodiscard]] bool is_main_thread(TrackId id) const {
    return (*this)[id].kind == TrackKind::thread && process_of(id) != no_track &&
           (*this)[id].number == (*this)[process_of(id)].number;
  }

  // A declared, inherited or derived dimension of a track.
  [[nodiscard]] std::optional<Dimension> dimension(TrackId id, std::string_view name) const;

 private:
  struct Entry {
    Track track;
    TrackId process = no_track;
    TrackId thread = no_track;
    TrackId device = no_track;
    std::uint32_t depth = 0;
    std::uint32_t revision = 1;
  };

  [[nodiscard]] std::optional<Dimension> derived(TrackId id, std::string_view name) const;

  std::deque<Entry> entries_;
  TrackNames names_;
};

// Remembers the track that `make` gives for a key, unless the limit on tracks refused it.
template <typename Make>
TrackId find_or_make(FlatMap<TrackId>& known, std::uint64_t key, Make make) {
  if (const TrackId* track = known.find(key)) return *track;
  const TrackId track = make();
  if (track != no_track) known[key] = track;
  return track;
}

// The tracks that every GPU back end and reader needs, with the `device` and `stream` dimensions
// wherever the user has not taken those names.
TrackId add_device_track(Tracks& tracks, Track device, Losses& losses);
TrackId add_stream_track(Tracks& tracks, TrackId device, std::int64_t stream, Losses& losses);
TrackId add_memory_track(Tracks& tracks, TrackId device, TrackKind kind, Losses& losses);
TrackId add_calls_track(Tracks& tracks, TrackId thread, Losses& losses);

}  // namespace wattline
