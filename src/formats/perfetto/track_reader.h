#pragma once

#include <deque>

#include "formats/perfetto/sequence.h"

namespace wattline::perfetto {

// Builds a source's tracks from descriptors, by Perfetto's rules for dimensions. A descriptor may
// come before its parent's, so a track joins the catalog when it is first used.
class TrackReader {
 public:
  TrackReader(Tracks& tracks, Losses& losses) : tracks_(tracks), losses_(losses) {}

  void read_descriptor(pbf_reader message, Sequence& sequence);

  // One uuid's track. `index` is dense, and differs between the lanes of one track.
  struct Lane {
    TrackId track;
    std::size_t index;
  };
  // A uuid that was never described gets a plain track, as in Perfetto. A descriptor that comes
  // after that can only name it, and is counted as late. Empty past the limits.
  std::optional<Lane> find(std::uint64_t uuid);

  // An engine's or an account's track. Empty if no descriptor has that key, and `no_track`, which
  // is counted, past the limits.
  std::optional<TrackId> find_by_key(std::uint64_t key);

  // Adds the tracks that no event used, so that their errors count too.
  void finish();

 private:
  struct Described {
    Track track;
    std::uint64_t parent_uuid = 0;
    std::uint64_t first_lane_uuid = 0;
    std::optional<TrackId> id;
    bool is_placeholder = false;  // An event or a child has named it, and no descriptor yet.
  };

  std::optional<std::size_t> find_or_reserve(std::uint64_t uuid);
  std::optional<std::size_t> add(std::uint64_t uuid, Described described);
  TrackId resolve(Described& described, std::size_t depth = 0);
  void check_place(Track& track);

  Tracks& tracks_;
  Losses& losses_;
  TrackNames names_;
  std::deque<Described> described_;
  FlatMap<std::size_t> by_uuid_;
  FlatMap<std::uint64_t> uuids_by_key_;
  FlatMap<bool> sensor_uses_;  // By device and use.
};

}  // namespace wattline::perfetto
