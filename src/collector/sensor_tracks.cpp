#include "collector/sensor_tracks.h"

#include <algorithm>

#include "analysis/health/health.h"

namespace wattline::collector {
namespace {

bool is_meter(const Reading& reading) {
  return reading.use == SensorUse::energy || reading.use == SensorUse::power;
}

// Such as "Temperature: memory (Celsius)". Older viewers show no unit unless it is in the name.
std::string track_name(const Reading& reading, const Track& device) {
  std::string name(info(reading.type).label);
  if (!reading.name.empty() && reading.name != device.name) {
    name = reading.type == SensorType::custom ? reading.name : name + ": " + reading.name;
  }
  return reading.unit.empty() ? name : name + " (" + reading.unit + ")";
}

}  // namespace

void SensorTracks::add(const DeviceSnapshot& snapshot) {
  Device* device = device_of(snapshot);
  if (!device) return;
  for (const Reading& reading : snapshot.readings) add_reading(*device, reading);
  add_health(*device, snapshot);
}

SensorTracks::Device* SensorTracks::device_of(const DeviceSnapshot& snapshot) {
  Tracks& tracks = outputs_.catalog.tracks;
  if (const auto known = devices_.find(snapshot.id); known != devices_.end()) {
    tracks.rename(known->second.track, snapshot.name);
    return &known->second;
  }
  Track track{snapshot.kind, no_track, snapshot.name, snapshot.index.value_or(-1), snapshot.id};
  if (snapshot.parent_id.empty()) {
    track.dimensions = dimensions_;
  } else if (const auto parent = devices_.find(snapshot.parent_id); parent != devices_.end()) {
    track.parent = parent->second.track;
  } else {
    // Its GPU's snapshot was dropped. On a track of its own, it would pass for a whole GPU.
    outputs_.status.losses.add(Loss::late_records);
    return nullptr;
  }
  const TrackId id = tracks.add(std::move(track), outputs_.status.losses);
  if (id == no_track) return nullptr;
  return &devices_.emplace(snapshot.id, Device{id}).first->second;
}

void SensorTracks::add_reading(Device& device, const Reading& reading) {
  Losses& losses = outputs_.status.losses;
  if (!is_valid_interval(reading.timestamp, reading.timestamp)) {
    if (reading.is_available()) losses.add(Loss::invalid_timestamps);
    return;
  }
  if (is_meter(reading) && reading.is_available() && reading.timestamp < start_) return;
  Sample sample{no_track, reading.timestamp, reading.value, reading.unavailable};
  if (!sample.unavailable && !is_plausible_sample(sample.value)) {
    sample.unavailable = Unavailable::implausible;
  }
  const SensorKey key = reading.use == SensorUse::none
                            ? SensorKey{reading.use, reading.type, reading.name}
                            : SensorKey{reading.use, SensorType::custom, ""};
  auto entry = device.sensors.find(key);
  if (entry == device.sensors.end()) {
    if (sample.unavailable && !is_meter(reading)) return;
    Tracks& tracks = outputs_.catalog.tracks;
    const TrackId track =
        tracks.add({TrackKind::sensor, device.track, track_name(reading, tracks[device.track]),
                    static_cast<int>(reading.type),
                    std::string(sensor_use_keys[static_cast<std::size_t>(reading.use)])},
                   losses);
    if (track == no_track) return;
    entry = device.sensors.emplace(key, Sensor{.last = {track}}).first;
  }
  Sensor& sensor = entry->second;
  if (sample.time <= sensor.last.time) return;  // It was not taken again.
  sample.track = sensor.last.track;
  if (sample.unavailable) {
    sample.value = 0;
  } else if (reading.type == SensorType::energy) {
    if (reading.value + sensor.joules_added < sensor.joules) {
      sensor.joules_added = sensor.joules - reading.value;
    }
    sample.value = sensor.joules = std::max(sensor.joules, reading.value + sensor.joules_added);
  }
  const bool has_changed = sensor.last.time == 0 || sample.value != sensor.last.value ||
                           sample.unavailable != sensor.last.unavailable;
  if (has_changed || (is_meter(reading) && !sample.unavailable)) outputs_.add(sample);
  sensor.last = sample;
}

void SensorTracks::add_health(Device& device, const DeviceSnapshot& snapshot) {
  Health health = analysis::assess(snapshot);
  const std::optional<HealthChange>& last = device.health;
  if (last && health.status == last->health.status && health.reasons == last->health.reasons) {
    return;
  }
  // A machine has dozens of fans and thermal zones, which are news only when something is wrong.
  const bool is_well = health.status <= HealthStatus::healthy;
  if (!last && is_well && snapshot.kind == TrackKind::other_sensors) return;
  if (!is_valid_interval(snapshot.time, snapshot.time)) {
    return outputs_.status.losses.add(Loss::invalid_timestamps);
  }
  device.health = {device.track, std::max(snapshot.time, last ? last->time : 0), std::move(health)};
  outputs_.add(*device.health);
}

void SensorTracks::interrupt(Nanos time) {
  for (auto& [id, device] : devices_) {
    for (auto& [key, sensor] : device.sensors) {
      Sample& last = sensor.last;
      if (last.unavailable) continue;
      last = {last.track, std::max(time, last.time + 1), 0, Unavailable::no_answer};
      outputs_.add(last);
    }
  }
}

}  // namespace wattline::collector
