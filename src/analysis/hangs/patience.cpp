#include "analysis/hangs/patience.h"

#include <algorithm>
#include <csignal>

namespace wattline::hangs {

Nanos Waiter::shortest_hang(bool has_cause) const {
  if (gave_up) return std::clamp(longest_ns, wait_that_ended, wait_that_timed_out);
  const Nanos least = rank.ending ? wait_that_ended : wait_that_goes_on;
  if (has_cause) return least;
  const Nanos without_pace = rank.ending ? wait_that_goes_on : wait_in_doubt;
  const Nanos usual = std::max(entered >= fewest_for_pace ? least : without_pace,
                               2 * std::min(longest_ns, end_of_time / 2));
  const bool was_aborted = rank.ending && rank.ending->signal == SIGABRT;
  return was_aborted ? std::min(usual, wait_that_timed_out) : usual;
}

bool Waiter::singles_out(const ProcessEnding& lost) const {
  const std::optional<ProcessEnding>& own = rank.ending;
  // A handler of a signal exits with 128 and its number.
  const bool was_asked = lost.signal ? !lost.is_violent() : lost.exit_status > 128;
  if (was_asked || (own && own->signal && own->signal == lost.signal)) return false;
  if (gave_up) return own ? own->exit_status != 0 : lost.exit_status != 0;
  return own && own->signal && (lost.signal || lost.exit_status > 0);
}

bool Waiter::waited_long_for(const ProcessEnding& lost, Nanos waited_ns, Nanos outlived_ns) const {
  if (singles_out(lost)) return waited_ns >= wait_that_goes_on;
  return std::min(waited_ns, outlived_ns) >= (rank.ending ? wait_in_doubt : wait_that_goes_on);
}

}  // namespace wattline::hangs
