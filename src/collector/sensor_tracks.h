#pragma once

#include <map>
#include <string>
#include <tuple>

#include "collector/outputs.h"
#include "model/device_snapshot.h"

namespace wattline::collector {

// Turns snapshots of devices into tracks, samples and changes of health. A meter is sampled at
// every poll, and any other reading when it changes. A reading gets its track once it has a value,
// and a meter at once, so that a report can say why it has none.
class SensorTracks {
 public:
  // `dimensions` are the user's, which label every device. A snapshot can repeat a meter's reading
  // from before the recording's `start`, which is left out: the first one anchors the total.
  SensorTracks(Outputs& outputs, Dimensions dimensions, Nanos start)
      : outputs_(outputs), dimensions_(std::move(dimensions)), start_(start) {}

  void add(const DeviceSnapshot& snapshot);
  // Polling has stopped for now, so no value holds past this time.
  void interrupt(Nanos time);

 private:
  struct Sensor {
    Sample last{};
    double joules = 0;        // The most that a counter of energy has shown,
    double joules_added = 0;  // and what keeps it from falling when polling starts anew.
  };
  // A reading that has a use is known by that alone, as a device has one of each.
  using SensorKey = std::tuple<SensorUse, SensorType, std::string>;
  struct Device {
    TrackId track = no_track;
    std::map<SensorKey, Sensor> sensors;
    std::optional<HealthChange> health;
  };

  Device* device_of(const DeviceSnapshot& snapshot);
  void add_reading(Device& device, const Reading& reading);
  void add_health(Device& device, const DeviceSnapshot& snapshot);

  Outputs& outputs_;
  Dimensions dimensions_;
  Nanos start_;
  std::map<std::string, Device> devices_;
};

}  // namespace wattline::collector
