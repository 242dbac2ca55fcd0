// The result of analysing records. Every output renders this and nothing else.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/energy.h"
#include "model/histogram.h"
#include "model/last_moments.h"
#include "model/records.h"
#include "model/serving_summary.h"

namespace wattline {

// The values of `Summary::grouped_by` for one row; empty where its tracks lack that dimension.
using Group = std::vector<std::optional<Dimension>>;

struct RowKey {
  SharedText name;
  SharedText detail;  // A range's or mark's domain; a failure's error; a metric's unit or text.
  Group group;
  // Of an instrument.
  Dimensions own{};
  InstrumentKind kind{};

  bool operator==(const RowKey&) const = default;
  bool operator<(const RowKey& other) const;
};

struct Tally {
  std::uint64_t count = 0;
  Nanos total_ns = 0;

  void add(Nanos duration) { merge({1, duration}); }
  void merge(const Tally& other) {
    accumulate(count, other.count);
    accumulate(total_ns, other.total_ns);
  }
  bool operator==(const Tally&) const = default;
};

struct KernelTotals {
  Histogram times;
  std::uint64_t failed = 0;  // These have no time.
  bool outcomes_known = true;
  LaunchShape slowest_shape;
  std::map<SharedText, Tally> by_span;  // By the innermost range around the launch.
  std::optional<EnergyShare> energy;
  std::optional<Estimate> estimate;

  [[nodiscard]] std::uint64_t executions() const { return times.count() + failed; }
  [[nodiscard]] bool is_partly_metered() const {
    return energy && energy->misses_some_of(times.total());
  }
  void merge(const KernelTotals& other);
};

// A kernel that the program timed itself. It may have been traced as well, so the two never add up.
struct RecordedKernel {
  Histogram times;  // With those that failed.
  KernelUse use;    // Its peak is the highest of any one process.
  bool peak_is_lower_bound = false;
  bool lacks_some_joules = false;  // A process ran it and reported none.
  std::map<SharedText, Tally> by_span;

  void merge(const RecordedKernel& other);
};

// Counters and histograms add up. Of gauges, each process's last value is one of `settings`.
struct MetricTotals {
  Measurement measured;
  std::uint64_t settings = 0;
  double lowest = 0;
  double highest = 0;
  double sum = 0;

  void merge(const MetricTotals& other);
};

struct SpanTotals {
  Tally host;
  Tally kernels;   // Launched inside the range, at any depth.
  Tally recorded;  // The same, of the kernels that the program timed itself.
  std::optional<EnergyShare> energy;
  // Of its kernels' time or, where those are unknown, of its own.
  std::optional<Nanos> throttled_ns;
  bool throttled_by_host_time = false;
  std::optional<Estimate> estimate;  // Of `kernels`.

  [[nodiscard]] bool is_partly_metered() const {
    return energy && energy->misses_some_of((energy->by_host_time ? host : kernels).total_ns);
  }
  [[nodiscard]] const Tally& traced_or_recorded() const {
    return kernels.count > 0 ? kernels : recorded;
  }
  void merge(const SpanTotals& other);
};

struct TransferTotals {
  WorkKind kind = WorkKind::other_copy;
  bool pageable = false;
  Tally time;
  std::int64_t bytes = 0;
  bool bytes_known = true;
  std::optional<Estimate> estimate;

  [[nodiscard]] std::optional<double> bytes_per_second() const;
  void merge(const TransferTotals& other);
};

template <typename Totals>
using Table = std::map<RowKey, Totals>;

// Past `most` rows, a new one joins "(other)".
template <typename Totals>
void add_row(Table<Totals>& table, RowKey key, Totals totals, std::size_t most, Losses& losses) {
  if (table.size() >= most && !table.contains(key)) {
    key = {"(other)", "", Group(key.group.size()), {}, key.kind};
    losses.add(Loss::series_over_limit);
  }
  const auto row = table.lower_bound(key);
  if (row != table.end() && row->first == key) return row->second.merge(totals);
  table.emplace_hint(row, std::move(key), std::move(totals));
}

// A time when a device had nothing to do, and what a host thread was in for at least half of that
// time: the thread whose launch ended it or, if that was in nothing, another of its process. A name
// is empty when nothing was recorded.
struct IdleGap {
  Nanos start = 0;
  Nanos duration_ns = 0;
  std::string thread;
  SharedText span;
  SharedText operation;
  // Both are unknown without the launch of the work that ended the gap.
  std::optional<bool> on_launching_thread;
  std::optional<bool> next_work_queued;  // Its launch had returned before the gap began.
};

struct DeviceMemory {
  std::int64_t peak_bytes = 0;
  bool peak_is_lower_bound = false;
  std::optional<std::int64_t> peak_reserved_bytes;
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::int64_t allocated_bytes = 0;
};

// One physical device as one source saw it, over all processes that used it.
struct DeviceSummary {
  std::size_t source = 0;  // An index into `Summary::sources`.
  std::string name;
  std::string uuid;
  std::int64_t index = 0;  // As the first process to use it numbers it.
  std::uint64_t capacity_bytes = 0;
  Dimensions dimensions;  // Those on which all its processes agree.
  Nanos first_work = 0;
  Nanos last_work = 0;
  Nanos busy_ns = 0;  // Overlap counts once.
  bool busy_is_lower_bound = false;
  std::vector<IdleGap> longest_gaps;
  std::optional<DeviceMemory> memory;
  bool busy_is_estimate = false;

