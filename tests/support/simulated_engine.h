// A continuous-batching scheduler, and what its steps truly take on a GPU. That truth is a roofline
// of bytes and operations, so it is not a sum over the terms that wattline fits.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "model/serving_summary.h"

namespace wattline {

struct Traffic {
  double per_second = 8;        // Arrivals. With 0, the queue is never empty.
  bool comes_in_bursts = true;  // The rate changes every few seconds, at times to almost none.
  std::uint32_t shortest_prompt = 16;
  std::uint32_t longest_prompt = 4'000;
  std::uint32_t shortest_output = 8;
  std::uint32_t longest_output = 400;
  std::uint32_t tokens_per_step = 512;
  std::size_t largest_batch = 64;
  std::uint64_t cache_tokens = 400'000;  // Beyond this, the newest request is preempted.
  double with_cached_prefix = 0;         // The share of requests that have most of it cached.
  std::uint32_t drafts = 0;              // Each request accepts them at a rate of its own.
  double model_size = 1;                 // As a multiple of 8 billion parameters.
  std::optional<TokenCosts> costs{};     // If given, they are the truth, for a test of the fit.
};

struct SimulatedRequest {
  RequestNumber number = 0;
  Nanos arrival = 0;
  std::uint32_t wanted = 0;  // Output tokens.
  double acceptance = 0;
  TokenCounts tokens{};
  std::uint32_t held = 0;  // Tokens in the cache.
  std::uint32_t lost = 0;  // Up to here, a prefill is redone.
  std::uint32_t to_prefill = 0;
  std::uint64_t steps = 0;
  Nanos first_step = 0;
  Nanos first_token = 0;
  Nanos end = 0;

  double true_j = 0;        // Above idle.
  double step_seconds = 0;  // An equal share of each of its steps.
};

struct SimulatedStep {
  std::uint64_t number = 0;
  Nanos start = 0;
  Nanos end = 0;
  std::vector<StepPart> parts;  // Without accounts.
  double seconds = 0;           // That it takes with the GPU to itself.
  double joules = 0;            // Above idle.
};

class SimulatedEngine {
 public:
  // Each seed has other hardware, about an H100 with 16-bit weights.
  SimulatedEngine(std::uint64_t seed, Traffic offered, Nanos from, Nanos to)
      : traffic(offered), dice_(seed), closes_(to) {
    for (double* figure : {&weights_seconds_, &cache_read_seconds_, &token_seconds_,
                           &attention_seconds_, &memory_watts_, &compute_watts_, &awake_watts_}) {
      *figure *= between(0.75, 1.25);
    }
    double rate = traffic.per_second;
    for (Nanos time = from, next_change = from; traffic.per_second > 0 && time < to;) {
      if (traffic.comes_in_bursts && time >= next_change) {
        rate = traffic.per_second * (0.05 + 2.85 * std::pow(between(0, 1), 2));
        next_change = time + nanos(between(1, 5));
      }
      arrive(time);
      time += nanos(std::exponential_distribution(rate)(dice_));
    }
    if (traffic.per_second == 0) arrive(from);
  }

  static Nanos nanos(double time) { return std::llround(time * 1e9); }

  // When it next has something to do, from `now` on.
  [[nodiscard]] Nanos next_work(Nanos now) const {
    if (!running_.empty() || !waiting_.empty()) return now;
    return arrived_ < requests.size() ? std::max(requests[arrived_].arrival, now) : end_of_time;
  }
  Nanos host_gap() { return nanos(between(0.2e-3, 1.2e-3)); }

  // Running requests go first, and prompts fill what is left of the step, a chunk at a time.
  const SimulatedStep& begin_step(Nanos now, double most_watts) {
    while (traffic.per_second == 0 && now < closes_ &&
           requests.size() - arrived_ + waiting_.size() < 4) {
      arrive(now);
    }
    for (; arrived_ < requests.size() && requests[arrived_].arrival <= now; ++arrived_) {
      waiting_.push_back(&requests[arrived_]);
    }
    while (running_.size() > 1 && cached() > traffic.cache_tokens) preempt_newest(now);
    SimulatedStep& step = steps.emplace_back(steps.size() + 1, now);
    std::uint32_t room = traffic.tokens_per_step;
    for (std::size_t at = 0; room > 0 && (at < running_.size() || admit()); ++at) {
      const StepPart& part = step.parts.emplace_back(advance(*running_[at], room, now));
      room -= std::min(room, part.prefill_tokens + part.decode_tokens);
    }
    traffic.costs ? price(step, *traffic.costs) : price(step, most_watts);
    return step;
  }

