#pragma once

#include <deque>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "channel/cells.h"
#include "channel/messages.h"
#include "collector/outputs.h"

namespace wattline::collector {

// Maps one channel's numbers for names, threads and devices onto the run's catalog. A number that
// was never declared is counted and reads as "(other)".
class ProcessTracks {
 public:
  // `chosen` are the user's dimensions, which win over the launcher's.
  ProcessTracks(Outputs& outputs, const channel::Identity& identity, const std::string& machine,
                const Dimensions& chosen);

  void declare(channel::Declared kind, std::uint8_t detail, std::string_view bytes);

  RangeName label(std::size_t label) { return look_up(labels_, label); }
  NameId text(channel::Text text) { return look_up(texts_, text); }
  NameId domain(channel::Domain domain) { return look_up(domains_, domain); }

  // Each is `no_track` past the limit on tracks.
  [[nodiscard]] TrackId process() const { return process_; }
  TrackId add(Track track);
  TrackId thread(std::uint32_t thread_id);
  TrackId calling_thread(std::uint32_t thread_id);  // For one that may have no ring.
  TrackId calls(std::uint32_t thread_id);
  TrackId stream(const channel::DeviceRecord& record);
  TrackId memory(const channel::DeviceRecord& record);
  TrackId host_track(std::uint32_t own_track);
  TrackId instrument(InstrumentKind kind, std::uint32_t id);

  // Some were made before the recording began.
  void miss_allocations(channel::Api api) {
    misses_allocations_[static_cast<std::size_t>(api)] = true;
  }
  [[nodiscard]] bool has_kernels() const { return has_kernels_; }
  [[nodiscard]] bool has_groups() const { return groups_ > 0; }

  void name_thread(std::uint32_t thread_id, NameId name);
  // A ring has gone from the one thread, which has ended, to the other. The first may be 0.
  void replace_thread(std::uint32_t ended_id, std::uint32_t new_id);

  Estate& estate() { return estate_; }

 private:
  struct Thread {
    TrackId track = no_track;
    bool has_ended = false;  // And its track may be another's.
  };

  template <typename Value>
  Value look_up(const std::vector<Value>& declared, std::size_t number) {
    if (number < declared.size()) return declared[number];
    losses_.add(Loss::malformed_records);
    return declared[channel::other_text];
  }

  void note_sharing();
  TrackId device(std::uint32_t key);
  TrackId add_stream(TrackId device, std::int64_t number);
  TrackId own_track(std::uint32_t id);
  TrackId own_stream(std::uint32_t id);
  void declare_device(std::string_view bytes);
  bool declare_instrument(std::string_view bytes);
  bool declare_track(std::string_view bytes);
  void declare_job(const channel::Identity& identity);
  bool declare_group(std::string_view bytes);

  Outputs& outputs_;
  Tracks& tracks_;
  Losses& losses_;
  std::int64_t pid_;
  Estate estate_;
  TrackId process_ = estate_.process();
  std::vector<NameId> domains_{no_name, other_name};
  std::vector<RangeName> labels_{{no_name, no_name}, {other_name, no_name}};
  std::vector<NameId> texts_{no_name, other_name};
  FlatMap<Track> declared_devices_;
  std::unordered_map<std::uint32_t, Thread> threads_;
  std::deque<std::uint32_t> ended_threads_;  // The last few, whose GPU calls may still come.
  std::uint64_t threads_without_ring_ = 0;
  FlatMap<TrackId> calls_;  // By the thread's track.
  FlatMap<TrackId> devices_, streams_, memories_;
  std::vector<channel::OwnTrack> declared_tracks_{1};
  std::array<std::vector<Instrument>, channel::instrument_kinds> declared_instruments_;
  FlatMap<TrackId> own_tracks_, own_streams_, instruments_;
  std::array<bool, channel::api_count> misses_allocations_{};
  std::size_t groups_ = 0;
  bool has_kernels_ = false;
};

}  // namespace wattline::collector
