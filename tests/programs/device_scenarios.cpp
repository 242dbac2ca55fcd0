// Uses the C++ interface to devices, and prints what test_devices_cxx.py checks.
#include <dlfcn.h>
#include <unistd.h>

#include <iostream>
#include <stdexcept>

#include "wattline/energy.hpp"

namespace {

using namespace wattline;

void readings() {
  const auto core = SensorReading::create(SensorType::temperature, 65, 0, 95, "Core").value();
  const auto none = SensorReading::unavailable(SensorType::temperature).value();
  std::cout << core << "\n"
            << none << "\n"
            << *SensorReading::create(SensorType::custom, 1.5, {}, {}, std::string("Vdd"), "Volts")
            << "\n"
            << *core.value() << " " << *core.min_value() << " " << *core.max_value() << " "
            << none.value().has_value() << " " << unavailable_reason_name(*none.reason()) << "\n"
            << (core == SensorReading(core.to_c())) << (core == none) << (core != none) << "\n"
            << SensorReading::create(SensorType::energy, -1).has_value() << last_error() << "\n";
}

void health() {
  const DeviceSnapshot gpu = read_devices().value().at(0);
  std::cout << gpu.id << " " << gpu.backend << " " << (gpu.kind == DeviceKind::gpu) << "\n"
            << health_status_name(gpu.health.status) << " " << *gpu.health.score << " "
            << gpu.health.reasons.size() << "\n"
            << *gpu.reading(SensorType::temperature, "memory")->value() << " "
            << *gpu.reading(SensorType::temperature)->value() << "\n";
  const DeviceMonitor refused({"", std::chrono::milliseconds(1)});
  std::cout << bool(refused) << refused.status().message() << "\n" << refused.read().has_value();
}

double watts(const WindowEnergy& result) {
  return result.gpu_energy_j.value() / (static_cast<double>(result.duration_ns) / 1e9);
}

void windows() {
  int waits = 0;
  EnergyMonitorOptions options;
  options.synchronize = [&] { ++waits; };
  EnergyMonitor first(options);
  EnergyMonitor monitor = std::move(first);

  monitor.begin_window("outer");
  std::cout << (monitor.begin_window("outer").code() == WATTLINE_CONFLICT) << "\n";
  {
    const EnergyWindow dropped = monitor.window("inner", false);
  }
  EnergyWindow inner = monitor.window("inner", [] { throw std::runtime_error("no queue"); });
  const WindowEnergy failed = inner.end().value();
  const WindowEnergy outer = monitor.end_window("outer").value();
  std::cout << waits << " " << failed.synchronization_failed << outer.synchronization_failed << " "
            << std::uncaught_exceptions() << "\n"
            << outer.name << " " << watts(outer) << " " << outer.is_partial
            << outer.cpu_energy_j.has_value() << " " << outer.devices.at(1).energy_j.has_value()
            << unavailable_reason_name(*outer.devices.at(1).reason) << "\n"
            << inner.end().has_value() << bool(monitor.cancel_window("outer"));
  monitor.close();
  std::cout << (monitor.begin_window("late").code() == WATTLINE_INVALID_HANDLE) << "\n";
}

// Made before the driver is loaded, so it is destroyed after the driver's exit handlers have run.
struct Late {
  ~Late() {  // NOLINT(bugprone-exception-escape)
    if (!monitor) return;
    void* driver = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_NOLOAD);
    auto* answers = reinterpret_cast<long (*)()>(dlsym(driver, "fake_nvml_answers"));
    const long before = answers();
    usleep(200'000);
    std::cout << answers() - before << " " << watts(monitor->end_window("whole").value()) << " "
              << watts(EnergyMonitor().window("new").end().value()) << "\n";
  }

  EnergyMonitor* monitor = nullptr;  // Never destroyed.
} late;

}  // namespace

int main(int, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::string_view scenario = argv[1];
  if (scenario == "readings") readings();
  if (scenario == "health") health();
  if (scenario == "windows") windows();
  if (scenario == "exit") {
    late.monitor = new EnergyMonitor;
    late.monitor->begin_window("whole");
  }
}
