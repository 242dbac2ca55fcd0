#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "model/tracks.h"

namespace wattline::perfetto {

// Whether it is the track of a program's counter or gauge.
bool is_drawn_as_counter(const Track& track);

// Writes the descriptors of a file's tracks. A track has one descriptor for each of its lanes.
class Descriptors {
 public:
  void begin_source(std::uint64_t source_id, const Tracks& tracks);
  void name_hosts() { names_hosts_ = true; }

  [[nodiscard]] std::uint64_t uuid(TrackId track, std::uint32_t lane = 0) const;
  void write(std::string& out, TrackId track, std::uint32_t lane);

 private:
  std::int32_t shown_pid(TrackId process);

  bool names_hosts_ = false;
  std::uint64_t source_id_ = 0;
  const Tracks* tracks_ = nullptr;
  std::unordered_map<std::int64_t, std::int32_t> shown_pids_;  // In this source.
  std::unordered_set<std::int32_t> taken_pids_;                // In the whole file.
  std::int32_t next_spare_pid_ = 10'000'000;                   // Above any real one.
};

}  // namespace wattline::perfetto
