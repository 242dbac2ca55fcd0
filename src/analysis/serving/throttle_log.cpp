#include "analysis/serving/throttle_log.h"

#include <sstream>

#include "model/bounds.h"

namespace wattline::serving {
namespace {

constexpr std::size_t changes_kept = 2'048;
constexpr double no_reading = -1;
// A busy GPU sits at its power cap by design, a little below the clock that it has when idle.
constexpr double usual_under_cap = 0.85;
// Throttling shows only at the next poll, which by default comes within this time.
constexpr Nanos polling_delay = 140 * millisecond;

bool has_use(const Track& sensor, SensorUse use) {
  return sensor.identity == sensor_use_keys[static_cast<std::size_t>(use)];
}

void add_change(std::vector<Poll>& changes, const Sample& sample) {
  const double value = sample.unavailable ? no_reading : sample.value;
  if (!changes.empty() && (changes.back().value == value || changes.back().time > sample.time)) {
    return;
  }
  if (changes.size() == 2 * changes_kept) {
    changes.erase(changes.begin(), changes.begin() + changes_kept);
  }
  changes.push_back({sample.time, value});
}

std::vector<Poll> ending_unknown(std::vector<Poll> changes) {
  if (!changes.empty()) changes.push_back({changes.back().time + 1, no_reading});
  return changes;
}

// Visits each part of `period` in which one known value held.
template <typename Visit>
void for_values(const std::vector<Poll>& changes, energy::Period period, Visit visit) {
  auto change = std::ranges::upper_bound(changes, period.from, {}, &Poll::time);
  if (change != changes.begin()) --change;
  for (; change != changes.end() && change->time < period.to; ++change) {
    const Nanos until = change + 1 == changes.end() ? end_of_time : change[1].time;
    if (change->value >= 0) visit(period.within({change->time, until}), change->value);
  }
}

}  // namespace

ThrottleLog::ThrottleLog(const Tracks& tracks, energy::LogOptions log)
    : tracks_(tracks), log_(std::move(log)) {}

void ThrottleLog::add(const Sample& sample) {
  const Track& sensor = tracks_[sample.track];
  const Track& device = tracks_[sensor.parent];
  if (log_.log || device.kind != TrackKind::gpu_sensors) return;
  if (has_use(sensor, SensorUse::energy) || has_use(sensor, SensorUse::power)) return;
  // A MIG instance is throttled with its GPU.
  const TrackId whole = device.parent == no_track ? sensor.parent : device.parent;
  if (gpus_.size() == limits::sensed_devices && !gpus_.contains(whole)) return;
  if (sensors_by_id_.try_emplace(device.identity, whole).second) ++news_;
  Gpu& gpu = gpus_[whole];
  if (has_use(sensor, SensorUse::throttle_reasons)) {
    add_change(gpu.reasons, sample);
  } else if (has_use(sensor, SensorUse::clock)) {
    add_change(gpu.clock_mhz, sample);
    if (!sample.unavailable) gpu.top_mhz = std::max(gpu.top_mhz, sample.value);
  } else if (has_use(sensor, SensorUse::own_processes) && !sample.unavailable && sample.value > 0) {
    if (!std::exchange(gpu.is_held, true)) ++news_;
  }
}

Slowdown ThrottleLog::Gpu::during(energy::Period period) const {
  Slowdown slowdown;
  for_values(reasons, period, [&](energy::Period part, double value) {
    const auto why =
        static_cast<std::uint64_t>(std::min(value, 0x1p62)) & ((1U << throttle_reasons.size()) - 1);
    if (why == 0) return;
    const bool is_capped = why == 1U << static_cast<int>(ThrottleReason::power_cap);
    Nanos unclocked = part.length();
    double by_clock = 0;
    for_values(clock_mhz, part, [&](energy::Period piece, double mhz) {
      if (mhz == 0) return;
      unclocked -= piece.length();
      if (is_capped && mhz >= usual_under_cap * top_mhz) return;
      by_clock += energy::ratio(piece.length(), period.length()) * (1 - mhz / top_mhz);
    });
    slowdown.by_clock += by_clock;
    // A power cap slows nothing but the clock, and heavy steps hit it by themselves.
    slowdown.most += is_capped ? by_clock + energy::ratio(unclocked, period.length())
                               : energy::ratio(part.length(), period.length());
  });
  return slowdown;
}

std::vector<energy::TracedDevice> ThrottleLog::devices_of(TrackId engine) const {
  std::vector<energy::TracedDevice> devices;
  std::istringstream given(tracks_[engine].identity);
  for (std::string uuid; std::getline(given, uuid, ',');) {
    devices.push_back({uuid, std::ssize(devices)});
  }
  if (!devices.empty()) return devices;
  for (const TrackId device : worked_) {
    if (device != no_track && tracks_.process_of(device) == tracks_.process_of(engine)) {
      devices.push_back({tracks_[device].identity, tracks_[device].number});
    }
  }
  return devices;
}

std::vector<const ThrottleLog::Gpu*> ThrottleLog::sensed_gpus_of(TrackId engine) {
  std::vector<const Gpu*> found;
  const std::vector<energy::TracedDevice> devices = devices_of(engine);
  for (const energy::TracedDevice& device : devices) {
    const auto sensors = sensors_by_id_.find(device.uuid);
    if (sensors != sensors_by_id_.end()) found.push_back(&gpus_[sensors->second]);
  }
  if (std::ranges::any_of(devices, [](auto& each) { return !each.uuid.empty(); })) return found;
  for (const auto& [track, gpu] : gpus_) {
    if (gpu.is_held) found.push_back(&gpu);
  }
  return found;
}

std::vector<const ThrottleLog::Gpu*> ThrottleLog::logged_gpus_of(TrackId engine) {
  std::vector<energy::TracedDevice> devices = devices_of(engine);
  if (devices.empty() && (log_.log->devices.size() == 1 || !log_.gpus.empty())) {
    for (std::int64_t at = 0; at < std::max<std::int64_t>(std::ssize(log_.gpus), 1); ++at) {
      devices.push_back({"", at});
    }
  }
  std::vector<const Gpu*> found;
  for (const energy::TracedDevice& device : devices) {
    const auto index =
        energy::match_in_log(*log_.log, device, devices.size() == 1, log_.gpus).logged;
    if (!index) continue;
    const auto [entry, is_new] = gpus_.try_emplace(*index);
    Gpu& gpu = entry->second;
    if (is_new) {
      const LoggedDevice& logged = log_.log->devices[*index];
      gpu.reasons = ending_unknown(logged[SensorUse::throttle_reasons]);
      gpu.clock_mhz = ending_unknown(logged[SensorUse::clock]);
      for (const Poll& poll : gpu.clock_mhz) gpu.top_mhz = std::max(gpu.top_mhz, poll.value);
    }
    found.push_back(&gpu);
  }
  return found;
}

Slowdown ThrottleLog::during(TrackId engine, energy::Period period) {
  if (period.is_empty()) return {};
  if (std::exchange(matched_at_, news_ + worked_.size()) != news_ + worked_.size()) {
    by_engine_.clear();
  }
  const auto [entry, is_new] = by_engine_.try_emplace(engine);
  if (is_new) entry->second = log_.log ? logged_gpus_of(engine) : sensed_gpus_of(engine);
  Slowdown worst;
  for (const Gpu* gpu : entry->second) {
    const Slowdown read = gpu->during(period);
    const Slowdown next = gpu->during({period.from + polling_delay, period.to + polling_delay});
    worst = {std::max(worst.by_clock, read.by_clock), std::max({worst.most, read.most, next.most})};
  }
  return {std::min(worst.by_clock, 1.0), std::min(worst.most, 1.0)};
}

}  // namespace wattline::serving
