// A device whose sensors are files in sysfs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sensors/files.h"
#include "sensors/job.h"
#include "sensors/meter.h"

namespace wattline::sensors {

struct SensorFile {
  Sensor sensor;
  std::string path;
  std::optional<Meter> meter;  // For a counter of energy.
  Answer (*read)(const std::string& path) = read_integer;
};

struct SysfsDevice {
  DeviceSnapshot identity;
  std::string folder;  // The device is lost while this is missing.
  std::vector<SensorFile> files;
  std::string
      runtime_status;  // A file that says whether it sleeps; empty if a read cannot wake it.
  std::string meters;  // A pattern for all the meters to which one grant should extend.
  // Fills in bounds and limits. It runs before the first read, on the device's own thread, since
  // those files reach the hardware too.
  std::function<void(SysfsDevice&)> read_limits;
};

// Starts a job for the files that have a use, at the `fast` interval, and one for the others.
void add_jobs(Poll& poll, const SysfsDevice& device, Nanos fast, Nanos slow);

// Starts a job for its meters alone. A device that has none is still given, with no readings.
void add_meter_job(Poll& poll, SysfsDevice device, Nanos interval);

}  // namespace wattline::sensors
