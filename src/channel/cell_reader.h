#pragma once

#include <functional>
#include <limits>
#include <map>
#include <vector>

#include "channel/cells.h"
#include "channel/view.h"

namespace wattline::channel {

// One instrument, summed over its threads. Its sums are from the process's start.
struct InstrumentState {
  struct InRanges {
    std::uint64_t count = 0;
    Nanos total_ns = 0;
  };

  InstrumentKind kind = InstrumentKind::counter;
  std::uint32_t id = 0;
  Measurement measurement;
  std::map<std::vector<Label>, InRanges> by_ranges;

  double lowest_ever = std::numeric_limits<double>::max();
  double highest_ever = 0;

  // Leaves what was counted since `earlier`.
  void subtract(const InstrumentState& earlier);
};

// Reads instruments while threads write them, for the collector or for the program itself. It does
// a bounded amount of work, and gives valid measurements, whatever the bytes are.
class CellReader {
 public:
  CellReader(View& view, Since since) : view_(view), since_(index_of(since)) {}

  InstrumentState read(const Root& root);
  void read_all(const std::function<void(InstrumentState&&)>& visit);

 private:
  template <typename Block>
  const Block* take(Offset offset);
  void add_spread(const Root& root, const SpreadCell& cell, InstrumentState& state);
  void add_paths(const Root& root, InstrumentState& state);

  View& view_;
  std::size_t since_;
  std::size_t bytes_read_ = 0;
};

}  // namespace wattline::channel
