#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "model/device_snapshot.h"

namespace wattline::sensors {

struct Settings {
  std::string sysfs_root = "/sys";
  Nanos interval = 100 * millisecond;  // The mean; each is 0.6 to 1.4 times this.
  // Called from any thread, and never after the sampler stops. If empty, the wall clock is used.
  std::function<Nanos()> now;
  pid_t command = 0;             // The recorded command; 0 if there is none.
  Nanos slow_interval = second;  // For a GPU's slow calls. Other chips wait a multiple of it.
  // Reads only the energy and power of GPUs, packages and their memory.
  bool only_meters = false;
  // Is given each snapshot in place of `take`. It must be quick, and must not call the sampler.
  std::function<void(const DeviceSnapshot&)> observer;
};

}  // namespace wattline::sensors
