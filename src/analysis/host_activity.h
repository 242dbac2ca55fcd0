#pragma once

#include <vector>

#include "analysis/series.h"
#include "model/open_stacks.h"

namespace wattline::analysis {

// A span or call on a host thread.
struct Activity {
  Nanos start;
  Nanos end;  // `end_of_time` while it is open.
  TrackId track;
  NameId name;
  NameId domain;
  SeriesId series;  // Only for a range.
  SpanKind kind;
  Nanos earlier_ns = 0;  // How long a range had been open before this piece of it.
};

// Where a piece of GPU work came from.
struct Submission {
  TrackId track = no_track;  // The thread that launched it, or its process if that is unknown.
  std::uint32_t every = 1;   // It had one chance in this many of being traced.
  Nanos returned = 0;        // When the launch returned; 0 if unknown.
  Nanos clear_since = 0;     // Until then, its device may have run work that was not traced.
};

// Tracks the open spans, and keeps enough finished ones to say what the host was doing during a
// device's longest idle gaps. Only something at least half as long as a gap can explain it, so
// when memory runs short the shortest go first.
class HostActivity {
 public:
  explicit HostActivity(const Catalog& catalog) : catalog_(catalog) {}

  void open(const Activity& span);
  // Empty if the track has no open span.
  std::optional<Activity> close(TrackId track, Nanos time);
  void add_finished(const Activity& activity);
  [[nodiscard]] std::uint64_t open_ranges() const;

  // Promises that no gap before `time` will be asked about.
  void forget_before(Nanos time) { needed_from_ = time; }

  // `next` is of the work that ended the gap.
  void explain(IdleGap& gap, Submission next) const;

 private:
  // As much of an `Activity` as explains a gap.
  struct Suspect {
    Nanos start;
    Nanos end;
    TrackId track;
    NameId name;
    SpanKind kind;

    static Suspect of(const Activity& it) { return {it.start, it.end, it.track, it.name, it.kind}; }
    [[nodiscard]] Nanos length() const { return end - start; }
  };

  void make_room();
  [[nodiscard]] std::vector<Suspect> covering(const IdleGap& gap, TrackId process) const;

  const Catalog& catalog_;
  OpenStacks<Activity> open_;
  std::vector<Suspect> finished_;
  Nanos shortest_kept_ = 0;
  Nanos needed_from_ = 0;
};

}  // namespace wattline::analysis
