// A simulated continuous-batching server, in which one request is made slow for a known cause.
//
// Nothing here shares a formula with the ledger. A step's time bends from the reading of the
// weights to the arithmetic, decoding is padded to the sizes of captured graphs, prefill runs
// without them, and all of it is noisy. The truth is counterfactual: the time that a step would
// have taken without the others' prefill, without any, or at the full clock.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

#include "analysis/analysis.h"
#include "support/scripted_engine.h"

namespace wattline::planted {

inline constexpr std::size_t kinds = 7;  // All but `Cause::unknown`.
using Parts = std::array<double, kinds>;

struct Trial {
  Parts truth{};
  // By a simpler rule, which gives each step wholly to throttling, or else to whoever prefills in
  // it.
  Parts by_whole_steps{};
  RequestSummary found;
};

class Server {
 public:
  Server(RecordSink& sink, Cause cause, double margin, std::uint64_t seed)
      : scene_(sink), random_(seed), cause_(cause), margin_(margin) {}

  // False if chance did not give the cause its margin over the next largest.
  bool run(Trial& trial) {
    const double plant_at = between(1.5, 4) * second;
    while (now_ < plant_at) turn();
    plant();
    while (!is_over_ && now_ < plant_at + 30 * second) turn();
    for (int after = 0; after < 20; ++after) turn();
    engine_.send_totals();
    scene_.finish(nanos(now_));
    trial.truth = truth_;
    trial.by_whole_steps = by_whole_steps_;
    return is_over_ && lead() >= margin_ && lead() <= margin_ * 1.04;
  }

 private:
  struct Job {
    ScriptedEngine::Request request;
    std::uint32_t to_prefill;
    std::uint32_t to_generate;
    bool is_victim = false;
    std::uint32_t context = 0;
    std::uint32_t to_redo = 0;
    std::uint32_t chunk = 0;  // Of this step.
  };
  struct Spell {
    double from = 0;
    double to = 0;
    [[nodiscard]] bool holds(double time) const { return time >= from && time < to; }
  };

  static Nanos nanos(double time) { return std::llround(time); }
  double between(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }
  double spread(double sigma) { return std::lognormal_distribution(0.0, sigma)(random_); }
  std::uint32_t tokens(double low, double high) {
    return static_cast<std::uint32_t>(std::exp(between(std::log(low), std::log(high))));
  }

  void arrive(std::uint32_t prompt, std::uint32_t output, double time, bool is_victim = false) {
    const std::string id = is_victim ? "victim" : "other";
    waiting_.push_back({engine_.begin(id, nanos(time), prompt), prompt, output, is_victim});
  }

