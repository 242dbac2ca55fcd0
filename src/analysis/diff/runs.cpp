#include "analysis/diff/runs.h"

#include "model/estimates.h"

namespace wattline::diff {
namespace {

void add_energy(Row& row, const std::optional<EnergyShare>& energy, Nanos time) {
  if (!energy) return;
  row.course.joules = row.course.joules.value_or(0) + energy->joules;
  row.margin_j += energy->margin_j;
  row.by_host_time = row.by_host_time || energy->by_host_time;
  if (time > 0 && energy->misses_some_of(time)) {
    row.metered_share = static_cast<double>(energy->metered_ns) / static_cast<double>(time);
  }
}

// The tables have every row, and the profiles only the heaviest of each source.
void add_totals(const Summary& summary, std::map<CourseKey, Row>& rows) {
  Row& all = rows[{Subject::all_kernels, {}}];
  for (const auto& [key, kernel] : summary.kernels) {
    if (kernel.times.count() == 0) continue;
    Row& row = rows[{Subject::kernel, key}];
    row.course.whole = {kernel.times.count(), kernel.times.total()};
    row.times = kernel.times;
    row.estimate = kernel.estimate;
    add_energy(row, kernel.energy, kernel.times.total());
    if (is_collective_kernel(key.name)) continue;
    all.estimate = joined(all.estimate, all.course.whole, row.estimate, row.course.whole);
    all.course.whole.merge(row.course.whole);
  }
  for (const auto& [key, kernel] : summary.recorded_kernels) {
    if (kernel.times.count() == 0) continue;
    Row& row = rows[{Subject::recorded_kernel, key}];
    row.course.whole = {kernel.times.count(), kernel.times.total()};
    row.times = kernel.times;
    if (!kernel.lacks_some_joules) row.course.joules = kernel.use.joules;
  }
  for (const auto& [key, copy] : summary.transfers) {
    if (copy.time.count == 0) continue;
    Row& row = rows[{Subject::copy, key}];
    row.course.whole = copy.time;
    row.estimate = copy.estimate;
  }
  // A program may mark each step in both ways.
  Row our_steps;
  Row profiler_steps;
  for (const auto& [key, span] : summary.spans) {
    if (span.host.count == 0) continue;
    if (is_step_range(key.name)) {
      add_energy(key.name.str() == "step" ? our_steps : profiler_steps, span.energy, 0);
      continue;
    }
    Row& row = rows[{Subject::span, key}];
    row.course.whole = span.host;
    const bool by_host_time = span.energy && span.energy->by_host_time;
    add_energy(row, span.energy, (by_host_time ? span.host : span.kernels).total_ns);
  }
  rows[{Subject::step, {}}] = our_steps.course.joules ? our_steps : profiler_steps;
}

}  // namespace

void InRun::merge(const InRun& other) {
  count += other.count;
  time_ns += other.time_ns;
  usual_ns += other.usual_ns;
  joules += other.joules;
}

bool Row::is_whole() const {
  std::uint64_t seen = course.early;
  for (const Tally& batch : course.by_launch) accumulate(seen, batch.count);
  return !estimate && seen == course.whole.count;
}

void Row::merge(const Row& other) {
  estimate = joined(estimate, course.whole, other.estimate, other.course.whole);
  course.merge(other.course);
  by_run.resize(other.by_run.size());
  for (std::size_t run = 0; run < by_run.size(); ++run) by_run[run].merge(other.by_run[run]);
  margin_j += other.margin_j;
  metered_share = std::min(metered_share, other.metered_share);
  times.merge(other.times);
  parts.push_back(&other);
}

bool RunSources::is_of_job(const RunProfile& source) const {
  return job == source.job &&
         (world_size == source.world_size || world_size == 0 || source.world_size == 0);
}

std::vector<RunSources> sort_into_runs(const Summary& summary) {
  std::vector<RunSources> runs;
  for (const SourceSummary& source : summary.sources) {
    if (!source.was_read() || !source.profile || source.is_outside_window()) continue;
    const RunProfile& profile = *source.profile;
    auto run = std::ranges::find_if(runs, [&](const RunSources& it) {
      const auto is_taken = [&](const DimensionValue& rank) { return it.ranks.contains(rank); };
      return it.is_of_job(profile) && !it.ranks.empty() && !profile.ranks.empty() &&
             std::ranges::none_of(profile.ranks, is_taken);
    });
    if (run == runs.end()) run = runs.insert(run, {profile.job});
    run->world_size = std::max(run->world_size, profile.world_size);
    run->ranks.insert(profile.ranks.begin(), profile.ranks.end());
    run->sources.push_back(&source);
  }
  return runs;
}

Runs::Runs(const Summary& all) : summary(all), run_of_source(all.sources.size()) {
  std::vector<RunSources> runs = sort_into_runs(summary);
  if (runs.empty()) runs.emplace_back();
  for (const RunSources& run : runs) {
    for (const SourceSummary* source : run.sources) {
      run_of_source[static_cast<std::size_t>(source - summary.sources.data())] = count;
    }
    ++count;
    all_ranks.insert(run.ranks.begin(), run.ranks.end());
    ranks = std::max(ranks, run.ranks.size());
    rank_runs += static_cast<double>(std::max<std::size_t>(run.ranks.size(), 1));
  }

  add_totals(summary, rows);
  for (auto& [key, row] : rows) row.by_run.resize(count);
  for (std::size_t at = 0; at < summary.sources.size(); ++at) {
    if (!summary.sources[at].profile) continue;
    for (const auto& [key, course] : summary.sources[at].profile->courses) {
      const auto found = rows.find(key);
      if (found == rows.end()) continue;
      Row& row = found->second;
      const auto launches = static_cast<double>(course.whole.count);
      row.by_run[run_of_source[at]].merge({launches, static_cast<double>(course.whole.total_ns),
                                           launches * static_cast<double>(course.median_ns),
                                           course.joules.value_or(0)});
      Course over_time = course;
      if (key.first != Subject::step) over_time.whole = {};
      over_time.joules.reset();
      row.course.merge(over_time);
    }
  }
  has_lost_launches = summary.truncated() || summary.losses[Loss::dropped_records] > 0 ||
                      summary.losses[Loss::undelivered_records] > 0;
}

}  // namespace wattline::diff
