// The part of `Sensing` that joins engines to meters.
#include "analysis/energy/sensing.h"

namespace wattline::energy {

void Sensing::add_engine(TrackId track) {
  const auto [entry, is_new] = billing_.engines.try_emplace(track);
  // A log without UUIDs cannot say which of its devices are the engine's.
  if (!is_new || (log_.log && log_.log->devices.front().uuid.empty())) return;
  for (std::string_view rest = tracks_[track].identity; !rest.empty();) {
    const std::size_t length = std::min(rest.find(','), rest.size());
    if (length > 0) entry->second.devices.emplace_back(rest.substr(0, length));
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
}

void Sensing::add_new_engines() {
  bool has_any = false;
  for (; tracks_seen_ < tracks_.size(); ++tracks_seen_) {
    if (tracks_[tracks_seen_].kind != TrackKind::engine) continue;
    add_engine(tracks_seen_);
    has_any = true;
  }
  if (has_any) relink();
}

void Sensing::note_if_settled(const EngineStep& step) {
  const auto is_settled = [&](const Watch* watch) { return watch->settled_until() > step.start; };
  if (has_late_steps_ || std::ranges::none_of(billing_.engines[step.engine].watches, is_settled)) {
    return;
  }
  has_late_steps_ = true;
  notes_.push_back({"overlap_outlasted_joules",
                    "A step ran beside others of its engine for too long to share all of that "
                    "time's joules. Its requests have too few, and those beside it too many."});
}

void Sensing::add(const EngineStep& step) {
  add_engine(step.engine);
  if (step.start < steps_.engine(step.engine).last_end) note_if_settled(step);
  const HeldStep& held = steps_.add(step);
  billing_.expect(held, ratio(held.period.within(window_).length(), held.period.length()));
  if (!steps_.is_full()) return;

  const Nanos until = steps_.halfway();
  // In a flood the readings of that time may not be in. The accounts can wait for them.
  if (step.end - until < Meter::overlap) {
    steps_.join_parts(until);
    if (steps_.has_room()) return;
  }
  link();
  steps_until_ = step.end;
  for (Watch& watch : watches_) {
    if (!watch.engines.empty()) settle(watch, until);
  }
  steps_until_ = end_of_time;
  for (auto& [identity, worker] : workers_) {
    const auto is_done = [&](const Watch* watch) { return watch->settled_until() >= until; };
    if (!worker.watches.empty() && std::ranges::all_of(worker.watches, is_done)) {
      worker.log.forget_before(until - Meter::lookback);
    }
  }
  steps_.forget_parts(until);
  steps_.forget_steps(until - Meter::lookback);
  if (!steps_.has_room()) steps_.forget_steps(until);
}

void Sensing::link_engines() {
  for (auto& [track, engine] : billing_.engines) {
    std::vector<Watch*> all;
    engine.devices_found = 0;
    for (const std::string& device : engine.devices) {
      const std::vector<Watch*> named = watches_named(device);
      engine.devices_found += named.empty() ? 0 : 1;
      for (Watch* watch : named) watch->is_named = true;
      all.insert(all.end(), named.begin(), named.end());
    }
    for (Watch& watch : watches_) {
      const bool can_count = !watch.whole && watch.device.kind != TrackKind::other_sensors;
      if (engine.devices.empty() && can_count) all.push_back(&watch);
    }
    for (Watch* watch : all) {
      if (std::ranges::count(engine.watches, watch) > 0) continue;
      engine.watches.push_back(watch);
      watch->engines.push_back(&steps_.engine(track));
    }
  }
}

void Sensing::add_use_by_engines(DeviceUse& usage, bool has_meter, std::vector<Note>& notes) {
  usage.engines_name_all = !billing_.engines.empty();
  for (const auto& [track, engine] : billing_.engines) {
    usage.engines_name_all &= !engine.devices.empty();
    for (const std::string& device : engine.devices) {
      if (!watches_named(device).empty() || std::ranges::count(usage.unwatched, device) > 0) {
        continue;
      }
      usage.unwatched.push_back(device);
      const std::string what = device + ", which an engine named as its device.";
      if (log_.log) {
        notes.push_back({"meter_lacks_device", log_.log->path + " has no readings of " + what});
      } else if (has_meter) {
        notes.push_back({"meter_lacks_device",
                         "No meter has the UUID " + what + " `wattline sensors` lists the UUIDs."});
      }
    }
  }
  if (!usage.engines_name_all) return;
  usage.is_identified |= !usage.has_work;
  usage.has_work = true;
}

}  // namespace wattline::energy