  // A request that is slow from decoding has one of the other troubles too.
  void plant() {
    trouble_ = cause_;
    while (trouble_ == Cause::decoding) trouble_ = static_cast<Cause>(random_() % kinds);
    const double length = between(0.5, 1.5) * second;
    spell_ = {now_, now_ + length};
    if (trouble_ == Cause::queueing) {
      for (std::size_t count = slots_ + random_() % slots_; count > 0; --count) {
        arrive(tokens(16, 400), tokens(20, 80), now_);
      }
    }
    if (trouble_ == Cause::throttling) heat_ = spell_;
    const std::uint32_t prompt =
        trouble_ == Cause::prefill ? tokens(4'000, 16'000) : tokens(16, 1'000);
    arrive(prompt, ~0U, now_, true);
    counted_to_ = now_;
    absence_ = Cause::queueing;
  }

  void go_on_with_trouble() {
    const auto victim = std::ranges::find_if(running_, &Job::is_victim);
    if (victim == running_.end() || victim->to_prefill > 0 || has_struck_) return;
    has_struck_ = true;
    if (trouble_ == Cause::stall) {
      for (int count = 0; count < 4; ++count) arrive(tokens(2'000, 6'000), tokens(5, 50), now_);
    } else if (trouble_ == Cause::preemption) {
      const bool is_swapped = random_() % 3 == 0;
      engine_.preempt(victim->request, nanos(now_), is_swapped);
      if (!is_swapped) victim->to_prefill = victim->to_redo = std::exchange(victim->context, 0);
      count_absence();
      absence_ = Cause::preemption;
      spell_.to = now_ + (spell_.to - spell_.from) * between(0.05, 1);
      evicted_.push_back(*victim);
      running_.erase(victim);
    }
  }

  void schedule() {
    for (; next_arrival_ <= now_; next_arrival_ += mean_gap_ * -std::log(between(1e-9, 1))) {
      arrive(tokens(16, 4'000), tokens(10, 200), next_arrival_);
    }
    go_on_with_trouble();
    if (!evicted_.empty() && now_ >= spell_.to) {
      waiting_.push_front(evicted_.back());
      evicted_.clear();
    }
    std::uint32_t budget = budget_;
    const auto give = [&](Job& job) { budget -= job.chunk = std::min(job.to_prefill, budget); };
    for (const Job& job : running_) budget -= job.to_prefill == 0 ? 1 : 0;
    for (Job& job : running_) give(job);
    for (; budget > 0 && running_.size() < slots_ && !waiting_.empty(); waiting_.pop_front()) {
      give(running_.emplace_back(waiting_.front()));
    }
  }

  [[nodiscard]] double work_ns(bool with_victims_prefill, bool with_others_prefill) const {
    double decodes = 0;
    double prefills = 0;
    double attention = 0;
    for (const Job& job : running_) {
      if (job.to_prefill == 0) {
        ++decodes;
        attention += context_ns_ * job.context;
      } else if (job.is_victim ? with_victims_prefill : with_others_prefill) {
        prefills += job.chunk;
        attention += token_ns_ / 20'000 * job.chunk * (job.context + job.chunk / 2.0);
      }
    }
    const double padded = prefills > 0 ? decodes + prefills : 8 * std::ceil(decodes / 8);
    const double products = std::cbrt(std::pow(weights_ns_, 3) + std::pow(token_ns_ * padded, 3));
    return products + attention + (prefills > 0 ? eager_ns_ : 0);
  }

  // Under load it is at its power cap, a little below its top clock.
  [[nodiscard]] double clock_at(double time) const {
    return heat_.holds(time)     ? hot_clock_
           : warmth_.holds(time) ? 0.8
           : time < 0.2 * second ? 1
                                 : 0.96;
  }
  // The clock can change while a step runs.
  [[nodiscard]] double slowdown_of(double work) const {
    constexpr int pieces = 16;
    double sum = 0;
    for (int piece = 0; piece < pieces; ++piece) {
      const double clock = std::min(clock_at(now_ + work * sum / pieces) / 0.96, 1.0);
      sum += 1 + clock_bound_ * (1 / clock - 1);
    }
    return sum / pieces;
  }
  void poll_sensors() {
    for (; next_poll_ <= now_; next_poll_ += between(60, 140) * millisecond) {
      const double clock = clock_at(next_poll_);
      scene_.sample(clock_, nanos(next_poll_), 1'980 * clock);
      scene_.sample(reasons_, nanos(next_poll_), clock == 1 ? 0 : clock > 0.9 ? 1 : 2);
    }
  }

  void credit(Cause cause, double time) { truth_[static_cast<std::size_t>(cause)] += time; }
  void count_absence() {
    credit(absence_, now_ - counted_to_);
    by_whole_steps_[static_cast<std::size_t>(absence_)] += now_ - counted_to_;
    absence_ = Cause::host_gap;
    counted_to_ = now_;
  }

  void count_step(const Job& victim, double noise, double slowdown) {
    count_absence();
    const double all = work_ns(true, true) * noise;
    const double alone = work_ns(true, false) * noise;
    const Cause own = victim.chunk > 0 ? Cause::prefill : Cause::decoding;
    const double redone =
        victim.chunk > 0 ? 1.0 * std::min(victim.to_redo, victim.chunk) / victim.chunk : 0;
    credit(Cause::throttling, all * (slowdown - 1));
    credit(Cause::stall, all - alone);
    credit(Cause::preemption, alone * redone);
    credit(own, alone * (1 - redone));
    counted_to_ += all * slowdown;

    Cause whole = redone > 0.5 ? Cause::preemption : own;
    if (own == Cause::decoding && all > alone) whole = Cause::stall;
    if (slowdown > 1) whole = Cause::throttling;
    by_whole_steps_[static_cast<std::size_t>(whole)] += all * slowdown;
  }

  // The cause's part, over the largest of the others.
  [[nodiscard]] double lead() const {
    Parts others = truth_;
    const double planted = std::exchange(others[static_cast<std::size_t>(cause_)], 0);
    return planted / std::max(*std::ranges::max_element(others), 1.0);
  }
  // Its answer is just as long as leaves the cause that margin.
  [[nodiscard]] bool has_said_enough() const {
    if (now_ < spell_.to) return false;
    return cause_ == Cause::decoding ? lead() >= margin_ : lead() <= margin_ * 1.04;
  }

  void turn() {
    double gap = gap_ns_ * spread(0.3) + (random_() % 300 == 0 ? between(20, 80) * millisecond : 0);
    if (trouble_ == Cause::host_gap && spell_.holds(now_)) gap += weights_ns_ * between(1, 9);
    now_ += gap;
    schedule();
    std::vector<ScriptedEngine::Part> parts;
    for (const Job& job : running_) {
      if (job.to_prefill > 0 && job.chunk == 0) continue;
      parts.push_back({job.request, job.chunk, job.chunk == job.to_prefill ? 1U : 0U});
    }
    if (parts.empty()) return;

    const double noise = spread(0.05) * (random_() % 100 == 0 ? between(1.3, 2.5) : 1);
    const double work = work_ns(true, true) * noise;
    const double slowdown = slowdown_of(work);
    const auto victim = std::ranges::find_if(running_, &Job::is_victim);
    if (victim != running_.end() && (victim->chunk > 0 || victim->to_prefill == 0)) {
      count_step(*victim, noise, slowdown);
    }
    const double start = std::exchange(now_, now_ + work * slowdown);
    engine_.step(nanos(start), nanos(now_), parts);
    poll_sensors();

    for (Job& job : running_) {
      job.to_prefill -= job.chunk;
      job.to_redo -= std::min(job.to_redo, job.chunk);
      job.context += job.chunk;
      if (job.to_prefill > 0) continue;
      ++job.context;
      if (job.is_victim) is_over_ = has_said_enough();
      if (job.is_victim && is_over_) job.to_generate = 1;
      if (--job.to_generate == 0) engine_.finish(job.request, nanos(now_));
    }
    std::erase_if(running_, [](const Job& job) { return job.to_generate == 0; });
  }

  Scene scene_;
  std::mt19937_64 random_;
  Cause cause_;
  double margin_;
  ScriptedEngine engine_{scene_};
  TrackId gpu_ = scene_.add_sensors("GPU-a");
  TrackId clock_ = scene_.add_sensor(gpu_, SensorUse::clock);
  TrackId reasons_ = scene_.add_sensor(gpu_, SensorUse::throttle_reasons);

  // Each seed has a model, a GPU, a scheduler and a load of its own.
  double weights_ns_ = between(5, 20) * millisecond;
  double token_ns_ = weights_ns_ / between(80, 300);
  double context_ns_ = weights_ns_ / between(50'000, 200'000);
  double eager_ns_ = weights_ns_ * between(0, 0.2);
  double gap_ns_ = weights_ns_ * between(0.02, 0.15);
  double clock_bound_ = between(0.6, 1);  // The share of the work that follows the clock.
  double hot_clock_ = between(0.15, 0.35);
  std::uint32_t budget_ = 256U << random_() % 4;
  std::size_t slots_ = 16 + random_() % 17;
  double mean_gap_ = 720 * token_ns_ / between(0.1, 0.45);  // Prefill takes that share of the time.
  double warm_from_ = between(0, 8) * second;
  Spell warmth_{warm_from_, warm_from_ + between(0.3, 1.5) * second};

  double now_ = 0;
  double next_arrival_ = 0;
  double next_poll_ = between(0, 100) * millisecond;
  std::deque<Job> waiting_;
  std::vector<Job> running_;
  std::vector<Job> evicted_;

  Cause trouble_ = Cause::unknown;
  Spell spell_;
  Spell heat_;
  bool has_struck_ = false;
  bool is_over_ = false;
  double counted_to_ = 0;
  Cause absence_ = Cause::queueing;  // Of the victim's time outside its steps.
  Parts truth_{};
  Parts by_whole_steps_{};
};

// In truth, `cause` takes `margin` times as long as the next largest part, or up to 4% more. A run
// is drawn again until it does, whatever the analysis made of it.
inline Trial run_trial(Cause cause, double margin, std::uint64_t seed) {
  for (std::uint64_t draw = 0;; ++draw) {
    analysis::Analysis analysis({.request = "victim"});
    Trial trial;
    const std::uint64_t mixed =
        mix_bits(seed << 32 | draw << 8 | static_cast<std::uint64_t>(cause));
    if (!Server(analysis, cause, margin, mixed).run(trial)) continue;
    trial.found = *std::ranges::find_if(analysis.summary().requests, &RequestSummary::is_sought);
    return trial;
  }
}

struct Score {
  int named = 0;           // In so many runs the cause came first,
  int by_whole_steps = 0;  // and in so many by the simpler rule.
  double misplaced = 0;    // The mean share of the request's time that went to a wrong cause.
};

inline Score score(Cause cause, double margin, int first_seed, int runs) {
  Score all;
  for (int seed = first_seed; seed < first_seed + runs; ++seed) {
    const auto [truth, simple, found] = run_trial(cause, margin, seed);
    all.named += found.largest_cause() == cause;
    all.by_whole_steps += simple[static_cast<std::size_t>(cause)] == std::ranges::max(simple);
    for (std::size_t at = 0; at < kinds; ++at) {
      const double missed = std::max(truth[at] - static_cast<double>(found.by_cause_ns[at]), 0.0);
      all.misplaced += missed / static_cast<double>(found.e2e_ns) / runs;
    }
  }
  return all;
}

}  // namespace wattline::planted
