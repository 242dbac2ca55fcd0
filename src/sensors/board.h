#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "sensors/sampler.h"

namespace wattline::sensors {

// Joins what the jobs last read into whole snapshots, and queues those. Not thread-safe.
class Board {
 public:
  static constexpr std::size_t most_queued = 4'096;

  // An observer is given the snapshots in place of the queue.
  explicit Board(std::function<void(const DeviceSnapshot&)> observer = {})
      : observer_(std::move(observer)) {}

  // Replaces what that job gave before, and queues a snapshot of each device concerned.
  void post(std::size_t job, std::vector<DeviceSnapshot> parts, Nanos now);
  // Makes that job's readings unavailable; `expected` stands for them if it has given none.
  void fail(std::size_t job, std::vector<DeviceSnapshot> expected, Unavailable cause, Nanos now);
  void add(const Note& note);
  // From here on nothing is dropped, since a meter's last reading closes its account.
  void expect_last_readings() { is_ending_ = true; }

  Batch take() { return std::exchange(batch_, {}); }
  // Each device as of `now`, or of its last poll if that is later.
  [[nodiscard]] std::vector<DeviceSnapshot> devices(Nanos now = 0) const;

 private:
  using Parts = std::map<std::size_t, DeviceSnapshot>;  // By job.

  static DeviceSnapshot joined(const Parts& parts, Nanos now = 0);
  void publish(std::size_t job, DeviceSnapshot part, Nanos now);

  std::function<void(const DeviceSnapshot&)> observer_;
  std::map<std::string, Parts> devices_;
  std::map<std::size_t, std::vector<std::string>> ids_of_job_;
  std::set<std::string> said_;
  Batch batch_;
  bool is_ending_ = false;
};

}  // namespace wattline::sensors
