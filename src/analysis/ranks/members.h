// Decides which of the processes that have a rank make up the job.
#pragma once

#include <set>

#include "model/job.h"
#include "model/rank_log.h"
#include "model/summary.h"

namespace wattline::analysis::ranks {

// One of several files that a process wrote one after another, with its time on its own clock.
struct Cycle {
  std::size_t source;
  Nanos from;
  Nanos to;
};

struct Member {
  std::size_t source;  // Of its first cycle.
  std::size_t index;   // Among the logs of that source.
  const RankLog* log;
  // Only if it has several. The gaps between them are in its arrivals' `untraced_ns`.
  std::vector<Cycle> cycles{};
  std::shared_ptr<const RankLog> joined_log{};
};
using Members = std::vector<Member>;
using Strangers = std::set<std::pair<std::size_t, std::size_t>>;  // Their sources and indexes.

// One for each rank of the largest job, by rank, and none of the `strangers`. It gives `job` its
// name, size, missing ranks, and notes on all that is left out.
Members choose_members(const Summary& summary, const Strangers& strangers, JobSummary& job);

// How long both were recorded, by their own clocks. Negative for the time between them.
Nanos time_in_common(const RankLog& one, const RankLog& other);

// Clocks that are further apart than this need more proof that they timed the same job.
inline constexpr Nanos usual_clock_offset = second;

}  // namespace wattline::analysis::ranks
