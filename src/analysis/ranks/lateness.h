// Tells the ranks of a group that are really late from those that are last by chance.
#pragma once

#include <cstddef>
#include <vector>

namespace wattline::analysis::ranks {

// A group's time in blocks: turns of its loop, or runs of collectives.
struct Blocks {
  std::vector<std::size_t> first_rows;
  std::vector<double> time_ns;
  std::vector<std::vector<double>> own_ns;  // By column and block. NaN where it was absent.
};

struct LateRank {
  std::size_t column;
  std::vector<bool> is_late;  // By block. At least one is.
};

struct Lateness {
  std::vector<LateRank> ranks;
  bool is_too_noisy = false;          // To have seen a rank that is late by 5% of the time.
  std::vector<std::size_t> suspects;  // Columns that are late by enough, but not beyond chance.
  std::vector<std::size_t> early;  // Columns that wait for the rest, if they are a quarter of all.
};

inline constexpr double least_late_share = 0.02;

// A healthy rank is named with at most that `chance`. Where neighbouring blocks are not
// independent, it first joins them.
Lateness find_late_ranks(Blocks& blocks, double chance);

// For a loop that has turned too few times for that to prove much, so that `pieces` of its turns
// are heard too. The ranks that it names are late in blocks of `turns`.
Lateness find_late_ranks(Blocks& turns, Blocks pieces, double chance);

// The columns whose delays add up to a share of the time that must not be overlooked.
std::vector<std::size_t> costly_columns(const Blocks& blocks);

}  // namespace wattline::analysis::ranks
