#include "analysis/joules.h"

#include "analysis/energy/notes.h"

namespace wattline::analysis {
namespace {

std::vector<energy::CountedTime> counted_times(const Summary& earlier, const Source& source,
                                               bool is_from_log) {
  std::vector<energy::CountedTime> times;
  for (const SensedDevice& device : earlier.sensed) {
    const SourceSummary& its = earlier.sources[device.source];
    if (!device.is_used || !device.meter) continue;
    if (!is_from_log && its.source.machine != source.machine) continue;
    const energy::Period traced{its.source.start, its.status.end};
    times.push_back({device.id, device.index, traced.within({its.window.from, its.window.to})});
  }
  return times;
}

void credit_energy(const energy::Metered& metered, Nanos meters, bool all_linked,
                   SeriesTable<KernelTotals>& kernels, SeriesTable<SpanTotals>& spans) {
  for (SeriesId row = 0; row < metered.kernels.size(); ++row) {
    merge_energy(kernels[row].energy, metered.kernels[row]);
  }
  for (SeriesId row = 0; row < metered.ranges.size(); ++row) {
    std::optional<EnergyShare> share = metered.ranges[row];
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
               energy::LogOptions log, const Source& source, Window window, const Summary& earlier)
    : links_(links),
      is_from_log_(log.log != nullptr),
      sensing_(tracks, std::move(log), {source.start, end_of_time}, {window.from, window.to},
               {.ranges_on = [&tree](PathId path) { return tree.ranges_on(path); }},
               counted_times(earlier, source, is_from_log_)) {}

void Joules::add_kernel(const Work& work, TrackId process, SeriesId kernel, const Launch* launch) {
  const Waiting entry{
      work.track, process, work.correlation, work.name, kernel, {work.start, work.end}, kernels_++};
  if (launch || work.correlation == 0) {
    pass_on(entry, launch);
  } else {
    waiting_.push_back(entry);
  }
  while (!waiting_.empty() && kernels_ - waiting_.front().ordinal > LaunchLinks::most_waiting) {
    pass_on_oldest();
  }
}

void Joules::pass_on(const Waiting& kernel, const Launch* launch) {
  if (launch) sensing_.saw_launch();
  const PathId path = launch ? launch->path : empty_path;
  sensing_.add_work(kernel.track, kernel.run, {kernel.name, kernel.kernel, path});
}

void Joules::pass_on_oldest() {
  const Waiting oldest = waiting_.front();
  waiting_.pop_front();
  pass_on(oldest, links_.find(oldest.process, oldest.correlation));
}

void Joules::add_other(const Work& work) {
  sensing_.add_work(work.track, {work.start, work.end},
                    {.name = work.name, .is_copy = work.kind != WorkKind::kernel});
}

void Joules::add(const Sample& sample) {
  while (!waiting_.empty() && waiting_.front().run.from < energy::Sensing::due_by(sample)) {
    pass_on_oldest();
  }
  sensing_.add(sample);
}

void Joules::finish(SeriesTable<KernelTotals>& kernels, SeriesTable<SpanTotals>& spans,
                    Summary& part) {
  while (!waiting_.empty()) pass_on_oldest();
  SourceSummary& source = part.sources.front();
  std::vector<Note> notes;
  std::deque<energy::Watch>& watches = sensing_.finish(source.status, notes);
  const Nanos meters = std::ranges::count_if(watches, [](const energy::Watch& watch) {
    return watch.device.is_used && watch.metered && watch.metered->ranges_by_host_time;
  });
  for (energy::Watch& watch : watches) {
    SensedDevice& device = watch.device;
    if (device.is_used) {
      if (device.throttling) credit_throttling(watch, spans);
      if (watch.metered) {
        credit_energy(*watch.metered, meters, part.kernels_without_launch == 0, kernels, spans);
      }
      std::ranges::move(meter_notes(watch), std::back_inserter(notes));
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
}

}  // namespace wattline::analysis
