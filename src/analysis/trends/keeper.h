#pragma once

#include <memory>

#include "model/meter_log.h"
#include "model/summary.h"

namespace wattline::trends {

// Makes the `Trends` of one source.
class Keeper {
 public:
  // A `log` takes the place of the source's own sensors; see `energy::match_in_log`.
  Keeper(const Tracks& tracks, Window window, std::shared_ptr<const MeterLog> log,
         std::vector<std::string> log_gpus);
  ~Keeper();

  // Has an effect only before the first record.
  void start_no_earlier_than(Nanos time);
  void add(const Work& work, bool can_be_sampled);
  void add(const MemoryChange& change);
  void add(const Sample& sample);
  void add(const Coverage& coverage);

  // `part` is the summary of that source alone. Null if nothing is known over time.
  std::shared_ptr<const Trends> finish(const Summary& part);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Widens the bins of all sources until together they are within their memory. What is left does not
// depend on when it is called.
void bound_trends(Summary& summary);

}  // namespace wattline::trends