  [[nodiscard]] bool has_work() const { return first_work != 0; }
  [[nodiscard]] Nanos active_ns() const { return last_work - first_work; }
  [[nodiscard]] Nanos idle_ns() const { return active_ns() - busy_ns; }
};

// The part of a source to report on: from its first moment, up to but without its last.
struct Window {
  Nanos from = 0;
  Nanos to = end_of_time;

  [[nodiscard]] bool contains(Nanos time) const { return time >= from && time < to; }
  [[nodiscard]] bool is_everything() const { return from == 0 && to == end_of_time; }
  bool operator==(const Window&) const = default;
};

struct Hangs;
struct JobSummary;
struct RankLogs;
struct RankProgresses;
struct RunProfile;
struct Trends;

struct SourceSummary {
  std::string path;
  Source source;
  SourceStatus status;
  Window window;
  std::optional<SampledShare> sampled;    // Empty if all was traced.
  std::optional<Nanos> timeline_start;    // Where the size cap has removed what came before.
  std::vector<LastMoments> last_moments;  // Of the processes that did not end by themselves.
  // Only a final summary has these, and only if they were asked for and there is any.
  std::shared_ptr<const RankLogs> rank_logs{};
  std::shared_ptr<const RankProgresses> rank_progress{};
  std::shared_ptr<const Trends> trends{};
  std::shared_ptr<const RunProfile> profile{};

  [[nodiscard]] bool was_read() const { return source.origin != unreadable_origin; }
  [[nodiscard]] bool is_outside_window() const;
};

struct Summary {
  std::vector<std::string> grouped_by;
  std::vector<SourceSummary> sources;
  std::vector<DeviceSummary> devices;
  std::vector<SensedDevice> sensed;
  Tariff tariff;
  Table<KernelTotals> kernels;
  Table<RecordedKernel> recorded_kernels;
  Table<MetricTotals> metrics;
  Table<SpanTotals> spans;
  Table<TransferTotals> transfers;
  Table<Tally> calls;
  Table<Tally> failures;
  Table<Tally> marks;
  std::vector<EngineSummary> engines;
  Table<BillTotals> bill;  // Its rows have no name, only a group.
  // The newest, the slowest and those that were sought, in the order of their arrival.
  std::vector<RequestSummary> requests;
  std::optional<ServingEnergy> serving_energy;
  std::uint64_t kernels_without_launch = 0;
  Losses losses;  // Of the sources and of the analysis.
  // These follow from the sources, once all are in. A merge drops them.
  std::shared_ptr<const JobSummary> job{};
  std::shared_ptr<const Hangs> hangs{};
  std::vector<Note> notes{};  // On the inputs as a whole.

  // Associative, apart from which rows join "(other)" past the limit. Both sides must be grouped
  // by the same dimensions.
  void merge(Summary other);

  // With the rows joined that agree in these dimensions. One that it was not grouped by is one that
  // no row has.
  [[nodiscard]] Summary regrouped(const std::vector<std::string>& names) const;

  [[nodiscard]] bool truncated() const;
  [[nodiscard]] Tally all_kernels() const;  // That were traced.
  [[nodiscard]] Tally all_recorded_kernels() const;
};

// The orders in which outputs list rows: the most time first.
template <typename Totals>
using Ranking = std::vector<const typename Table<Totals>::value_type*>;
Ranking<KernelTotals> ranked(const Table<KernelTotals>& table);
Ranking<RecordedKernel> ranked(const Table<RecordedKernel>& table);
Ranking<MetricTotals> ranked(const Table<MetricTotals>& table);  // By name.
Ranking<SpanTotals> ranked(const Table<SpanTotals>& table);
Ranking<TransferTotals> ranked(const Table<TransferTotals>& table);
Ranking<Tally> ranked(const Table<Tally>& table);

}  // namespace wattline
