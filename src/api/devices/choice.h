// Which of the machine's meters a monitor reads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/device_snapshot.h"

namespace wattline::api::devices {

// What is known of the GPUs that this process can use.
struct Visibility {
  std::optional<std::vector<std::string>> cards;  // From CUDA itself, if it has started.
  std::optional<std::string> variable;            // CUDA_VISIBLE_DEVICES
  bool is_in_bus_order = false;                   // As CUDA_DEVICE_ORDER may ask.
};

struct Choice {
  std::vector<DeviceSnapshot> devices;  // Each once, in the order asked for.
  bool has_every_gpu = false;
  std::vector<std::string> notes;
};

// `found` is in the order of a survey. Throws an Error for a name that fits no device.
Choice choose(const std::vector<std::string>& names, const std::vector<DeviceSnapshot>& found,
              const Visibility& visibility);

}  // namespace wattline::api::devices
