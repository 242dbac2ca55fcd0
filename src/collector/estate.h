#pragma once

#include <list>
#include <map>
#include <tuple>

#include "model/summary.h"

namespace wattline::collector {

// A process's tracks. A source has a limited number, and over weeks any number of threads and
// processes can come and go. So once it has many, those of a thread or a process that has ended go
// to the next of its kind, and the totals on them go on counting.
class Estate {
 public:
  // A source has this many tracks before any is used again.
  static constexpr TrackId crowd = 8'192;

  using Likeness =
      std::tuple<TrackId, TrackKind, std::string, std::int64_t, std::string, Dimensions>;
  // Those that ended processes have left.
  using Spares = std::multimap<Likeness, Estate>;

  // Takes over a spare one of that name and dimensions, if there is one.
  Estate(Track process, Tracks& tracks, SourceStatus& status, Spares& spares);
  Estate(Estate&&) = default;
  Estate& operator=(Estate&&) = default;
  // At the process's end, after its last record.
  void leave_to(Spares& spares) &&;

  [[nodiscard]] TrackId process() const { return process_; }

  // A spare track that was asked for with the same `like`, or else the one that `make` gives.
  template <typename Make>
  TrackId spare_or(const Track& like, Make make) {
    Likeness likeness = likeness_of(like);
    TrackId track = take_spare(likeness);
    if (track == no_track) track = make();
    if (track != no_track) in_use_.emplace(track, &spare_[std::move(likeness)]);
    return track;
  }
  // False if there are still tracks to spare, and so it stays that thread's.
  bool release_thread(TrackId thread);

  // These add what earlier processes counted on the same track.
  SpanTotal with_earlier(SpanTotal total);
  Measure with_earlier(Measure measure);

 private:
  struct Totals {
    std::map<RangeName, Tally> ranges;
    std::map<TrackId, Measure> measures;
  };

  static Likeness likeness_of(const Track& like);
  TrackId take_spare(const Likeness& likeness);
  void note_reuse();

  Tracks* tracks_;
  SourceStatus* status_;
  std::optional<Likeness> likeness_;  // Only if it began in a crowd, and so is passed on.
  TrackId process_ = no_track;
  std::map<Likeness, std::list<TrackId>> spare_;   // Those that have waited longest first.
  std::map<TrackId, std::list<TrackId>*> in_use_;  // Each with the list that it will go to.
  Totals earlier_;
  Totals latest_;
};

}  // namespace wattline::collector
