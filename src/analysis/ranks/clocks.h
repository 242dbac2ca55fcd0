#pragma once

#include <map>

#include "analysis/ranks/matching.h"

namespace wattline::analysis::ranks {

// Each source has one clock. They are set against that of the lowest rank that shares collectives,
// directly or through other groups. The cycles of a process share a fit, unless one of them is far
// better off with its own.
class Clocks {
 public:
  Clocks(const Members& members, const std::vector<MatchedGroup>& groups);

  // A time stays as it is if its source has no fit. A member's source stands for all its cycles.
  [[nodiscard]] Nanos aligned(std::size_t source, Nanos time) const;
  [[nodiscard]] std::vector<ClockFit> fits() const;

 private:
  bool fit_through(const Members& members, const MatchedGroup& group);

  std::map<std::size_t, ClockFit> fits_;
  std::map<std::size_t, std::vector<Cycle>> cycles_;  // By the source of the first.
};

}  // namespace wattline::analysis::ranks
