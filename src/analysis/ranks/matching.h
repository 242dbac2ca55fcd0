#pragma once

#include "analysis/ranks/members.h"

namespace wattline::analysis::ranks {

// The joint collectives of one process group: a row for each, and a column for each rank.
struct MatchedGroup {
  static constexpr std::uint32_t absent = ~std::uint32_t{0};

  std::string name;
  bool is_of_kernels = false;
  std::vector<std::size_t> members;  // Indexes into `Members`. The first has every row.
  std::vector<std::vector<std::uint32_t>> arrivals;  // By column and row: indexes into its log's.

  [[nodiscard]] std::size_t rows() const { return arrivals.front().size(); }
  [[nodiscard]] const Arrival* at(const Members& all, std::size_t column, std::size_t row) const {
    const std::uint32_t index = arrivals[column][row];
    return index == absent ? nullptr : &all[members[column]].log->arrivals[index];
  }
};

// The largest first. Without a name, a stream stands for a group, of the ranks that end together.
std::vector<MatchedGroup> match_groups(const Members& members);

}  // namespace wattline::analysis::ranks
