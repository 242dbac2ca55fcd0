// How long a wait must be to count as a hang. docs/hangs.md says which applies when.
#pragma once

#include "model/rank_progress.h"

namespace wattline::hangs {

inline constexpr Nanos wait_that_ended = second;
inline constexpr Nanos wait_that_goes_on = 2 * second;
inline constexpr Nanos wait_in_doubt = 10 * second;
inline constexpr Nanos wait_that_timed_out = 60 * second;
inline constexpr std::uint64_t fewest_for_pace = 4;

struct Waiter {
  const RankProgress& rank;
  bool gave_up;           // Its wait failed.
  std::uint64_t entered;  // How many such waits it has had,
  Nanos longest_ns;       // and the longest of the earlier ones.

  // `has_cause` if something else shows that the wait cannot end.
  [[nodiscard]] Nanos shortest_hang(bool has_cause) const;
  // The rank that it waited for did not merely come first in an end that was meant for all.
  [[nodiscard]] bool singles_out(const ProcessEnding& lost) const;
  // For a rank that has ended. `outlived_ns` is how long the wait went on after that.
  [[nodiscard]] bool waited_long_for(const ProcessEnding& lost, Nanos waited_ns,
                                     Nanos outlived_ns) const;
};

}  // namespace wattline::hangs
