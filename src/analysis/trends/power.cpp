#include "analysis/trends/power.h"

#include "analysis/energy/holes.h"

namespace wattline::trends {
namespace {

constexpr std::size_t polls_at_once = 2'400;
// Over less, the time of a poll says too little of the time of its value.
constexpr Nanos shortest_step = 40 * millisecond;

}  // namespace

void Power::add(Poll poll) {
  if (poll.value < 0 && kind_ == energy::MeterKind::gauge) return;
  if (!polls_.empty() && poll.time <= polls_.back().time) return;
  if (polls_.empty() || kind_ == energy::MeterKind::gauge || poll.value > polls_.back().value) {
    last_rise_ = poll.time;
  } else if (poll.time - last_rise_ > longest_stall) {
    while (polls_.size() > 1 && polls_.back().time > last_rise_) polls_.pop_back();
    return;
  } else {
    poll.value = polls_.back().value;
  }
  polls_.push_back(poll);
  if (polls_.size() >= polls_at_once && last_rise_ == poll.time) flush(false);
  if (polls_.size() >= 16 * polls_at_once) flush(false);
}

void Power::flush(bool is_last) {
  if (polls_.size() < 2) return;
  if (spacing_ == 0) spacing_ = energy::spacing(polls_);
  for (std::size_t first = 0, at = 0; at < polls_.size(); ++at) {
    const bool is_end = at + 1 == polls_.size();
    if (!is_end && !is_hole_after(polls_[at], polls_, kind_, spacing_)) continue;
    const auto stretch = std::span(polls_).subspan(first, at + 1 - first);
    kind_ == energy::MeterKind::gauge ? add_gauge(stretch)
                                      : add_counter(stretch, is_last || !is_end);
    first = at + 1;
  }
  polls_.erase(polls_.begin(), polls_.end() - 1);
}

void Power::add_gauge(std::span<const Poll> polls) {
  for (std::size_t at = 1; at < polls.size(); ++at) {
    const auto [low, high] = std::minmax(polls[at - 1].value, polls[at].value);
    series.add({polls[at - 1].time, polls[at].time}, (low + high) / 2, low, high);
  }
}

void Power::add_counter(std::span<const Poll> polls, bool is_last) {
  if (!counted_) counted_ = polls.front();
  std::vector<Poll> values{*counted_};
  if (polls.size() >= 2) {
    for (const Poll& value : updates_.find(polls, kind_, false).values) {
      const Poll before = values.back();
      if (value.time - before.time >= shortest_step && value.value > before.value) {
        values.push_back(value);
      }
    }
  }
  if (is_last && polls.back().value > values.back().value) {
    if (values.size() > 1) values.pop_back();
    values.push_back(polls.back());
  }
  const auto watts = [&](std::size_t step) {
    step = std::clamp<std::size_t>(step, 1, values.size() - 1);
    return (values[step].value - values[step - 1].value) /
           energy::seconds(std::max<Nanos>(values[step].time - values[step - 1].time, 1));
  };
  for (std::size_t at = 1; at < values.size(); ++at) {
    // A poll that comes late makes one step too high and the next too low. That is no peak.
    std::array near{watts(at == 1 ? at + 2 : at - 1), watts(at),
                    watts(at + 1 == values.size() && at > 2 ? at - 2 : at + 1)};
    std::ranges::sort(near);
    const Period step{values[at - 1].time, values[at].time};
    const double extreme = step.length() > 900 * millisecond ? watts(at) : near[1];
    series.add(step, watts(at), extreme, extreme);
  }
  counted_ = is_last ? std::nullopt : std::optional(values.back());
}

}  // namespace wattline::trends
