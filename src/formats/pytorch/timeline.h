#pragma once

#include <queue>
#include <vector>

#include "formats/pytorch/properties.h"
#include "model/flat_map.h"

namespace wattline::pytorch {

// Turns a trace's events, in time order, into tracks and records.
class Timeline {
 public:
  Timeline(const Properties& properties, Catalog& catalog, RecordSink& sink, Losses& losses)
      : properties_(properties), catalog_(catalog), sink_(sink), losses_(losses) {}

  void add(const Event& event);
  // Returns the time of the last record.
  Nanos finish();

 private:
  // Spans that overlap without nesting go to further lanes.
  struct Lane {
    TrackId track;
    std::vector<Nanos> ends;
  };
  struct Thread {
    std::vector<Lane> lanes;  // The first is the thread's own track.
    TrackId calls = no_track;
  };
  struct Device {
    TrackId track = no_track;
    std::array<TrackId, 3> memory{};
    std::int64_t growth_bytes = 0;
    std::int64_t reserved_bytes = unknown_bytes;
  };
  struct Ending {
    Nanos time;
    std::uint32_t thread;
    std::uint32_t lane;

    bool operator<(const Ending& other) const { return time > other.time; }
  };

  struct EndsLater {
    bool operator()(const CollectiveEvent& left, const CollectiveEvent& right) const {
      return left.time > right.time;
    }
  };

  TrackId process_track(std::uint32_t pid);
  void declare_groups(TrackId process);
  std::optional<std::uint32_t> thread_of(const Event& event);
  Device* device_of(const Event& event);
  void end_spans_until(Nanos time);
  void add_span(const Event& event, Nanos start, Nanos end);
  void add_collective(TrackId thread, const Event& event, Nanos start, Nanos end);
  void add_call(const Event& event, Nanos start, Nanos end);
  void add_work(const Event& event, Nanos start, Nanos end);
  void add_memory(const Event& event, Nanos time);

  const Properties& properties_;
  Catalog& catalog_;
  RecordSink& sink_;
  Losses& losses_;
  FlatMap<TrackId> processes_;
  FlatMap<std::uint32_t> thread_indexes_;
  std::vector<Thread> threads_;
  FlatMap<Device> devices_;
  FlatMap<TrackId> streams_;
  std::priority_queue<Ending> endings_;
  std::priority_queue<CollectiveEvent, std::vector<CollectiveEvent>, EndsLater> completions_;
  FlatMap<NameId> unique_groups_;  // By their own names.
  NameId only_group_ = no_name;    // A backend's ranges do not say which group they are of.
  Nanos last_time_ = 0;
};

}  // namespace wattline::pytorch
