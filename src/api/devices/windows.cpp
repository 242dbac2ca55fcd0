// The C functions of energy windows.
#include "api/devices/energy_monitor.h"
#include "api/handles.h"
#include "model/bounds.h"

namespace wattline::api::devices {
namespace {

// A result, with all that it points at.
class WindowEnergy : public wattline_window_energy {
 public:
  explicit WindowEnergy(EndedWindow ended)
      : wattline_window_energy{sizeof(wattline_window_energy)}, ended_(std::move(ended)) {
    synchronization_failed = !ended_.is_synchronized;
    name = ended_.name.c_str();
    duration_ns = ended_.duration;
    devices = device_pointers_.data();
    device_count = device_pointers_.size();
    notes = note_pointers_.data();
    note_count = note_pointers_.size();
    for (const wattline_device_energy& device : ended_.devices) add(device);
  }

 private:
  void add(const wattline_device_energy& device) {
    shorter_than_meter |= device.shorter_than_meter;
    is_partial |= device.method == WATTLINE_ENERGY_NONE;
    if (device.method == WATTLINE_ENERGY_NONE) return;
    is_estimate |= device.method != WATTLINE_ENERGY_COUNTER || device.missed_readings;
    const auto add_to = [&](bool& has_sum, double& sum) {
      has_sum = true;
      sum += device.energy_j;
    };
    add_to(has_energy, energy_j);
    if (device.kind == WATTLINE_DEVICE_GPU) add_to(has_gpu_energy, gpu_energy_j);
    if (device.kind == WATTLINE_DEVICE_CPU) add_to(has_cpu_energy, cpu_energy_j);
  }

  EndedWindow ended_;
  std::vector<const wattline_device_energy*> device_pointers_ = pointers_to(ended_.devices);
  std::vector<const char*> note_pointers_ = pointers_to(ended_.notes);
};

std::unique_ptr<EnergyMonitor> monitor_for(const wattline_energy_monitor_options& options) {
  if (options.device_count > limits::sensed_devices) {
    throw Error("devices may name at most " + std::to_string(limits::sensed_devices));
  }
  std::vector<std::string> names;
  for (std::size_t at = 0; at < options.device_count; ++at) {
    const char* const* given = &required(options.devices, "devices");
    names.emplace_back(required_text(given[at], "an item of devices"));
  }
  if (names.empty()) names = {"gpu", "cpu"};
  const Nanos timeout = options.synchronize_timeout_ns;
  if (timeout < 0 || timeout > 86'400 * second) {
    throw Error("synchronize_timeout must be above zero, and at most a day");
  }
  return std::make_unique<EnergyMonitor>(names, root_for_new_monitor(options.sysfs_root),
                                         timeout == 0 ? 60 * second : timeout);
}

std::string window_name(const char* name) {
  constexpr std::size_t most_bytes = 1'024;
  if (strnlen(&required(name, "name"), most_bytes + 1) <= most_bytes) return name;
  throw Error("name may have at most " + std::to_string(most_bytes) + " bytes");
}

constinit Handles<Unforked<EnergyMonitor>> energy_monitors{"the energy monitor", most_monitors};

}  // namespace
}  // namespace wattline::api::devices

using namespace wattline;
using namespace wattline::api::devices;

wattline_status wattline_energy_monitor_create(const wattline_energy_monitor_options* options,
                                               wattline_energy_monitor* monitor) {
  WATTLINE_FORWARD(wattline_energy_monitor_create, options, monitor);
  return api::call([&] {
    api::required(monitor, "monitor") = {};
    monitor->id = energy_monitors.add(
        std::make_shared<Unforked<EnergyMonitor>>(monitor_for(read_options(options))));
  });
}

wattline_status wattline_energy_monitor_destroy(wattline_energy_monitor monitor) {
  WATTLINE_FORWARD(wattline_energy_monitor_destroy, monitor);
  return api::call([&] { energy_monitors.take(monitor.id); });
}

wattline_status wattline_window_begin(wattline_energy_monitor monitor, const char* name,
                                      const wattline_window_options* options) {
  WATTLINE_FORWARD(wattline_window_begin, monitor, name, options);
  return api::call(
      [&] { (*energy_monitors.at(monitor.id))->begin(window_name(name), read_options(options)); });
}

wattline_status wattline_window_end(wattline_energy_monitor monitor, const char* name,
                                    const wattline_window_options* options,
                                    const wattline_window_energy** energy) {
  WATTLINE_FORWARD(wattline_window_end, monitor, name, options, energy);
  return api::call([&] {
    if (energy) *energy = nullptr;
    const auto held = energy_monitors.at(monitor.id);
    if (!energy) return (*held)->discard(window_name(name));
    *energy = new WindowEnergy((*held)->end(window_name(name), read_options(options)));
  });
}

void wattline_window_energy_free(const wattline_window_energy* energy) {
  WATTLINE_FORWARD(wattline_window_energy_free, energy);
  delete static_cast<const WindowEnergy*>(energy);
}