  void end_step(Nanos now) {
    SimulatedStep& step = steps.back();
    step.end = now;
    for (const StepPart& part : step.parts) {
      SimulatedRequest& request = requests[part.request - 1];
      request.step_seconds += step.seconds / static_cast<double>(step.parts.size());
      if (part.output_tokens > 0 && request.first_token == 0) request.first_token = now;
      if (request.tokens.output == request.wanted) request.end = now;
    }
    std::erase_if(running_, [](const SimulatedRequest* request) { return request->end != 0; });
  }

  Traffic traffic;
  std::deque<SimulatedRequest> requests;  // By number.
  std::deque<SimulatedStep> steps;
  std::vector<std::pair<Nanos, RequestNumber>> preemptions;

 private:
  double between(double least, double most) {
    return std::uniform_real_distribution(least, most)(dice_);
  }
  // Each doubling is as likely as the next.
  std::uint32_t count_between(std::uint32_t least, std::uint32_t most) {
    return static_cast<std::uint32_t>(
        std::lround(least * std::pow(1.0 * most / least, between(0, 1))));
  }

  void arrive(Nanos time) {
    const std::uint32_t prompt = count_between(traffic.shortest_prompt, traffic.longest_prompt);
    const std::uint32_t found = between(0, 1) < traffic.with_cached_prefix ? prompt * 9 / 10 : 0;
    requests.push_back({.number = requests.size() + 1,
                        .arrival = time,
                        .wanted = count_between(traffic.shortest_output, traffic.longest_output),
                        .acceptance = between(0.1, 0.9),
                        .tokens = {.prompt = prompt, .cached = found},
                        .held = found,
                        .to_prefill = prompt - found});
  }

  [[nodiscard]] std::uint64_t cached() const {
    std::uint64_t tokens = 0;
    for (const SimulatedRequest* request : running_) tokens += request->held + request->to_prefill;
    return tokens;
  }

  bool admit() {
    if (waiting_.empty() || running_.size() == traffic.largest_batch) return false;
    const std::uint64_t needed = waiting_.front()->held + waiting_.front()->to_prefill;
    if (!running_.empty() && cached() + needed > traffic.cache_tokens) return false;
    running_.push_back(waiting_.front());
    waiting_.pop_front();
    return true;
  }

  void preempt_newest(Nanos now) {
    SimulatedRequest& request = *running_.back();
    running_.pop_back();
    waiting_.push_front(&request);
    request.lost = std::max(request.lost, request.held);
    request.to_prefill += std::exchange(request.held, 0);
    ++request.tokens.preemptions;
    preemptions.emplace_back(now, request.number);
  }

  StepPart advance(SimulatedRequest& request, std::uint32_t room, Nanos now) {
    StepPart part{request.number, no_track, request.held};
    if (request.to_prefill > 0) {
      part.prefill_tokens = std::min(request.to_prefill, room);
      part.redone_tokens =
          std::min(part.prefill_tokens, std::max(request.lost, request.held) - request.held);
      request.to_prefill -= part.prefill_tokens;
      part.output_tokens = request.to_prefill == 0 ? 1 : 0;
    } else {
      part.decode_tokens = 1 + traffic.drafts;
      const auto most =
          std::min<std::uint64_t>(part.decode_tokens, request.wanted - request.tokens.output);
      part.output_tokens = 1;
      while (part.output_tokens < most && between(0, 1) < request.acceptance) ++part.output_tokens;
      request.tokens.rejected += part.decode_tokens - part.output_tokens;
    }
    request.held += part.prefill_tokens + part.output_tokens;
    request.tokens.prefill += part.prefill_tokens;
    request.tokens.redone += part.redone_tokens;
    request.tokens.output += part.output_tokens;
    if (request.steps++ == 0) request.first_step = now;
    return part;
  }

