#pragma once

#include <map>

#include "analysis/ranks/matching.h"

namespace wattline::analysis::ranks {

// Each source has one clock. They are set against that of the lowest rank that shares collectives,
// directly or through other groups.
class Clocks {
 public:
  Clocks(const Members& members, const std::vector<MatchedGroup>& groups);

  // A time stays as it is if its source has no fit.
  [[nodiscard]] Nanos aligned(std::size_t source, Nanos time) const;
  [[nodiscard]] std::vector<ClockFit> fits() const;

 private:
  bool fit_through(const Members& members, const MatchedGroup& group);

  std::map<std::size_t, ClockFit> fits_;
};

}  // namespace wattline::analysis::ranks
