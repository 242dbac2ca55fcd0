// Named windows over the meters of some devices. Safe from any thread. No lock is held while it
// waits for a driver or runs the caller's code.
#pragma once

#include <map>
#include <mutex>

#include "api/devices/choice.h"
#include "api/devices/cuda_contexts.h"
#include "api/devices/tally.h"
#include "sensors/sampler.h"

namespace wattline::api::devices {

struct EndedWindow {
  std::string name;
  Nanos duration = 0;
  bool is_synchronized = false;
  std::shared_ptr<const Choice> choice;
  std::vector<wattline_device_energy> devices;  // They point into `choice`.
  std::vector<std::string> notes;
};

class EnergyMonitor {
 public:
  static constexpr std::size_t most_open = 4'096;

  EnergyMonitor(const std::vector<std::string>& names, std::string sysfs_root,
                Nanos synchronize_timeout);
  ~EnergyMonitor();

  // Each throws a Refusal if the name is open, or is not.
  void begin(const std::string& name, const wattline_window_options& options);
  EndedWindow end(const std::string& name, const wattline_window_options& options);
  void discard(const std::string& name);

 private:
  struct Window {
    std::vector<Mark> marks;
    Nanos start = 0;
    bool is_synchronized = false;
    wattline_span span{};
  };

  void observe(const DeviceSnapshot& device);
  void check_room(const std::string& name, bool may_replace) const;  // Needs the lock.
  Window take(const std::string& name);
  bool synchronize(const wattline_window_options& options);
  std::vector<Mark> fresh_marks();

  std::mutex mutex_;  // The sampler takes it while holding its own.
  std::map<std::string, Tally> tallies_;
  std::map<std::string, Window> open_;
  std::shared_ptr<const Choice> choice_;
  std::optional<std::set<std::string>> cards_;  // Those to wait for; all if there is no set.
  std::vector<std::string> notes_;
  CudaContexts cuda_;
  sensors::Sampler sampler_;  // Last, so that it stops first.
};

}  // namespace wattline::api::devices
