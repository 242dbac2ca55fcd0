#pragma once

#include "analysis/energy/updates.h"
#include "analysis/trends/series.h"

namespace wattline::trends {

// The watts that one meter's polls show. It reads them by the rules of `energy::Meter`, so that
// they add up to the same joules.
class Power {
 public:
  Power(energy::MeterKind kind, Period within) : series(within), kind_(kind) {}

  void add(Poll poll);
  void finish() { flush(true); }

  Series series;

 private:
  void flush(bool is_last);
  void add_gauge(std::span<const Poll> polls);
  void add_counter(std::span<const Poll> polls, bool is_last);

  energy::MeterKind kind_;
  std::vector<Poll> polls_;
  Nanos spacing_ = 0;
  Nanos last_rise_ = 0;
  std::optional<Poll> counted_;  // The counter's value where the series ends.
  energy::UpdateFinder updates_;
};

}  // namespace wattline::trends
