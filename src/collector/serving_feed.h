#pragma once

#include "collector/account_tracks.h"

namespace wattline::collector {

// Passes on the records of one process's engines, and its accounts' totals whenever they have
// changed.
class ServingFeed {
 public:
  // One that joins late counts from now, and skips what is in the rings. Times cannot tell which
  // those records are, since a caller may give any.
  ServingFeed(channel::EngineReader& reader, Outputs& outputs, TrackId process, bool joins_late);

  void add(std::uint32_t engine, std::uint64_t position, const ServingRecord& record);

  // A drain must come between these two, so that all that they count has been declared and drawn.
  void read_totals() { totals_ = reader_.totals(); }
  void pass_on_totals();

 private:
  // Each is false if a track is past the limit.
  bool move_to_tracks(EngineStep& step);
  template <typename Record>
  bool move_to_tracks(Record& record);

  channel::EngineReader& reader_;
  Outputs& outputs_;
  AccountTracks tracks_;
  std::vector<AccountCounts> totals_before_;
  std::vector<std::uint64_t> first_positions_;
  std::vector<AccountCounts> totals_;
  FlatMap<AccountCounts> passed_on_;  // By track.
  std::vector<StepPart> parts_;
};

}  // namespace wattline::collector
