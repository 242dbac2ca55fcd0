// The two jobs of one NVIDIA GPU. Each reads the device's limits on its first poll.
#pragma once

#include <memory>

#include "sensors/nvml_library.h"
#include "sensors/processes.h"

namespace wattline::sensors {

struct Gpu {
  Nvml nvml;
  nvmlDevice_t handle = nullptr;
  DeviceSnapshot identity;
  std::shared_ptr<Processes> processes;  // Of all the GPUs. Null if no command is recorded.
  bool only_meters = false;
};

using Reader = std::function<void(Poll&)>;

// Energy, power, utilisation, the clock, the temperature and throttling; or only the first two.
Reader fast_reader(Gpu gpu);
// All the rest, and the MIG instances.
Reader slow_reader(Gpu gpu);

inline bool is_split(const NvmlDevice& gpu) {
  unsigned current = 0;
  unsigned pending = 0;
  return gpu.call(gpu.nvml.mig_mode, &current, &pending) && current == NVML_DEVICE_MIG_ENABLE;
}

// Adds the readings of memory, and of the processes that use it, to a GPU's or an instance's.
void read_occupants(const NvmlDevice& device, Processes* processes, DeviceSnapshot& into);

}  // namespace wattline::sensors
