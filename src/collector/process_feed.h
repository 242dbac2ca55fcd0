#pragma once

#include "channel/reader.h"
#include "collector/device_feed.h"
#include "collector/process_ends.h"
#include "collector/serving_feed.h"
#include "collector/thread_feed.h"
#include "collector/totals_feed.h"

namespace wattline::collector {

// Everything that one recording takes from one process's channel.
class ProcessFeed {
 public:
  // With `since`, it joins a channel that has been in use, and takes what happens from then on.
  ProcessFeed(channel::Reader& reader, Outputs& outputs, MemoryLedger& ledger,
              const std::string& machine, const Dimensions& chosen, Nanos since = 0);
  ProcessFeed(const ProcessFeed&) = delete;
  ProcessFeed& operator=(const ProcessFeed&) = delete;

  // For rings whose first records another reader has taken.
  void start_midway(Nanos since = 1);
  // Takes what the reader drains.
  [[nodiscard]] const channel::Receiver& receiver() const { return receiver_; }
  // A drain must come between these two.
  void read_totals();
  void pass_on_totals(Nanos now);

  // What a process never frees is held for as long as it lives.
  void saw_alive(Nanos time) { alive_at_ = time; }
  // Notes a change of the process's level, and returns that level.
  Level follow_level();
  // `finish` marks it, after the spans that were left open.
  void set_ending(const ProcessEnding& ending) { ending_ = ending; }
  // Once, when it has let go of its channel without such an ending.
  void set_finished() { has_finished_ = true; }
  void set_stopped(bool is_stopped, Nanos now);
  // It has declared a group, or entered a collective.
  bool is_in_job();
  // After the last drain. Adds the channel's losses to the recording's.
  void finish(Nanos now);

  [[nodiscard]] const SamplingFeed& sampling() const { return sampling_; }
  [[nodiscard]] Losses losses() const;
  [[nodiscard]] TrackId process() const { return tracks_.process(); }
  // Its own and its instruments'.
  void list_tracks(std::set<TrackId>& into) const {
    into.insert(process());
    totals_.list_tracks(into);
  }
  [[nodiscard]] bool saw_work() const { return devices_.saw_work() || tracks_.has_kernels(); }
  [[nodiscard]] channel::ApiState state_of(channel::Api api) const { return reader_.state_of(api); }

 private:
  void mark_state(std::string_view state, Nanos time);
  void mark_switch_off();

  channel::Reader& reader_;
  Outputs& outputs_;
  MemoryLedger& ledger_;
  ProcessTracks tracks_;
  ThreadFeed threads_;
  SamplingFeed sampling_;
  DeviceFeed devices_;
  TotalsFeed totals_;
  ServingFeed serving_;
  channel::Receiver receiver_;
  std::optional<ProcessEnding> ending_;
  Losses losses_before_;
  Nanos level_changed_at_ = 0;
  Nanos unmarked_off_at_ = 0;
  Nanos alive_at_ = 0;
  bool is_stopped_ = false;
  bool has_finished_ = false;
};

}  // namespace wattline::collector
