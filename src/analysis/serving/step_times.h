// Learns from an engine's own steps how long their kinds of work take.
#pragma once

#include <array>
#include <deque>

#include "model/serving.h"

namespace wattline::serving {

// Amounts of work, or the nanoseconds that one of each takes.
struct Terms {
  enum Kind : std::uint8_t { step, prefill, decode, prefill_context, decode_context, kinds };

  std::array<double, kinds> of{};

  static Terms in(const StepPart& part) {
    const double prompt = part.prefill_tokens;
    const double context = part.context_tokens;
    // A part's drafts share one pass over its context.
    return {{0, prompt, static_cast<double>(part.decode_tokens), prompt * (context + prompt / 2),
             part.decode_tokens > 0 ? context : 0}};
  }
  void add(const Terms& other) {
    for (std::size_t kind = 0; kind < kinds; ++kind) of[kind] += other.of[kind];
  }

  // Of prices.
  [[nodiscard]] double prefill_ns(const Terms& work) const {
    return of[prefill] * work.of[prefill] + of[prefill_context] * work.of[prefill_context];
  }
  [[nodiscard]] double decode_ns(const Terms& work) const {
    return of[decode] * work.of[decode] + of[decode_context] * work.of[decode_context];
  }
  [[nodiscard]] double total_ns(const Terms& work) const {
    return of[step] * work.of[step] + prefill_ns(work) + decode_ns(work);
  }
};

// Prices are finite and never negative, and that of a step is above zero.
class StepTimes {
 public:
  static constexpr std::size_t most_remembered = 1'024;

  // A doubtful step was a first one, or throttled. It teaches only what the others do not.
  void add(const Terms& work, double time_ns, bool is_doubtful);
  // To the steps that are remembered, after which it forgets all but the last `keep`.
  void fit(std::size_t keep);

  [[nodiscard]] const Terms& prices() const { return prices_; }
  // Whether the prices are those of steps that ran at full speed.
  [[nodiscard]] bool knows_full_speed() const { return sound_.size() >= enough_sound; }

  struct Observed {
    Terms work;
    double time_ns;
    double weight = 1;
  };

 private:
  static constexpr std::size_t enough_sound = 8;
  // In the proportions of a model of a few billion parameters on a data-centre GPU.
  static constexpr Terms usual{{1, 0.005, 0.01, 0, 0}};

  std::deque<Observed> sound_;
  std::deque<Observed> doubtful_;
  std::size_t fitted_ = 0;
  std::size_t added_ = 0;
  Terms prices_ = usual;
};

}  // namespace wattline::serving
