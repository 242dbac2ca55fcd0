#include "analysis/serving/causes.h"

#include <numeric>

namespace wattline::serving {
namespace {

constexpr std::size_t most_turns_blamed = 32;

// A caller's times can contradict each other, as when a request ends before its step does.
ByCause fitted_into(ByCause parts, Nanos whole) {
  const Nanos sum = std::accumulate(parts.begin(), parts.end(), Nanos{0});
  if (sum <= whole) {
    parts[static_cast<std::size_t>(Cause::unknown)] += whole - sum;
    return parts;
  }
  Nanos& largest = *std::ranges::max_element(parts);
  Shares shares(whole, static_cast<double>(sum));
  for (Nanos& part : parts) part = shares.take(static_cast<double>(part));
  largest += shares.rest();
  return parts;
}

}  // namespace

void Causes::preempt(Nanos time, const Timeline& timeline) {
  if (!preempted_) preempted_ = timeline.at(time);
}

void Causes::blame(const Prefiller& other, Nanos stall, std::uint64_t others_tokens) {
  if (other.tokens == 0 || stall == 0) return;
  if (latest_.number != other.number || latest_.stall_ns == 0)
    latest_ = {other.number, 0, other.id};
  latest_.stall_ns +=
      static_cast<double>(stall) * other.tokens / static_cast<double>(others_tokens);
  if (latest_.stall_ns > worst_.stall_ns) worst_ = latest_;
}

void Causes::wait_for_turn(const Clocks& until, const Timeline& timeline) {
  if (until.time <= reached_.time) return;
  // The two may disagree, where a step that came after one was read ran in its time.
  Nanos left = until.time - reached_.time;
  const auto take = [&](Nanos Clocks::* clock) {
    const Nanos time = std::clamp<Nanos>(until.*clock - reached_.*clock, 0, left);
    left -= time;
    return time;
  };
  const Nanos unknown = take(&Clocks::unknown);
  const Nanos stall = take(&Clocks::prefilling);
  const Nanos queueing = take(&Clocks::other_steps);
  (*this)[Cause::stall] += stall;
  (*this)[Cause::queueing] += queueing;
  (*this)[Cause::unknown] += unknown;
  (*this)[Cause::host_gap] += left;
  if (stall > 0) {
    timeline.for_prefills(reached_.time, until.time, most_turns_blamed,
                          [&](const Turn& turn, Nanos time) {
                            blame(turn.most_prefill[0], time, turn.prefill_tokens);
                          });
  }
  reached_ = until;
}

void Causes::wait_until(const Clocks& until, const Timeline& timeline) {
  if (!preempted_ || preempted_->time > until.time) return wait_for_turn(until, timeline);
  wait_for_turn(*preempted_, timeline);
  preempted_.reset();
  if (until.time <= reached_.time) return;
  // Any of the missing steps may have taken it back.
  const Nanos unknown =
      std::clamp<Nanos>(until.unknown - reached_.unknown, 0, until.time - reached_.time);
  (*this)[Cause::unknown] += unknown;
  (*this)[Cause::preemption] += until.time - reached_.time - unknown;
  reached_ = until;
}

void Causes::take_part(const StepPart& part, double prefill, Nanos from, const PricedStep& step,
                       const Timeline& timeline) {
  const Turn& turn = step.turn;
  Clocks start = from < turn.began ? timeline.at(from) : step.start;
  start.time = from;
  if (steps_++ == 0) {
    first_step_ = turn.began;
    first_turn_ = std::clamp(arrival_, from, turn.end);
    reached_.time = first_turn_;
    may_have_started_unseen_ = turn.missing_before > missing_at_arrival_ && part.context_tokens > 0;
    if (preempted_ && preempted_->time <= turn.began) preempted_.reset();
  } else if (preempted_ && preempted_->time > turn.began) {
    // The step was under way, so it is not the one that takes the request back.
    wait_for_turn(start, timeline);
  } else {
    // If it was in another step by then, it did not wait.
    wait_until(start, timeline);
    preempted_.reset();
  }
  const Nanos length = turn.end - std::min(reached_.time, turn.end);
  reached_ = turn.at(turn.end);

  const std::uint64_t others_tokens = turn.prefill_tokens - part.prefill_tokens;
  const double others = others_tokens > 0 ? std::max(step.prefill - prefill, 0.0) : 0;
  // The rest of the step is what any request in it would have waited for.
  const bool only_prefills = part.prefill_tokens > 0 && part.decode_tokens == 0;
  const double own = only_prefills ? step.total - others : prefill;

  Shares shares(length, step.total);
  const double at_full_speed = 1 - step.throttled_share;
  (*this)[Cause::throttling] += shares.take(step.total * step.throttled_share);
  const Nanos stall = shares.take(others * at_full_speed);
  (*this)[Cause::stall] += stall;
  blame(turn.most_prefill[turn.most_prefill[0].number == part.request ? 1 : 0], stall,
        others_tokens);
  if (part.prefill_tokens > 0) {
    const double redone = std::min(1.0 * part.redone_tokens / part.prefill_tokens, 1.0);
    (*this)[Cause::preemption] += shares.take(own * redone * at_full_speed);
    (*this)[Cause::prefill] += shares.take(own * (1 - redone) * at_full_speed);
  }
  (*this)[only_prefills ? Cause::prefill : Cause::decoding] += shares.rest();
}

void Causes::add_tail(const Ending& ending, const Timeline& timeline) {
  // What is not given a cause here is unknown.
  if (ending.time <= reached_.time || ending.outcome == Outcome::unfinished) return;
  const bool lacks_steps = ending.steps > steps_;
  if (ending.outcome == Outcome::completed && !preempted_) {
    // It needed no more steps, so it waited only for the host, whatever the GPU did.
    if (!lacks_steps) (*this)[Cause::host_gap] += ending.time - reached_.time;
    return;
  }
  const Clocks last = timeline.at(ending.time);
  const Cause idle = preempted_ ? Cause::preemption : Cause::host_gap;
  if (last.time <= ending.time) wait_until(last, timeline);
  if (!lacks_steps) (*this)[idle] += ending.time - reached_.time;
}

ByCause Causes::finish(const Ending& ending, const Timeline& timeline) {
  if (steps_ > 0) add_tail(ending, timeline);
  Nanos queued_until = steps_ > 0 ? first_turn_ : ending.time;
  if (ending.steps > steps_ && (steps_ == 0 || ending.first_step < first_step_)) {
    queued_until = ending.first_step;
  } else if (ending.outcome == Outcome::unfinished && ending.steps == steps_ &&
             may_have_started_unseen_) {
    queued_until = ending.arrival;
  }
  (*this)[Cause::queueing] +=
      std::clamp(queued_until, ending.arrival, ending.time) - ending.arrival;
  return fitted_into(parts_, ending.time - ending.arrival);
}

}  // namespace wattline::serving
