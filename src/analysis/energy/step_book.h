#pragma once

#include "analysis/energy/charge.h"
#include "analysis/energy/cost_model.h"
#include "model/flat_map.h"

namespace wattline::energy {

// Where one meter's charges to requests go.
struct Payers {
  std::uint32_t meter = 0;
  const FindCharge* find = nullptr;  // Null if no request is kept.
};

// What one meter has charged for steps.
class StepBook {
 public:
  // The prices of each stretch, times the amounts that they were paid for.
  struct Paid {
    Terms amounts{};
    Prices sums;
  };

  // Charges as much of each step as lies in `period`.
  void charge(const Turns& turns, const CostModel& model, Period period, Payers payers);

  [[nodiscard]] double joules_above(const Floor& floor) const;
  [[nodiscard]] double seconds() const { return seconds_; }

  std::map<TrackId, Charge::Entry> accounts;
  std::map<TrackId, Paid> engines;

 private:
  double seconds_ = 0;
};

inline double above(const Charge::Entry& entry, const Floor& floor) {
  return std::max(entry.gross_j - floor.watts * entry.floor_seconds, 0.0);
}

}  // namespace wattline::energy
