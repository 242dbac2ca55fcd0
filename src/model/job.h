// What the ranks of a job show when they are set side by side. Times are on the reference clock.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/records.h"

namespace wattline {

// A process that stands for its rank.
struct JobRank {
  std::int64_t rank = 0;
  std::size_t source = 0;  // An index into `Summary::sources`.
  std::size_t log = 0;     // An index into that source's rank logs.
  std::string machine;
  std::uint64_t collectives = 0;
  std::uint64_t matched = 0;     // With those of another rank. The rest is of these.
  Nanos waiting_ns = 0;          // Until the last member had arrived.
  Nanos transfer_ns = 0;         // From then on.
  std::optional<Nanos> late_ns;  // Its mean delay behind the median of the other members.
  bool is_compared = false;      // Enough are matched for the verdict to be of this rank too.
  // If it has a source for each of a profiler's cycles: all of them, in time order from `source`.
  std::vector<std::size_t> cycles{};
};

// How far a source's clock is ahead of the reference clock, which is that of the lowest rank.
struct ClockFit {
  std::size_t source = 0;
  bool is_reference = false;
  Nanos at = 0;  // On the source's clock.
  Nanos offset_ns = 0;
  double drift = 0;    // What the offset gains in a nanosecond.
  Nanos error_ns = 0;  // Nine in ten of the aligned ends are as close as this to the reference's.
  std::uint64_t collectives = 0;

  [[nodiscard]] Nanos aligned(Nanos time) const {
    return time - offset_ns - static_cast<Nanos>(drift * static_cast<double>(time - at));
  }
};

struct JobGroup {
  std::string name;  // Empty if the input has none.
  std::vector<std::int64_t> ranks;
  std::uint64_t collectives = 0;  // That were matched.
  // Means over the ranks, of their totals.
  Nanos waiting_ns = 0;
  Nanos transfer_ns = 0;
};

enum class StragglerCause : std::uint8_t {
  unknown,
  throttled,
  slower_kernels,
  more_work,
  host_gap
};
inline constexpr std::array<std::string_view, 5> straggler_cause_names{
    "unknown", "throttled", "slower_kernels", "more_work", "host_gap"};

struct LateStretch {
  Nanos start = 0;
  Nanos end = 0;
};

// A cost in joules, which the meters only bound.
struct WaitingEnergy {
  double joules = 0;
  double low_j = 0;
  double high_j = 0;
  std::size_t metered_ranks = 0;  // It is of these alone.
};

struct Straggler {
  std::int64_t rank = 0;
  std::size_t source = 0;
  std::string machine;
  std::size_t group = 0;               // An index into `JobSummary::groups`: where it costs most.
  Nanos late_ns = 0;                   // As in `JobRank`.
  Nanos late_while_late_ns = 0;        // The same, in that group and in its stretches alone.
  std::uint64_t late_collectives = 0;  // Those of that group in its stretches.
  std::vector<LateStretch> stretches;  // At least one, in time order. At most 100.
  bool is_always_late = false;
  std::optional<std::uint64_t> first_step;  // Of its first stretch, counted from 0 in the input.
  // An estimate of how much sooner the job would have ended, were it the only straggler and on
  // time. So the costs of several do not add up.
  Nanos cost_ns = 0;
  double cost_share = 0;  // Of the time that the group's collectives span, from 0 to 1.
  std::optional<WaitingEnergy> energy;
  StragglerCause cause = StragglerCause::unknown;
  std::vector<std::string> evidence;  // A sentence each.
  // The ranks that are late elsewhere only because they waited for this one.
  std::vector<std::int64_t> passed_on_by;
};

// Ranks by steps or, where none are marked, by collectives.
struct HeatMap {
  bool is_by_steps = false;
  struct Column {
    std::uint64_t first = 0;  // Counted from 0 in the input.
    std::uint64_t count = 0;
    Nanos start = 0;
  };
  std::vector<Column> columns;  // At most 200.
  // A row for each of `JobSummary::ranks`, or none. NaN where nothing is known.
  std::vector<std::vector<float>> late_ns;  // The mean, for a collective.
  std::vector<std::vector<float>> step_ns;  // The mean.
};

enum class JobVerdict : std::uint8_t { cannot_tell, no_straggler, stragglers };
inline constexpr std::array<std::string_view, 3> job_verdict_names{"cannot_tell", "no_straggler",
                                                                   "stragglers"};

struct JobSummary {
  std::string name;  // Empty if unknown.
  std::optional<std::uint32_t> world_size;
  std::vector<JobRank> ranks;  // By rank.
  std::vector<std::int64_t> missing_ranks;
  std::vector<ClockFit> clocks;  // Only those that could be aligned.
  std::vector<JobGroup> groups;
  JobVerdict verdict = JobVerdict::cannot_tell;
  std::string why_cannot_tell;
  std::vector<Straggler> stragglers;  // The worst first.
  HeatMap heat;
  std::vector<Note> notes;  // On ranks that are missing, repeated or of another job.
};

// "0-3, 7, 9", cut short past `most_parts`. The ranks are in order.
std::string rank_list(const std::vector<std::int64_t>& ranks, std::size_t most_parts = 12);

}  // namespace wattline
