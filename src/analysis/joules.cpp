#include "analysis/joules.h"

#include "analysis/energy/notes.h"

namespace wattline::analysis {
namespace {

std::vector<energy::CountedTime> counted_times(const CountedMeters& earlier, const Source& source,
                                               bool is_from_log) {
  std::vector<energy::CountedTime> times;
  for (const CountedMeter& meter : earlier) {
    if (!is_from_log && meter.machine != source.machine) continue;
    const energy::Period traced{meter.start, meter.end};
    times.push_back({meter.id, meter.index, traced.within({meter.window.from, meter.window.to})});
  }
  return times;
}

// Rows of one name that are open at once, as on the ranks of a job, share the joules of that time.
energy::Shares shared_among_groups(energy::Shares ranges, SeriesTable<SpanTotals>& spans) {
  std::vector<std::pair<SeriesId, SeriesId>> rows;  // Each with that of its name.
  std::vector<double> claimed_j(spans.size());
  for (SeriesId row = 0; row < ranges.size(); ++row) {
    const std::optional<SeriesId> name = spans.find_any_group(row);
    if (!ranges[row] || !name || *name == row || *name >= ranges.size() || !ranges[*name]) continue;
    rows.emplace_back(row, *name);
    claimed_j[*name] += ranges[row]->joules;
  }
  for (const auto& [row, name] : rows) {
    if (claimed_j[name] <= 0) continue;
    const double factor = ranges[name]->joules / claimed_j[name];
    ranges[row]->joules *= factor;
    ranges[row]->margin_j *= factor;
  }
  return ranges;
}

void credit_energy(const energy::Metered& metered, Nanos meters, bool all_linked,
                   SeriesTable<KernelTotals>& kernels, SeriesTable<SpanTotals>& spans) {
  for (SeriesId row = 0; row < metered.kernels.size(); ++row) {
    merge_energy(kernels[row].energy, metered.kernels[row]);
  }
  const energy::Shares ranges = shared_among_groups(metered.ranges, spans);
  for (SeriesId row = 0; row < ranges.size(); ++row) {
    std::optional<EnergyShare> share = ranges[row];
    // A kernel runs on one device, but every meter covers the same time of the host's.
    if (share && share->by_host_time) {
      share->metered_ns = (share->metered_ns - 1) / meters + 1;
      share->shared_ns /= meters;
    }
    merge_energy(spans[row].energy, share);
  }
  // A range launched nothing only if every kernel's launch is known.
  if (metered.ranges_by_host_time || !all_linked) return;
  for (SeriesId row = 0; row < spans.size(); ++row) {
    if (spans[row].traced_or_recorded().count == 0) merge_energy(spans[row].energy, EnergyShare{});
  }
}

void credit_throttling(const energy::Watch& watch, SeriesTable<SpanTotals>& spans) {
  for (SeriesId row = 0; row < spans.size(); ++row) {
    const Nanos time = row < watch.throttled_by_range.size() ? watch.throttled_by_range[row] : 0;
    SpanTotals& totals = spans[row];
    // Nothing says when a recorded kernel ran.
    if (!watch.is_throttled_by_host_time && totals.traced_or_recorded() != totals.kernels) continue;
    // Several devices can be throttled during one moment of the host's.
    const Nanos before = totals.throttled_ns.value_or(0);
    totals.throttled_by_host_time = watch.is_throttled_by_host_time;
    totals.throttled_ns = totals.throttled_by_host_time
                              ? std::min(std::max(before, time), totals.host.total_ns)
                              : before + std::min(time, totals.kernels.total_ns - before);
  }
}

}  // namespace

Joules::Joules(const Tracks& tracks, const RangeTree& tree, LaunchLinks& links,
               CoverageLog& coverage, energy::LogOptions log, const Source& source, Window window,
               const CountedMeters& earlier)
    : links_(links),
      is_from_log_(log.log != nullptr),
      sensing_(tracks, std::move(log), {source.start, end_of_time}, {window.from, window.to},
               {.ranges_on = [&tree](PathId path) { return tree.ranges_on(path); }},
               counted_times(earlier, source, is_from_log_)) {
  sensing_.find_untraced_through(std::bind_front(&CoverageLog::untraced_on, &coverage),
                                 std::bind_front(&CoverageLog::unrecorded_on, &coverage));
}

void Joules::add_kernel(const Work& work, TrackId process, SeriesId kernel, const Launch* launch,
                        std::uint32_t every) {
  const Waiting entry{work.track, process, work.correlation,       work.name,
                      kernel,     every,   {work.start, work.end}, kernels_++};
  if (launch || work.correlation == 0) {
    pass_on(entry, launch);
  } else {
    sensing_.expect_work(work.track);
    waiting_.push_back(entry);
  }
  while (!waiting_.empty() && kernels_ - waiting_.front().ordinal > LaunchLinks::most_waiting) {
    pass_on_oldest();
  }
}

void Joules::pass_on(const Waiting& kernel, const Launch* launch) {
  if (launch) sensing_.saw_launch();
  const PathId path = launch ? launch->path : empty_path;
  sensing_.add_work(kernel.track, kernel.run, {kernel.name, kernel.kernel, path}, kernel.every);
}

void Joules::pass_on_oldest() {
  const Waiting oldest = waiting_.front();
  waiting_.pop_front();
  pass_on(oldest, links_.find(oldest.process, oldest.correlation));
}

void Joules::add_other(const Work& work, std::uint32_t every) {
  sensing_.add_work(work.track, {work.start, work.end},
                    {.name = work.name, .is_copy = work.kind != WorkKind::kernel}, every);
}

void Joules::add(const Sample& sample) {
  while (!waiting_.empty() && waiting_.front().run.from < energy::Sensing::due_by(sample)) {
    pass_on_oldest();
  }
  sensing_.add(sample);
}

std::vector<energy::AwaitedWork> Joules::awaited() {
  std::vector<energy::AwaitedWork> all;
  all.reserve(waiting_.size());
  for (const Waiting& each : waiting_) {
    const Launch* launch = links_.find(each.process, each.correlation);
    all.push_back({each.track,
                   each.run,
                   {each.name, each.kernel, launch ? launch->path : empty_path},
                   each.every,
                   launch != nullptr});
  }
  return all;
}

const energy::Billing* Joules::add_to(SeriesTable<KernelTotals>& kernels,
                                      SeriesTable<SpanTotals>& spans, Summary& part,
                                      bool has_ended) {
  if (!has_ended && is_from_log_) return nullptr;
  SourceSummary& source = part.sources.front();
  std::vector<Note> notes;
  while (has_ended && !waiting_.empty()) pass_on_oldest();
  if (!has_ended) preview_ = sensing_.preview(source.status, awaited(), notes);
  std::deque<energy::Watch>& watches =
      has_ended ? sensing_.finish(source.status, notes) : preview_->watches;
  const Nanos meters = std::ranges::count_if(watches, [](const energy::Watch& watch) {
    return watch.device.is_used && watch.metered && watch.metered->ranges_by_host_time;
  });
  const bool level_changed =
      std::ranges::count(source.status.notes, "level_changed", &Note::code) > 0;
  for (energy::Watch& watch : watches) {
    SensedDevice& device = watch.device;
    if (device.is_used) {
      if (device.throttling) credit_throttling(watch, spans);
      if (watch.metered) {
        credit_energy(*watch.metered, meters, part.kernels_without_launch == 0, kernels, spans);
      }
      std::ranges::move(meter_notes(watch, level_changed), std::back_inserter(notes));
    } else if (is_from_log_) {
      continue;
    }
    if (device.kind != TrackKind::other_sensors || device.worst_health_since != 0) {
      part.sensed.push_back(std::move(device));
    }
  }
  std::ranges::stable_sort(part.sensed, {}, [](const SensedDevice& device) {
    return std::tuple(device.kind, !device.index, device.index, device.id);
  });
  for (Note& note : notes) source.status.add_note(std::move(note));
  return has_ended ? &sensing_.billing() : &preview_->billing;
}

}  // namespace wattline::analysis
