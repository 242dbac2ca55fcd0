// Polls every sensor of the machine, on threads of its own that take no signals. No call here
// waits on a driver without a bound, and a driver that hangs holds up only its own device.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "model/device_snapshot.h"
#include "model/records.h"
#include "sensors/settings.h"

namespace wattline::sensors {

struct Job;

struct Batch {
  // In time order for each device. A GPU's first comes before its MIG instances'. A device's
  // first snapshots may lack the readings that are slow to take.
  std::vector<DeviceSnapshot> snapshots;
  std::vector<Note> notes;    // Each is given once.
  std::uint64_t dropped = 0;  // Snapshots for which there was no room since the last batch.
};

class Sampler {
 public:
  // Takes the first readings at once.
  explicit Sampler(const Settings& settings);
  // Runs these jobs in place of the machine's.
  Sampler(const Settings& settings, std::vector<Job> jobs);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  // What has come since the last call. Never waits, and is safe from any thread and after `stop`.
  Batch take();

  // Waits until every sensor has been read once or has hung. Gives one snapshot of each device,
  // GPUs first and each before its instances, and the notes that `take` has not given.
  Batch survey();
  // The same with no wait, and with each reading at the quality that its age leaves now.
  Batch latest();

  // Waits until every sensor has been read anew or has hung. One that hung before is not waited
  // for.
  void refresh(Nanos patience = 3'600 * second);
  // Stops polling the other devices.
  void keep_only(std::set<std::string> ids);

  // Reads each meter one last time, and abandons any that does not answer soon. May be repeated.
  void stop();

  // The processor time that its threads have used.
  [[nodiscard]] Nanos cpu_ns() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

// Whether a thread of any sampler is still inside a driver. If so, leave with `_exit`: the driver's
// own exit handlers would wait for that thread, or pull its memory from under it.
bool is_inside_a_driver();

}  // namespace wattline::sensors
