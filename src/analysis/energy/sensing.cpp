#include "analysis/energy/sensing.h"

#include "model/bounds.h"

namespace wattline::energy {
namespace {

SensorUse use_of(const Track& sensor) {
  const auto* key = std::ranges::find(sensor_use_keys, sensor.identity);
  return key == sensor_use_keys.end() ? SensorUse::none
                                      : static_cast<SensorUse>(key - sensor_use_keys.begin());
}

}  // namespace

Sensing::Sensing(const Tracks& tracks, LogOptions log, Period traced, Period window, Units units,
                 std::vector<CountedTime> earlier)
    : tracks_(tracks),
      log_(std::move(log)),
      traced_(traced),
      window_(window),
      units_(std::move(units)),
      earlier_(std::move(earlier)) {
  std::ranges::sort(earlier_, {}, [](const CountedTime& each) { return each.period.from; });
}

Sensing::Worker* Sensing::worker_of(TrackId track) {
  const TrackId device = tracks_.device_of(track);
  if (device == no_track) return nullptr;
  if (device >= worker_by_track_.size()) worker_by_track_.resize(device + 1);
  if (Worker* known = worker_by_track_[device]) return known;
  const TracedDevice identity{tracks_[device].identity, tracks_[device].number};
  // Processes number one device differently.
  auto same = std::ranges::find_if(workers_, [&](const auto& entry) {
    return identity.uuid.empty() ? entry.first == identity : entry.first.uuid == identity.uuid;
  });
  if (same == workers_.end()) {
    if (workers_.size() == limits::sensed_devices) return nullptr;
    same = workers_.try_emplace(identity).first;
    same->second.device = device;
    relink();
  }
  return worker_by_track_[device] = &same->second;
}

void Sensing::add_work(TrackId stream, Period run, const Unit& unit, std::uint32_t every) {
  Worker* worker = worker_of(stream);
  if (!worker) return;
  units_.log(unit, run, every, worker->log);
  if (!worker->log.is_full()) return;
  link();
  make_room(worker->log, worker->watches);
}

void Sensing::open_range(const SpanBegin& span, RangeRows rows, Nanos first_start) {
  const bool is_counted = first_start >= window_.from && first_start < window_.to;
  ranges_.open(span.track, is_counted ? rows : RangeRows{}, span.time);
}

void Sensing::close_range(const SpanEnd& span) {
  ranges_.close(span.track, span.time, !span.unfinished);
  if (!ranges_.log.is_full()) return;
  link();
  std::vector<Watch*> all;
  for (Watch& watch : watches_) {
    if (watch.work.empty() || !has_launches_ || watch.device.kind == TrackKind::cpu_sensors) {
      all.push_back(&watch);
    }
  }
  make_room(ranges_.log, all);
}

void Sensing::make_room(WorkLog& log, const std::vector<Watch*>& watches) {
  const Nanos until = log.halfway();
  for (Watch* watch : watches) settle(*watch, until);
  log.forget_before(until - Meter::lookback);
  if (log.size() > WorkLog::capacity / 4 * 3) log.forget_before(until);
}

// Where kernels carry all joules to their ranges, ranges are held only for a sensor that has yet to
// answer, whose readings will be of a later time.
void Sensing::forget_unneeded_ranges(Nanos now) {
  constexpr Nanos held_for = 20 * second;
  if (now < next_forgetting_) return;
  next_forgetting_ = now + held_for / 4;
  const auto needs_them = [&](const Watch& watch) { return watch.needs_ranges(has_launches_); };
  if (std::ranges::none_of(watches_, needs_them)) ranges_.log.forget_before(now - held_for);
}

Watch& Sensing::add_watch(SensedDevice device) {
  Watch& watch = watches_.emplace_back(std::move(device), reported());
  watch.number = static_cast<std::uint32_t>(watches_.size() - 1);
  for (const auto& [id, index, period] : earlier_) {
    // A log need not give its devices any identity but their indices.
    if (id == watch.device.id && (!log_.log || index == watch.device.index)) {
      watch.counted_earlier.push_back(period);
    }
  }
  return watch;
}

Watch* Sensing::watch_of(TrackId track) {
  if (log_.log || !holds_sensors(tracks_[track].kind)) return nullptr;
  if (Watch** known = watch_by_key_.find(track)) return *known;
  const Track& source = tracks_[track];
  Watch* whole = watch_of(source.parent);
  if (watches_.size() == limits::sensed_devices) return nullptr;
  Watch& watch =
      add_watch({.id = source.identity,
                 .name = source.name,
                 .index = source.number < 0 || whole ? std::nullopt : std::optional(source.number),
                 .kind = source.kind});
  watch.whole = whole;
  if (whole) whole->is_divided = true;
  if (source.kind == TrackKind::cpu_sensors) processors_.push_back(&watch);
  relink();
  return watch_by_key_[track] = &watch;
}

Watch& Sensing::watch_of_logged(std::size_t index) {
  if (Watch** known = watch_by_key_.find(index)) return **known;
  const LoggedDevice& logged = log_.log->devices[index];
  SensedDevice device{.id = logged.uuid.empty() ? logged.bus : logged.uuid,
                      .name = logged.name,
                      .index = logged.index};
  if (!device.index && log_.log->devices.size() > 1) device.index = index;
  Watch& watch = add_watch(std::move(device));
  watch.add(logged);
  return *(watch_by_key_[index] = &watch);
}

void Sensing::add(const Sample& sample) {
  const Track& sensor = tracks_[sample.track];
  Watch* watch = watch_of(sensor.parent);
  const SensorUse use = use_of(sensor);
  if (!watch || use == SensorUse::none) return;
  add_new_engines();
  add_to(*watch, use, sample);
  if (watch->whole && use == SensorUse::own_processes) add_to(*watch->whole, use, sample);
  if (watch->device.kind == TrackKind::other_sensors && use == SensorUse::utilization) {
    for (Watch* processor : processors_) add_to(*processor, use, sample);
  }
  forget_unneeded_ranges(sample.time);

  // One device at a time, so that a live collector is never held up for long.
  const Nanos until = sample.time - patience;
  const Nanos due = until - std::max(watch->settled_until(), traced_.from);
  if (due < Meter::stretch_length * 5 / 6) return;
  if (sample.time < next_settling_ && due < 2 * Meter::stretch_length) return;
  next_settling_ = sample.time + second;
  link();
  settle(*watch, until);
  for (auto& [identity, worker] : workers_) {
    if (worker.watches == std::vector{watch}) worker.log.forget_before(until - Meter::lookback);
  }
}

void Sensing::add(const HealthChange& change) {
  Watch* watch = watch_of(change.track);
  if (!watch) return;
  watch->add(change);
  if (drafts_.contains(watch->number)) drafts_.at(watch->number).watch.add(change);
}

void Sensing::add_to(Watch& watch, SensorUse use, const Sample& sample) {
  watch.add(use, sample);
  if (drafts_.contains(watch.number)) drafts_.at(watch.number).watch.add(use, sample);
}

// Which of a log's devices is whose depends on all of the trace's, so that waits for longer.
void Sensing::relink() {
  if (!log_.log) link();
}

// A device's sensors can come up later than its first work.
void Sensing::link() {
  if (log_.log && workers_.empty()) {
    for (std::size_t at = 0; at < log_.log->devices.size(); ++at) watch_of_logged(at);
  }
  for (auto& entry : workers_) {
    const TracedDevice& identity = entry.first;
    Worker& worker = entry.second;
    const auto join = [&](Watch& watch) {
      if (std::ranges::count(worker.watches, &watch) > 0) return;
      worker.watches.push_back(&watch);
      watch.work.push_back(&worker.log);
    };
    if (log_.log) {
      if (std::exchange(worker.was_sought_in_log, true)) continue;
      const auto [logged, note] =
          match_in_log(*log_.log, identity, workers_.size() == 1, log_.gpus);
      if (note) notes_.push_back(*note);
      if (logged) join(watch_of_logged(*logged));
    } else {
      for (Watch* watch : watches_named(identity.uuid)) join(*watch);
    }
  }
  link_engines();
}

std::vector<Watch*> Sensing::watches_named(const std::string& device) {
  if (device == processor_identity) return processors_;
  for (std::size_t at = 0; log_.log && at < log_.log->devices.size(); ++at) {
    if (log_.log->devices[at].uuid == device) return {&watch_of_logged(at)};
  }
  std::vector<Watch*> named;
  for (Watch& watch : watches_) {
    if (device.empty() || watch.device.id != device) continue;
    named.push_back(watch.whole ? watch.whole : &watch);
  }
  return named;
}

Evidence Sensing::evidence_for(const Watch& watch, const Units& units) const {
  const auto untraced_in = [this, work = watch.work](Period period) {
    std::vector<Period> all;
    std::vector<Period> unrecorded;
    for (const auto& [identity, worker] : workers_) {
      if (!find_untraced_ || std::ranges::count(work, &worker.log) == 0) continue;
      std::ranges::move(find_untraced_(worker.device, period), std::back_inserter(all));
      std::ranges::move(find_unrecorded_(worker.device, period), std::back_inserter(unrecorded));
    }
    return Untraced(std::move(all), std::move(unrecorded));
  };
  return {watch.work,
          ranges_.log,
          units,
          traced_,
          without(reported(), watch.counted_earlier),
          has_launches_,
          watch.engines,
          steps_until_,
          {watch.number, find_charge_ ? &find_charge_ : nullptr},
          end_of_time,
          untraced_in};
}

void Sensing::settle(Watch& watch, Nanos until) {
  ranges_.log_open_ranges(until);
  watch.settle(until, evidence_for(watch, units_));
  std::erase_if(drafts_, [&](const auto& entry) {
    return entry.first == watch.number && entry.second.watch.settled_until() < until;
  });
}

std::deque<Watch>& Sensing::finish(const SourceStatus& status, std::vector<Note>& notes) {
  traced_.to = status.end;
  const std::optional<Note> apart = log_.log ? check_overlap(*log_.log, traced_) : std::nullopt;
  if (apart) {
    notes.push_back(*apart);
    billing_.engines.clear();
    watches_.clear();
    return watches_;
  }
  drafts_.clear();
  add_new_engines();
  link();
  ranges_.abandon_open_ranges(status.end);
  for (Watch& watch : watches_) watch.finish(evidence_for(watch, units_));
  choose_used_among(watches_, status, notes);
  return watches_;
}

void Sensing::choose_used_among(std::deque<Watch>& watches, const SourceStatus& status,
                                std::vector<Note>& notes) {
  notes.insert(notes.end(), notes_.begin(), notes_.end());
  DeviceUse usage{.is_from_log = log_.log != nullptr,
                  .has_work = !workers_.empty(),
                  .is_identified = !workers_.empty(),
                  .traces_kernels = status.level == Level::kernel};
  for (const auto& [identity, worker] : workers_) {
    usage.is_identified &= identity.uuid.starts_with("GPU-") || identity.uuid == processor_identity;
    if (worker.watches.empty())
      usage.unwatched.push_back(identity.uuid == processor_identity
                                    ? "the processor"
                                    : "device " + std::to_string(identity.index) + " of the trace");
  }
  add_use_by_engines(usage, std::ranges::any_of(watches, &Watch::has_meter), notes);
  choose_used(watches, usage, notes);
  for (Watch& watch : watches) watch.device.is_used |= watch.is_named;
}

}  // namespace wattline::energy
