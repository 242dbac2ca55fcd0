// What an engine was doing at each moment, as a request that is not in a step would see it.
#pragma once

#include <deque>

#include "model/serving.h"
#include "model/shared_text.h"

namespace wattline::serving {

// The engine's time up to `time`, by what ran. The rest of it is time in which no step did.
struct Clocks {
  Nanos time = 0;
  Nanos prefilling = 0;
  Nanos other_steps = 0;
  Nanos unknown = 0;  // Around steps that are missing.
};

// A request that prefills in a step. It has no tokens if there is none.
struct Prefiller {
  RequestNumber number = 0;
  std::uint32_t tokens = 0;
  SharedText id;
};

// A step's own time, which starts no earlier than the end of the step before it.
struct Turn {
  Clocks start;
  Nanos end = 0;
  bool follows_missing = false;
  std::uint64_t missing_before = 0;  // Of the engine's steps, since the first that was seen.
  std::uint64_t prefill_tokens = 0;
  std::array<Prefiller, 2> most_prefill{};  // The largest first.

  [[nodiscard]] Nanos length() const { return end - start.time; }
  // `time` is within the turn.
  [[nodiscard]] Clocks at(Nanos time) const;
};

// No clock ever runs backwards or faster than time.
class Timeline {
 public:
  // The caller fills in who prefills. A turn stays in its place until it is forgotten.
  Turn& add(const EngineStep& step);
  void keep_last(std::size_t turns);

  // At the nearest moment that it knows, which the result gives.
  [[nodiscard]] Clocks at(Nanos time) const;
  [[nodiscard]] std::uint64_t missing_steps() const { return missing_; }

  // The last `most` of the turns that lie between the two, the newest first.
  template <typename Visit>
  void for_turns(Nanos from, Nanos to, std::size_t most, Visit visit) const {
    for (auto turn = first_after(to); turn != turns_.begin() && most > 0; --most) {
      if ((--turn)->end <= from) return;
      visit(*turn);
    }
  }

 private:
  [[nodiscard]] std::deque<Turn>::const_iterator first_after(Nanos time) const;

  std::deque<Turn> turns_;
  std::uint64_t last_number_ = 0;
  std::uint64_t missing_ = 0;
};

}  // namespace wattline::serving
