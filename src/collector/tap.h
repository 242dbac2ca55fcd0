#pragma once

#include <memory>
#include <vector>

#include "channel/messages.h"
#include "channel/segment.h"
#include "collector/live_joules.h"
#include "collector/recording.h"

namespace wattline::collector {

// Drains one channel, once, into each recording that holds its process.
class Tap {
 public:
  // Both throw a std::runtime_error if that is no channel of our version.
  explicit Tap(const std::string& path);
  explicit Tap(channel::View view) : reader_(std::move(view)) {}  // Of the process that we are in.
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;
  ~Tap();

  // Its engines are billed there for as long as it lives.
  void bill_in(LiveJoules& live) { live_ = &live; }
  void join(Recording& recording, bool joins_late);
  void start_midway() {
    for (const Member& each : members_) each.feed->start_midway();
  }
  void set_ending(const ProcessEnding& ending) {
    for (const Member& each : members_) each.feed->set_ending(ending);
  }
  void set_finished() {
    for (const Member& each : members_) each.feed->set_finished();
  }
  void set_stopped(bool is_stopped, Nanos now) {
    for (const Member& each : members_) each.feed->set_stopped(is_stopped, now);
  }
  [[nodiscard]] bool is_in_job() const {
    return !members_.empty() && members_[0].feed->is_in_job();
  }
  // Does nothing unless it has joined that one, and then returns true.
  bool leave(Recording& recording, Nanos now, bool was_flushed = false);

  // Returns the number of records.
  std::size_t drain();
  // Also passes on the exact totals that have changed.
  void drain_with_totals(Nanos now);
  // What its Recorder has asked for since the last call.
  std::vector<channel::Request> take_requests() { return std::exchange(requests_, {}); }

  // Tells the recordings if it is, and what its level is now.
  bool is_alive(Nanos now);
  [[nodiscard]] bool is_own_process() const { return !segment_; }
  channel::Reader& reader() { return reader_; }

 private:
  struct Member {
    Recording* recording;
    ProcessFeed* feed;
  };

  void declare(channel::Declared kind, std::uint8_t detail, std::string_view bytes);
  channel::Receiver fan_out();

  std::unique_ptr<channel::Segment> segment_;
  channel::Reader reader_;
  std::vector<Member> members_;
  LiveJoules* live_ = nullptr;
  std::vector<channel::Request> requests_;
  channel::Receiver receiver_ = fan_out();
};

}  // namespace wattline::collector
