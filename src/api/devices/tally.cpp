#include "api/devices/tally.h"

#include <algorithm>
#include <cmath>

namespace wattline::api::devices {
namespace {

// Each edge of a window reads a value that is up to one update old.
constexpr int updates_to_resolve = 3;
// Over fewer, the edges alone could part the counter from the integral by a tenth.
constexpr int updates_to_compare = 30;
constexpr Nanos longest_pause = 3 * second;

double in_seconds(Nanos time) { return static_cast<double>(time) / second; }

// False if the reading has no value.
bool admit(const Reading& reading, Mark::Source& source) {
  source.unavailable = reading.unavailable;
  const bool has_paused = source.time != 0 && reading.timestamp - source.time > longest_pause;
  if (source.unavailable || has_paused) ++source.misses;
  return !source.unavailable;
}

// A fault says more than the lack of a meter does.
wattline_unavailable_reason reason_of(const Mark& begin, const Mark& end) {
  for (const Mark::Source& source : {end.counter, end.power, begin.counter, begin.power}) {
    const Unavailable cause = source.unavailable.value_or(Unavailable::unsupported);
    if (cause != Unavailable::unsupported) return public_reason(cause);
  }
  return WATTLINE_REASON_UNSUPPORTED;
}

}  // namespace

Tally::Tally(Nanos usual_period) : usual_period_(usual_period), mark_{.period = usual_period} {
  periods_.fill(usual_period);
}

void Tally::add(const DeviceSnapshot& device) {
  const Reading* energy = device.find(SensorUse::energy);
  const Reading* power = device.find(SensorUse::power);
  if (energy) add_counter(*energy);
  if (power) add_power(*power);
  // What stands for a GPU that could not be opened has only a cause.
  if (!energy && !power && !device.readings.empty() && device.readings.front().unavailable) {
    mark_.counter.unavailable = device.readings.front().unavailable;
  }
}

void Tally::add_counter(const Reading& reading) {
  Mark::Source& counter = mark_.counter;
  if (!admit(reading, counter)) return;
  const Change now{reading.timestamp, reading.value};
  if (counter.time == 0) {
    last_ = newer_ = older_ = now;
  } else if (now.joules > last_.joules) {
    learn_period(counter.time - last_.time, now.time - last_.time);
    last_ = now;
    if (now.time - newer_.time >= updates_to_resolve * mark_.period) {
      older_ = std::exchange(newer_, now);
    }
    const Nanos span = std::max(now.time - older_.time, mark_.period);
    mark_.counted_watts = (now.joules - older_.joules) / in_seconds(span);
  } else if (now.time - last_.time > updates_to_resolve * mark_.period) {
    mark_.counted_watts.reset();
  }
  counter.time = now.time;
  counter.joules = now.joules;
}

void Tally::add_power(const Reading& reading) {
  Mark::Source& power = mark_.power;
  if (!admit(reading, power)) return;
  if (power.time != 0) {
    power.joules += (mark_.watts + reading.value) / 2 * in_seconds(reading.timestamp - power.time);
  }
  power.time = reading.timestamp;
  mark_.watts = reading.value;
}

// Changes may lie far apart only because polls do. Two polls that agree prove a meter slow.
void Tally::learn_period(Nanos standstill, Nanos between_changes) {
  const bool is_slow = standstill > usual_period_ * 3 / 2;
  periods_[changes_++ % periods_.size()] = is_slow ? between_changes : usual_period_;
  auto sorted = periods_;
  std::ranges::sort(sorted);
  mark_.period = sorted[sorted.size() / 2];
}

wattline_device_energy energy_between(const Mark& begin, const Mark& end, Nanos duration) {
  wattline_device_energy result{.size = sizeof result, .update_period_ns = end.period};
  const bool has_counter = !begin.counter.unavailable && !end.counter.unavailable;
  const bool has_power = !begin.power.unavailable && !end.power.unavailable;
  if (!has_counter && !has_power) {
    result.reason = reason_of(begin, end);
    return result;
  }

  const bool is_short = duration < updates_to_resolve * end.period;
  const double counted = end.counter.joules - begin.counter.joules;
  const Nanos span = end.power.time - begin.power.time;
  const double watts =
      span > 0 ? (end.power.joules - begin.power.joules) / in_seconds(span) : end.watts;
  const double integral = watts * in_seconds(duration);
  const bool missed_power = end.power.misses != begin.power.misses;
  result.shorter_than_meter = is_short;
  if (has_counter && !is_short && counted > 0) {
    result.method = WATTLINE_ENERGY_COUNTER;
    result.energy_j = counted;
    result.missed_readings = end.counter.misses != begin.counter.misses;
    result.meters_disagree = has_power && !missed_power &&
                             duration >= updates_to_compare * end.period &&
                             std::abs(counted - integral) > std::max(counted, integral) / 10;
  } else if (has_power) {
    result.method = is_short ? WATTLINE_ENERGY_ESTIMATED : WATTLINE_ENERGY_INTEGRATED;
    result.energy_j = integral;
    result.missed_readings = missed_power;
    result.meters_disagree = has_counter && !is_short;  // The counter stood still.
  } else if (is_short && end.counted_watts) {
    result.method = WATTLINE_ENERGY_ESTIMATED;
    result.energy_j = *end.counted_watts * in_seconds(duration);
  } else {
    result.reason = WATTLINE_REASON_NOT_UPDATED;
  }
  return result;
}

}  // namespace wattline::api::devices
