// A job is a set of driver calls that may hang together. Each has a thread to itself.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/device_snapshot.h"
#include "model/records.h"
#include "sensors/sensor.h"

namespace wattline::sensors {

struct Poll;

// What a job does when the sampler stops.
enum class AtEnd : std::uint8_t {
  nothing,
  tries_a_poll,
  owes_a_poll,  // It counts as hung if that does not come soon.
};

struct Job {
  Nanos interval = 0;  // Zero for a job that runs once, to find devices.
  std::function<void(Poll&)> read;
  // What is shown, as unanswered, if the first poll hangs.
  std::vector<DeviceSnapshot> expected;
  AtEnd at_end = AtEnd::nothing;
  Nanos patience = 2 * second;  // A poll that takes longer counts as hung.
  Note if_hung;                 // By default one that names its first device.
};

// One run of a job.
struct Poll {
  std::function<Nanos()> now;
  bool is_last = false;  // The job should give back what it holds of the driver's.
  // With this job's readings only. A device that it gave before, and now leaves out, is lost.
  std::vector<DeviceSnapshot> devices;
  std::vector<Note> notes;
  std::vector<Job> jobs;  // To be started.

  template <typename Ask>
  [[nodiscard]] Answer timed(Ask ask) const {
    const Nanos before = now();
    Answer answer = ask();
    answer.time = before + (now() - before) / 2;
    return answer;
  }
};

}  // namespace wattline::sensors
