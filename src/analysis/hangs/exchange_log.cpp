#include "analysis/hangs/exchange_log.h"

#include <algorithm>
#include <utility>

namespace wattline::hangs {
namespace {

constexpr std::size_t most_open_exchanges = 64;
// Threads that feed the waiting one run on until their queues are full.
constexpr Nanos other_threads_run_on = second;

}  // namespace

void ExchangeLog::begin_work(TrackId thread, Nanos time) {
  last_begun_ = std::max(last_begun_, time);
  for (Exchange& each : open_) {
    each.is_passed_over |= each.entered.thread == thread && time > each.entered.time;
  }
}

void ExchangeLog::add(const CollectiveEvent& event, bool is_pairwise) {
  if (event.phase == CollectivePhase::entered && is_pairwise) {
    last_begun_ = std::max(last_begun_, event.time);
    waits_.count_meeting();
    open_.push_back({event});
    if (open_.size() > most_open_exchanges) open_.pop_front();
    return;
  }
  if (event.phase == CollectivePhase::entered) {
    last_collective_ = std::max(last_collective_, event.time);
    return;
  }
  if (is_pairwise) leave(event);
  if (event.phase == CollectivePhase::failed || event.time < last_contact_) return;
  silences_.count_meeting();
  silences_.add_pause(event.time - std::exchange(last_contact_, event.time));
  if (failed_ && failed_->failed_at <= event.time) failed_.reset();
}

void ExchangeLog::leave(const CollectiveEvent& event) {
  const auto is_alike = [&](const Exchange& each) {
    return each.entered.group == event.group && each.entered.operation == event.operation;
  };
  // Without a sequence, only their threads tell two apart.
  auto found = std::ranges::find_if(open_, [&](const Exchange& each) {
    return is_alike(each) && each.entered.thread == event.thread;
  });
  if (found == open_.end()) found = std::ranges::find_if(open_, is_alike);
  if (found == open_.end()) return;
  Exchange ended = *found;
  open_.erase(found);
  const Nanos length = std::max<Nanos>(event.time - ended.entered.time, 0);
  if (event.phase != CollectivePhase::failed) return waits_.add_pause(length);
  if (!keeps_process(ended) || event.time < last_contact_) return;
  ended.failed_at = ended.entered.time + length;
  if (!failed_ || length > failed_->failed_at - failed_->entered.time) failed_ = ended;
}

bool ExchangeLog::keeps_process(const Exchange& exchange) const {
  return !exchange.is_passed_over && last_collective_ <= exchange.entered.time &&
         last_begun_ - exchange.entered.time <= other_threads_run_on;
}

ExchangeProgress ExchangeLog::progress(const Names& names) const {
  const auto named = [&](const Exchange& it) {
    const auto phase = it.failed_at != 0 ? CollectivePhase::failed : CollectivePhase::entered;
    return NamedCollective{
        names[it.entered.group],
        {names.shared(it.entered.operation), 0, phase, false, it.entered.time, it.failed_at}};
  };
  ExchangeProgress progress{.entered = waits_.meetings(),
                            .longest_wait_ns = waits_.longest_pause(),
                            .last_contact = last_contact_,
                            .longest_silence_ns = silences_.longest_pause()};
  if (failed_) progress.failed = named(*failed_);
  for (const Exchange& each : open_) {
    if (!keeps_process(each)) continue;
    if (!progress.open || each.entered.time >= progress.open->part.entered) {
      progress.open = named(each);
    }
  }
  return progress;
}

}  // namespace wattline::hangs
