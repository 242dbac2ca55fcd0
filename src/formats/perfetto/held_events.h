#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "model/records.h"

namespace wattline::perfetto {

// A begin, end or instant that no longer depends on its sequence's state.
struct SpanEvent {
  Nanos time = 0;  // Zero if it is invalid.
  std::uint64_t track_uuid = 0;
  NameId name = no_name;
  NameId domain = no_name;
  std::uint8_t type = 0;
  SpanKind kind = SpanKind::range;
  bool unfinished = false;
  bool continues = false;
};

// Other tools write each thread's buffer when it fills, and may describe a track after using it.
// So their events wait here, in bounded number, to be put in time order.
class HeldEvents {
 public:
  static constexpr std::size_t capacity = std::size_t{1} << 20;

  // `place` is the event's time or, if it has none, that of the one written before it.
  void add(const SpanEvent& event, Nanos place) {
    held_.push_back({place, event});
    if (event.time != 0 && (earliest_ == 0 || event.time < earliest_)) earliest_ = event.time;
  }

  [[nodiscard]] std::size_t size() const { return held_.size(); }
  [[nodiscard]] Nanos earliest_time() const { return earliest_; }

  // Passes on the `count` earliest. Those of one moment keep the order in which they were written.
  template <typename Take>
  void release(std::size_t count, Take take) {
    std::ranges::stable_sort(held_, {}, &Held::place);
    for (const Held& each : std::span(held_).first(count)) take(each.event);
    held_.erase(held_.begin(), held_.begin() + static_cast<std::ptrdiff_t>(count));
  }

 private:
  struct Held {
    Nanos place;
    SpanEvent event;
  };

  std::vector<Held> held_;
  Nanos earliest_ = 0;
};

}  // namespace wattline::perfetto
