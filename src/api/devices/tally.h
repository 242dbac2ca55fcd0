// One device's running account of energy, and a window's share of it.
#pragma once

#include <array>
#include <optional>

#include "api/devices/monitors.h"

namespace wattline::api::devices {

// Where the account stood at one poll.
struct Mark {
  struct Source {
    std::optional<Unavailable> unavailable = Unavailable::unsupported;  // At that poll.
    Nanos time = 0;     // Of its last good reading, or 0.
    double joules = 0;  // From any starting point.
    std::uint64_t misses = 0;
  };

  Source counter;
  Source power;
  double watts = 0;
  std::optional<double> counted_watts;  // Over the counter's last few updates, while it moves.
  Nanos period = 0;
};

class Tally {
 public:
  // The meter is taken to update at `usual_period` until it is seen to be slower.
  explicit Tally(Nanos usual_period);

  void add(const DeviceSnapshot& device);
  [[nodiscard]] const Mark& mark() const { return mark_; }

 private:
  struct Change {
    Nanos time = 0;  // When the counter was first seen at this value.
    double joules = 0;
  };

  void add_counter(const Reading& reading);
  void add_power(const Reading& reading);
  void learn_period(Nanos standstill, Nanos between_changes);

  Nanos usual_period_;
  Mark mark_;
  std::array<Nanos, 5> periods_{};
  std::size_t changes_ = 0;
  Change last_;
  Change newer_;
  Change older_;  // At least three updates before `newer_`, once there have been so many.
};

// Without the device's kind, id and name.
wattline_device_energy energy_between(const Mark& begin, const Mark& end, Nanos duration);

}  // namespace wattline::api::devices
