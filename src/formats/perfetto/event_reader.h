#pragma once

#include <variant>
#include <vector>

#include "formats/perfetto/held_events.h"
#include "formats/perfetto/track_reader.h"

namespace wattline::perfetto {

// Turns one source's track events into records. What an event means follows from its track's kind.
class EventReader {
 public:
  EventReader(Catalog& catalog, TrackReader& tracks, RecordSink& sink, Losses& losses)
      : catalog_(catalog), tracks_(tracks), sink_(sink), losses_(losses) {}

  // `time` is valid, or zero.
  void read(pbf_reader message, Nanos time, Sequence& sequence);

  // One of our own messages, which names its ranges as the events of its sequence do.
  void read_measure(pbf_reader message, Sequence& sequence);

  // The two halves of `read` for another tool's events, which are sorted in between.
  SpanEvent parse_foreign(pbf_reader message, Nanos time, Sequence& sequence);
  void read_foreign(const SpanEvent& span);

  // After a loss of packets, or at the end: gives up on everything that is still open.
  void abandon_open();

  [[nodiscard]] Nanos latest_time() const { return latest_time_; }

 private:
  struct Fields;
  struct LaneState {
    TrackId track = no_track;
    std::vector<Nanos> open_spans;  // Zero for one that was not passed on.
    std::size_t too_deep = 0;
    std::variant<std::monostate, Call, Work> begun;
    std::int64_t level_bytes = 0;
    Nanos latest_foreign_time = 0;
  };

  Fields parse(pbf_reader message, Sequence& sequence);
  NameId name_of(InternedText* entry, NamePool pool);
  NameId name_of(const Fields& fields, NamePool pool);
  LaneState* lane_of(std::uint64_t track_uuid);
  SpanEvent span_event(const Fields& fields, Nanos time);
  void read_span(const SpanEvent& span, LaneState& lane);
  void read_slice(const Fields& fields, Nanos time, TrackKind kind, LaneState& lane);
  void read_counter(const Fields& fields, Nanos time, LaneState& lane);
  void read_sample(const Fields& fields, Nanos time, TrackId track);
  void read_health(const Fields& fields, Nanos time, TrackId track);
  bool is_in_order(TrackId track, Nanos time);

  Catalog& catalog_;
  TrackReader& tracks_;
  RecordSink& sink_;
  Losses& losses_;
  std::vector<LaneState> lanes_;
  FlatMap<Nanos> sensor_times_;  // The newest of each track, over all its lanes.
  std::size_t open_spans_ = 0;
  Nanos latest_time_ = 0;
};

}  // namespace wattline::perfetto