  // Memory and arithmetic overlap, tokens are padded to tiles, and at the power cap the clock and
  // the voltage fall. A request truly costs its own bytes and operations, an equal share of a step
  // that has none, and a share of the rest by the time that its own work would take.
  void price(SimulatedStep& step, double most_watts) {
    const double size = traffic.model_size;
    struct Need {
      double memory = 0;
      double compute = 0;
    };
    std::vector<Need> needs;
    Need all;
    double tokens = 0;
    for (const StepPart& part : step.parts) {
      const double own = part.prefill_tokens + part.decode_tokens;
      const double sampled = part.prefill_tokens > 0 ? part.output_tokens : part.decode_tokens;
      needs.push_back({size * cache_read_seconds_ * (part.context_tokens + own),
                       size * (token_seconds_ * (own + sampled / 4) +
                               attention_seconds_ * own * (part.context_tokens + own / 2))});
      all = {all.memory + needs.back().memory, all.compute + needs.back().compute};
      tokens += own;
    }
    const double weights = size * weights_seconds_;
    const double padding = size * token_seconds_ * (std::ceil(tokens / tile) * tile - tokens);
    const double memory = weights + all.memory;
    const double compute = all.compute + padding;
    const double time = launch_seconds + std::cbrt(std::pow(memory, 3) + std::pow(compute, 3));
    const auto joules_of = [&](Need need) {
      return memory_watts_ * need.memory + compute_watts_ * need.compute;
    };
    const double empty_j = awake_watts_ * (launch_seconds + weights) + memory_watts_ * weights;
    const double free_j = awake_watts_ * time + joules_of({memory, all.compute + padding / 4});
    const double rest_j = free_j - empty_j - joules_of(all);

    // A card that warms up leaks more.
    const double warmth = 1 + 0.05 * (1 - std::exp(-busy_seconds_ / 40));
    const double luck = std::exp(std::normal_distribution(0.0, 0.03)(dice_));
    const double slowdown = std::sqrt(std::max(warmth * free_j / time / most_watts, 1.0));
    step.seconds = time * luck * slowdown;
    step.joules = warmth * free_j * std::sqrt(luck) / slowdown;
    busy_seconds_ += step.seconds;
    for (std::size_t at = 0; at < needs.size(); ++at) {
      const double own_j =
          empty_j / static_cast<double>(needs.size()) + joules_of(needs[at]) +
          rest_j * (needs[at].memory + needs[at].compute) / (all.memory + all.compute);
      requests[step.parts[at].request - 1].true_j += own_j * step.joules / free_j;
    }
  }

  // Each kind of work draws a power of its own, so its time does not give its joules.
  void price(SimulatedStep& step, const TokenCosts& costs) {
    for (const StepPart& part : step.parts) {
      const double fixed_j = costs.step_j / static_cast<double>(step.parts.size());
      const double attended = part.context_tokens + part.prefill_tokens / 2.0;
      const double prefill_j =
          part.prefill_tokens * (costs.prefill_token_j + costs.prefill_context_j * attended);
      const double decode_j =
          part.decode_tokens * (costs.decode_token_j + costs.decode_context_j * attended);
      step.joules += fixed_j + prefill_j + decode_j;
      step.seconds += fixed_j / 200 + prefill_j / 500 + decode_j / 300;
      requests[part.request - 1].true_j += fixed_j + prefill_j + decode_j;
    }
    step.seconds *= between(0.97, 1.03);
  }

  static constexpr double tile = 64;
  static constexpr double launch_seconds = 0.6e-3;

  double weights_seconds_ = 6e-3;
  double cache_read_seconds_ = 50e-9;  // For a token of context.
  double token_seconds_ = 27e-6;
  double attention_seconds_ = 1.3e-9;  // For a token, and a token of its context.
  double memory_watts_ = 200;
  double compute_watts_ = 430;
  double awake_watts_ = 70;

  std::mt19937_64 dice_;
  Nanos closes_;
  std::size_t arrived_ = 0;
  double busy_seconds_ = 0;
  std::deque<SimulatedRequest*> waiting_;
  std::vector<SimulatedRequest*> running_;
};

}  // namespace wattline
