#include "collector/lane.h"

#include <algorithm>

namespace wattline::collector {

void Lane::begin(RangeName name, Nanos time, std::uint32_t id) {
  if (is_valid_interval(time, time)) {
    outputs_->add(SpanBegin{track_, name.name, name.domain, SpanKind::range, time});
    last_time_ = std::max(last_time_, time);
  } else {
    outputs_->status.losses.add(Loss::invalid_timestamps);
    time = 0;
  }
  open_.push_back({name, time, id});
}

void Lane::end(std::size_t left_open, Nanos time, bool unfinished) {
  const auto range = open_.end() - 1 - static_cast<std::ptrdiff_t>(left_open);
  const Nanos start = range->start;
  const auto inner = open_.erase(range);
  if (start == 0) return;
  if (!is_valid_interval(start, time)) {
    if (!unfinished) outputs_->status.losses.add(Loss::invalid_timestamps);
    unfinished = true;
    time = start;
  }
  // An end from another thread can come after later ranges of this one. The exact totals have it.
  if (time < last_time_) {
    unfinished = true;
    time = last_time_;
  }
  last_time_ = time;
  for (auto each = inner; each != open_.end(); ++each) {
    if (each->start != 0) outputs_->add(SpanEnd{.track = track_, .time = time, .continues = true});
  }
  outputs_->add(SpanEnd{track_, time, unfinished});
  for (auto each = inner; each != open_.end(); ++each) {
    if (each->start == 0) continue;
    each->start = time;
    outputs_->add(SpanBegin{track_, each->name.name, each->name.domain, SpanKind::range, time});
  }
}

void Lane::abandon_all(Nanos time) {
  while (!open_.empty()) end(0, time, true);
}

std::size_t Lane::open_inside(std::uint32_t id) const {
  return std::ranges::find(open_.rbegin(), open_.rend(), id, &Open::id) - open_.rbegin();
}

}  // namespace wattline::collector
