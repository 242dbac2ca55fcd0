#include "sensors/board.h"

#include <algorithm>

#include "sensors/sensor.h"

namespace wattline::sensors {
namespace {

// 1 when fresh, 0.9 at 2.5 s and 0.5 at 20 s.
double freshness(Nanos age) {
  const auto overdue = static_cast<double>(std::max<Nanos>(age - 250 * millisecond, 0));
  return 1 / (1 + overdue / (20 * second));
}

// What the device never had stays unsupported.
void withdraw(DeviceSnapshot& part, Unavailable cause, Nanos now) {
  for (Reading& reading : part.readings) {
    if (reading.unavailable != Unavailable::unsupported) make_unavailable(reading, cause, now);
  }
}

template <typename Item>
void append(std::vector<Item>& to, const std::vector<Item>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

DeviceSnapshot Board::joined(const Parts& parts, Nanos now) {
  DeviceSnapshot whole = parts.begin()->second;
  whole.time = std::max(whole.time, now);
  for (auto next = std::next(parts.begin()); next != parts.end(); ++next) {
    whole.time = std::max(whole.time, next->second.time);
    append(whole.readings, next->second.readings);
    append(whole.heat_limits, next->second.heat_limits);
    append(whole.faults, next->second.faults);
  }
  for (Reading& reading : whole.readings) {
    reading.quality *= freshness(whole.time - reading.timestamp);
  }
  return whole;
}

void Board::publish(std::size_t job, DeviceSnapshot part, Nanos now) {
  part.time = now;
  Parts& parts = devices_[part.id];
  parts[job] = std::move(part);
  if (observer_) {
    observer_(joined(parts));
  } else if (batch_.snapshots.size() < most_queued || is_ending_) {
    batch_.snapshots.push_back(joined(parts));
  } else {
    ++batch_.dropped;
  }
}

void Board::post(std::size_t job, std::vector<DeviceSnapshot> parts, Nanos now) {
  std::vector<std::string>& ids = ids_of_job_[job];
  std::vector<std::string> gone = std::exchange(ids, {});
  for (DeviceSnapshot& part : parts) {
    std::erase(gone, part.id);
    ids.push_back(part.id);
    publish(job, std::move(part), now);
  }
  for (const std::string& id : gone) {
    Parts& known = devices_[id];
    DeviceSnapshot last = known[job];
    // A stand-in for a device that had not answered yet was never there to lose.
    const bool was_real = std::ranges::any_of(last.readings, [](const Reading& reading) {
      return reading.unavailable != Unavailable::no_answer;
    });
    if (!was_real) last.readings.clear();
    withdraw(last, Unavailable::device_lost, now);
    publish(job, std::move(last), now);
    known.erase(job);
    if (known.empty()) devices_.erase(id);
  }
}

void Board::fail(std::size_t job, std::vector<DeviceSnapshot> expected, Unavailable cause,
                 Nanos now) {
  if (const auto given = ids_of_job_.find(job); given != ids_of_job_.end()) {
    expected.clear();
    for (const std::string& id : given->second) expected.push_back(devices_[id][job]);
  } else {
    for (DeviceSnapshot& part : expected) {
      for (Reading& reading : part.readings) reading.unavailable.reset();
    }
  }
  for (DeviceSnapshot& part : expected) withdraw(part, cause, now);
  post(job, std::move(expected), now);
}

void Board::add(const Note& note) {
  if (said_.insert(note.text).second) batch_.notes.push_back(note);
}

std::vector<DeviceSnapshot> Board::devices(Nanos now) const {
  std::vector<DeviceSnapshot> all;
  all.reserve(devices_.size());
  for (const auto& [id, parts] : devices_) all.push_back(joined(parts, now));
  return all;
}

}  // namespace wattline::sensors
