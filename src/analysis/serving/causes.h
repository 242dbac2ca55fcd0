// Splits a request's time by its causes, as docs/slow-requests.md describes.
#pragma once

#include <algorithm>

#include "analysis/serving/timeline.h"
#include "model/serving_summary.h"

namespace wattline::serving {

using ByCause = std::array<Nanos, cause_keys.size()>;

// Cuts a time into pieces, one at a time. Their sum is exact once all of the weight is given.
class Shares {
 public:
  Shares(Nanos time, double all_weight)
      : time_(time), rate_(all_weight > 0 ? static_cast<double>(time) / all_weight : 0) {}

  Nanos take(double weight) {
    exact_ += weight * rate_;
    const Nanos before = given_;
    given_ = std::clamp(static_cast<Nanos>(std::min(exact_, 0x1p62)), given_, time_);
    return given_ - before;
  }
  [[nodiscard]] Nanos rest() const { return time_ - given_; }

 private:
  Nanos time_;
  double rate_;
  double exact_ = 0.5;
  Nanos given_ = 0;
};

// A step with what its work should take, in proportion.
struct PricedStep {
  const Turn& turn;
  Clocks start;
  double total;  // Above zero.
  double prefill;
  double throttled_share;  // Of its time, how much it would not have taken at full speed.
};

// What is known of a request when its time is up.
struct Ending {
  Nanos arrival;
  Nanos time;  // Not before `arrival`.
  Outcome outcome;
  std::uint64_t steps;
  Nanos first_step;  // 0 if it had none.
};

class Causes {
 public:
  void arrive(Nanos time, const Timeline& timeline) {
    arrival_ = time;
    missing_at_arrival_ = timeline.missing_steps();
  }
  void preempt(Nanos time, const Timeline& timeline);
  // `prefill` is the part's share of the step's. The request was in some step `from` then until
  // this one's end.
  void take_part(const StepPart& part, double prefill, Nanos from, const PricedStep& step,
                 const Timeline& timeline);
  // The parts are not negative, and add up to the time from its arrival.
  ByCause finish(const Ending& ending, const Timeline& timeline);

  [[nodiscard]] std::uint64_t steps() const { return steps_; }
  [[nodiscard]] Nanos first_step() const { return first_step_; }
  [[nodiscard]] bool may_have_started_unseen() const { return may_have_started_unseen_; }
  [[nodiscard]] bool has_passed_missing_steps() const {
    return may_have_started_unseen_ || parts_[static_cast<std::size_t>(Cause::unknown)] > 0;
  }
  [[nodiscard]] const SharedText& stalled_behind() const { return worst_.id; }

 private:
  struct Blame {
    RequestNumber number = 0;
    double stall_ns = 0;
    SharedText id;
  };

  Nanos& operator[](Cause cause) { return parts_[static_cast<std::size_t>(cause)]; }
  void wait_until(const Clocks& until, const Timeline& timeline);
  void wait_for_turn(const Clocks& until, const Timeline& timeline);
  void blame(const Prefiller& other, Nanos stall, std::uint64_t others_tokens);
  void add_tail(const Ending& ending, const Timeline& timeline);

  ByCause parts_{};  // From `first_turn_` to `reached_`.
  Clocks reached_;
  std::uint64_t steps_ = 0;
  std::optional<Clocks> preempted_;
  Nanos arrival_ = 0;
  Nanos first_step_ = 0;
  Nanos first_turn_ = 0;
  std::uint64_t missing_at_arrival_ = 0;
  bool may_have_started_unseen_ = false;
  Blame latest_;  // A prompt's chunks follow one another.
  Blame worst_;
};

}  // namespace wattline::serving
