#pragma once

#include "analysis/ranks/delays.h"
#include "analysis/ranks/job_view.h"

namespace wattline::analysis::ranks {

// Its columns are the steps of the rank that has the most or, without any, the collectives of the
// largest group.
class HeatMapper {
 public:
  explicit HeatMapper(const JobView& view);

  void add(const MatchedGroup& group, std::size_t row, const std::vector<Delay>& delays);
  [[nodiscard]] HeatMap finish() &&;

 private:
  struct Mean {
    float sum = 0;
    float count = 0;
  };
  using Cells = std::vector<std::vector<Mean>>;

  void add_to(Cells& cells, std::size_t member, Nanos time, double value) const;
  static std::vector<std::vector<float>> means_of(const Cells& cells);

  const JobView& view_;
  HeatMap map_;
  Nanos end_ = end_of_time;
  Cells late_;
};

}  // namespace wattline::analysis::ranks
