#pragma once

#include <span>
#include <utility>
#include <vector>

#include "model/tracks.h"

namespace wattline {

// What is open on each track. Most tracks of a long run are of threads that have ended, so one with
// nothing open takes four bytes, and its stack goes to the next that needs one.
template <typename Value>
class OpenStacks {
 public:
  void push(TrackId track, const Value& value) {
    if (track >= places_.size()) places_.resize(track + 1);
    if (places_[track] == 0) places_[track] = free_place();
    stacks_[places_[track]].push_back(value);
  }

  // It does nothing if nothing is open there.
  void pop(TrackId track) {
    const std::uint32_t place = place_of(track);
    if (place == 0) return;
    stacks_[place].pop_back();
    if (stacks_[place].empty()) free_.push_back(std::exchange(places_[track], 0));
  }

  // The outermost first. It holds until the next `push` or `pop` on that track.
  std::span<Value> on(TrackId track) { return stacks_[place_of(track)]; }
  [[nodiscard]] std::span<const Value> on(TrackId track) const { return stacks_[place_of(track)]; }

  // Nothing is open on this track or any later one.
  [[nodiscard]] TrackId end() const { return static_cast<TrackId>(places_.size()); }

 private:
  [[nodiscard]] std::uint32_t place_of(TrackId track) const {
    return track < places_.size() ? places_[track] : 0;
  }

  std::uint32_t free_place() {
    if (free_.empty()) {
      stacks_.emplace_back();
      return static_cast<std::uint32_t>(stacks_.size() - 1);
    }
    const std::uint32_t place = free_.back();
    free_.pop_back();
    return place;
  }

  std::vector<std::uint32_t> places_;  // By track.
  std::vector<std::vector<Value>> stacks_ =
      std::vector<std::vector<Value>>(1);  // The first stays empty.
  std::vector<std::uint32_t> free_;
};

}  // namespace wattline
