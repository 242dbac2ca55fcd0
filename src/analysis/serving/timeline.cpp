#include "analysis/serving/timeline.h"

#include <algorithm>

namespace wattline::serving {

Clocks Turn::at(Nanos time) const {
  Clocks clocks = start;
  (prefill_tokens > 0 ? clocks.prefilling : clocks.other_steps) += time - start.time;
  clocks.time = time;
  return clocks;
}

Turn& Timeline::add(const EngineStep& step) {
  Turn turn{.start = {.time = step.start}};
  if (!turns_.empty()) {
    const Turn& last = turns_.back();
    turn.start = last.at(last.end);
    turn.start.time = std::max(step.start, last.end);
    turn.follows_missing = step.number > last_number_ && step.number - last_number_ > 1;
    if (turn.follows_missing) {
      accumulate(missing_, step.number - last_number_ - 1);
      turn.start.unknown += turn.start.time - last.end;
    }
  }
  turn.end = std::max(step.end, turn.start.time);
  turn.missing_before = missing_;
  last_number_ = step.number;
  return turns_.emplace_back(std::move(turn));
}

void Timeline::keep_last(std::size_t turns) {
  while (turns_.size() > turns) turns_.pop_front();
}

std::deque<Turn>::const_iterator Timeline::first_after(Nanos time) const {
  return std::ranges::upper_bound(turns_, time, {}, &Turn::end);
}

Clocks Timeline::at(Nanos time) const {
  if (turns_.empty()) return {};
  const auto next = first_after(time);
  if (next == turns_.end()) return turns_.back().at(turns_.back().end);
  if (time >= next->start.time) return next->at(time);
  Clocks clocks = next->start;
  if (next == turns_.begin()) return clocks;
  if (next->follows_missing) clocks.unknown -= clocks.time - time;
  clocks.time = time;
  return clocks;
}

}  // namespace wattline::serving
