#pragma once

#include "analysis/trends/power.h"
#include "model/energy.h"

namespace wattline::trends {

// What one device's sensors read over time.
class Readings {
 public:
  explicit Readings(Period within);

  // The use `none` stands for the device's memory.
  void add(SensorUse use, const Sample& sample);
  void add(const LoggedDevice& logged, Period period);

  // Gives all its series. A second call changes nothing.
  std::array<Series*, 6> finish(Nanos end);
  void fill(DeviceTrend& trend, const SensedDevice& device, Nanos end);

 private:
  Power counter_;
  Power gauge_;
  Held clock_;
  Held celsius_;
  Held memory_;
  Held throttled_;
};

}  // namespace wattline::trends
