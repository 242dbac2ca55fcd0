#pragma once

#include "analysis/ranks/matching.h"

namespace wattline::analysis::ranks {

// One rank at one collective, in nanoseconds. "Before" is since its last collective in the group.
struct Delay {
  bool is_present = false;
  double waiting = 0;    // Until the last member arrived.
  double transfer = 0;   // From then on.
  double late = 0;       // Behind the median of the other members.
  double inherited = 0;  // How much longer than they it had been in other groups' collectives.
  // Behind the median member, less what it inherited. What the others filled with work counts only
  // at the later collective that they have no work left for.
  double own = 0;
  std::optional<double> kernels;       // Their time before, if all of that was traced.
  std::optional<double> more_kernels;  // Than the other members'.
};

// Goes through a group's collectives in order. Members of one source are compared by their starts,
// and sources by their durations, so no error of the clocks gets in.
class DelayReader {
 public:
  DelayReader(const Members& members, const MatchedGroup& group);

  // By column. They last until the next call.
  const std::vector<Delay>& next();

 private:
  struct Column {
    std::vector<bool> is_rooted_here;  // By kind.
    std::uint32_t unread = 0;          // An index into its arrivals.
    double filled = 0;                 // Of its delays so far, what has held nobody yet.
  };
  // Of those present.
  struct Facts {
    std::vector<std::size_t> columns;
    std::vector<double> arrived;
    std::vector<double> in_rooted;
    std::vector<double> elsewhere;
    std::vector<double> beside;
    std::vector<double> kernels;
  };

  void gather(std::size_t column, Facts& facts);
  void place_arrivals(Facts& facts) const;

  const Members& members_;
  const MatchedGroup& group_;
  std::vector<Column> columns_;
  std::vector<std::size_t> by_source_;  // The columns.
  std::vector<Delay> delays_;
  std::optional<double> longest_transfer_;  // Of the collectives so far that no member lacks.
  std::size_t row_ = 0;
};

}  // namespace wattline::analysis::ranks
