// The bounds on what a process may say of its groups.
#pragma once

#include <algorithm>

#include "model/collectives.h"

namespace wattline {

inline constexpr std::uint32_t most_job_ranks = 1U << 24;
inline constexpr std::size_t most_listed_ranks = 16'384;  // A larger group keeps only its size.

inline bool is_plausible(const GroupMembers& group) {
  const std::uint32_t bound = group.group == no_name ? group.size : most_job_ranks;
  const auto is_rank = [&](std::uint32_t rank) { return rank < bound; };
  return group.size > 0 && group.size <= most_job_ranks && is_rank(group.own_rank.value_or(0)) &&
         (group.ranks.empty() || group.ranks.size() == group.size) &&
         group.ranks.size() <= most_listed_ranks && std::ranges::all_of(group.ranks, is_rank);
}

}  // namespace wattline
