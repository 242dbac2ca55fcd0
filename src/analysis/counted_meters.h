// A meter that several sources saw at one time counts once, with the first of them.
#pragma once

#include "model/summary.h"

namespace wattline::analysis {

// A meter whose joules a source has counted.
struct CountedMeter {
  std::string machine;
  std::string id;
  std::optional<std::int64_t> index;
  Nanos start = 0;  // Of the source.
  Nanos end = 0;
  Window window;

  bool operator==(const CountedMeter&) const = default;
};
using CountedMeters = std::vector<CountedMeter>;

CountedMeters meters_counted_in(const Summary& summary);

// Those of `earlier` that `part` has too, for some of the same time. Its analysis depends on no
// others. A power log's meters are the same on every machine.
CountedMeters meters_shared_with(const Summary& part, const CountedMeters& earlier,
                                 bool is_from_log);

}  // namespace wattline::analysis
