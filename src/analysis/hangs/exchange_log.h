#pragma once

#include <deque>

#include "analysis/hangs/pace.h"
#include "model/rank_progress.h"

namespace wattline::hangs {

// Whether one process is kept in a send or a receive, and when it last got through to any rank.
// One that is open is no wait if the process went on with something else.
class ExchangeLog {
 public:
  // Of any collective. `is_pairwise` is about its operation.
  void add(const CollectiveEvent& event, bool is_pairwise);
  // The start of a range or a call.
  void begin_work(TrackId thread, Nanos time);

  [[nodiscard]] ExchangeProgress progress(const Names& names) const;

 private:
  struct Exchange {
    CollectiveEvent entered;
    bool is_passed_over = false;  // Its own thread has begun something since.
    Nanos failed_at = 0;
  };

  void leave(const CollectiveEvent& event);
  [[nodiscard]] bool keeps_process(const Exchange& exchange) const;

  std::deque<Exchange> open_;       // The oldest first.
  std::optional<Exchange> failed_;  // The longest, of those since anything last got through.
  Pace waits_;
  Pace silences_;
  Nanos last_contact_ = 0;
  Nanos last_begun_ = 0;
  Nanos last_collective_ = 0;  // When the last of a whole group was entered.
};

}  // namespace wattline::hangs
