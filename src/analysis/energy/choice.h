// Which of a machine's meters make up a run's energy.
#pragma once

#include <deque>

#include "analysis/energy/watch.h"

namespace wattline::energy {

struct DeviceUse {
  bool is_from_log = false;
  bool has_work = false;  // On any device.
  bool is_identified =
      false;  // Each device with work is known by a UUID of NVML's, or is a processor.
  bool traces_kernels = false;
  bool engines_name_all = false;       // There are engines, and each has named its devices.
  std::vector<std::string> unwatched;  // Devices that ran work and have no sensors, as labels.
};

// Sets `is_used` of finished watches, and notes what that leaves out or takes in.
void choose_used(std::deque<Watch>& watches, const DeviceUse& use, std::vector<Note>& notes);

}  // namespace wattline::energy
