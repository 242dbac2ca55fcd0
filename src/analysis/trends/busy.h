#pragma once

#include <deque>

#include "analysis/trends/series.h"
#include "model/sampling.h"

namespace wattline::trends {

// The time in which one process may have run work that was not traced.
class Blind {
 public:
  explicit Blind(Period within) : series(within) {}

  void add(const Coverage& coverage);
  void add_work(Period run);
  void finish(Nanos end);

  Series series;

 private:
  struct Traced {
    Period submitted;
    Period ran{end_of_time, 0};
  };

  void settle_oldest();

  std::deque<Traced> traced_{{{0, end_of_time}}};  // Never empty until the end.
  Nanos seen_until_ = 0;
  std::optional<Coverage> last_;
};

// The time in which one device ran anything. Overlap counts once.
class Busy {
 public:
  explicit Busy(Period within) : series(within) {}

  // Work may come in any order within `held` records.
  void add(Period run, std::size_t held) {
    pending_.push_back(run);
    if (pending_.size() >= 2 * held) settle(held);
  }
  void finish() { settle(0); }

  Series series;
  Period active{end_of_time, 0};

 private:
  void settle(std::size_t held);

  std::vector<Period> pending_;
};

}  // namespace wattline::trends
