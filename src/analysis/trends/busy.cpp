#include "analysis/trends/busy.h"

#include <span>

namespace wattline::trends {
namespace {

constexpr std::size_t stretches_held = 512;
// A process that samples, and says nothing for longer, has ended.
constexpr Nanos silence_of_the_ended = 2 * second;

}  // namespace

void Blind::add(const Coverage& coverage) {
  if (last_ && coverage.time < last_->time) return;
  last_ = coverage;
  Period& newest = traced_.back().submitted;
  if (coverage.traced == (newest.to == end_of_time)) return;
  if (!coverage.traced) {
    newest.to = coverage.time;
    return;
  }
  traced_.push_back({{coverage.time, end_of_time}});
  if (traced_.size() > stretches_held) settle_oldest();
}

void Blind::add_work(Period run) {
  const auto next = std::ranges::upper_bound(
      traced_, run.from, {}, [](const Traced& each) { return each.submitted.from; });
  if (next == traced_.begin()) return;
  Period& ran = std::prev(next)->ran;
  ran = {std::min(ran.from, run.from), std::max(ran.to, run.to)};
}

// The device trails the host. It is seen for as long as was traced, but that much later.
void Blind::settle_oldest() {
  const auto [submitted, ran] = traced_.front();
  traced_.pop_front();
  const Nanos lag = std::max<Nanos>(ran.to - submitted.to, 0);
  const Nanos from = submitted.from == 0 ? 0 : std::min(submitted.from + lag, ran.from);
  if (from > seen_until_) series.add({seen_until_, from}, 1);
  seen_until_ = std::max(seen_until_, submitted.to + lag);
}

void Blind::finish(Nanos end) {
  while (!traced_.empty()) settle_oldest();
  if (last_ && last_->every > 1) end = std::min(end, last_->time + silence_of_the_ended);
  if (end > seen_until_) series.add({seen_until_, end}, 1);
}

void Busy::settle(std::size_t held) {
  if (!std::ranges::is_sorted(pending_, {}, &Period::from)) {
    std::ranges::stable_sort(pending_, {}, &Period::from);
  }
  const auto kept = pending_.end() - static_cast<std::ptrdiff_t>(held);
  for (const Period run : std::span(pending_.begin(), kept)) {
    const Period fresh{std::max(run.from, active.to), run.to};
    if (!fresh.is_empty()) series.add(fresh, 1);
    active = {std::min(active.from, run.from), std::max(active.to, run.to)};
  }
  pending_.erase(pending_.begin(), kept);
}

}  // namespace wattline::trends
