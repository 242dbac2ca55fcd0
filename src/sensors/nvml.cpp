// Finds NVIDIA's GPUs. The driver is started, and each GPU opened, by a job of its own, since any
// of those calls can hang.
#include <unistd.h>

#include <algorithm>

#include "sensors/driver_gate.h"
#include "sensors/nvml_gpu.h"
#include "sensors/sources.h"

namespace wattline::sensors {
namespace {

// Without persistence mode the driver starts each GPU first.
constexpr Nanos patience_to_start = 6 * second;

// Shows why there is nothing to show. Its readings have no use, since no GPU is known to be there.
DeviceSnapshot stand_in(std::string id, std::string name, Unavailable cause, Nanos time) {
  DeviceSnapshot device{std::move(id), std::move(name), "nvml"};
  for (const SensorType type :
       {SensorType::energy, SensorType::power_draw, SensorType::temperature}) {
    device.readings.push_back(reading_of({type}, {0, cause, time}));
  }
  return device;
}

DeviceSnapshot driver_stand_in(Unavailable cause, Nanos time) {
  return stand_in("nvml", "NVIDIA driver", cause, time);
}

DeviceSnapshot gpu_stand_in(unsigned index, Unavailable cause, Nanos time) {
  const std::string number = std::to_string(index);
  return stand_in("nvml:" + number, "NVIDIA GPU " + number, cause, time);
}

Note refusal_note(const std::string& what, nvmlReturn_t result) {
  const std::string missing = what + " cannot be read: ";
  if (result == NVML_ERROR_LIB_RM_VERSION_MISMATCH) {
    return {"nvml_mismatch", missing +
                                 "libnvidia-ml.so.1 and the loaded driver are of different "
                                 "versions. After an upgrade, reboot or reload the driver."};
  }
  if (cause_of(result) == Unavailable::no_permission) {
    return {"nvml_no_permission", missing +
                                      "this user may not open /dev/nvidia*. Join the group that "
                                      "owns those files, or pass the GPU to the container."};
  }
  return {"nvml_failed", missing + "NVML fails with error " + std::to_string(result) +
                             ". `nvidia-smi` may say why."};
}

// The readings that a reader gives, found by running it with no driver.
std::vector<DeviceSnapshot> layout_of(Reader (*make)(Gpu), Gpu gpu) {
  gpu.nvml = {};
  Poll poll{.now = [] { return Nanos{0}; }};
  make(std::move(gpu))(poll);
  return poll.devices;
}

void open_gpu(Gpu gpu, unsigned index, const Settings& settings, Poll& poll) {
  const nvmlReturn_t result = gpu.nvml.handle(index, &gpu.handle);
  Answer outcome{.unavailable = cause_of(result)};
  if (outcome) gpu.identity = NvmlDevice(gpu.nvml, gpu.handle, poll).identity(index, outcome);
  if (!outcome) {
    poll.devices = {gpu_stand_in(index, *outcome.unavailable, poll.now())};
    // A job is often given only some of a machine's GPUs.
    if (result != NVML_SUCCESS && outcome.unavailable != Unavailable::no_permission) {
      poll.notes = {refusal_note(poll.devices.front().name, result)};
    }
    return;
  }
  poll.jobs.push_back(
      {settings.interval, fast_reader(gpu), layout_of(fast_reader, gpu), AtEnd::owes_a_poll});
  if (settings.only_meters) {
    // Once, to learn whose instances are whose.
    if (is_split({gpu.nvml, gpu.handle, poll})) poll.jobs.push_back({.read = slow_reader(gpu)});
    return;
  }
  // Also at the end, for the Xid of a crash.
  poll.jobs.push_back({settings.slow_interval, slow_reader(gpu), layout_of(slow_reader, gpu),
                       AtEnd::tries_a_poll, 3 * second});
}

void start_driver(const Settings& settings, Poll& poll) {
  Gpu common{.nvml = {dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL)},
             .only_meters = settings.only_meters};
  if (!common.nvml.library) return;
  unsigned count = 0;
  nvmlReturn_t result =
      is_stub(common.nvml.library) ? NVML_ERROR_DRIVER_NOT_LOADED : common.nvml.init();
  guard_fork_and_exit();
  if (result == NVML_SUCCESS) result = common.nvml.count(&count);
  if (result != NVML_SUCCESS) {
    // The library is often installed on machines that have no GPU.
    const bool has_no_gpu =
        result == NVML_ERROR_DRIVER_NOT_LOADED || result == NVML_ERROR_GPU_NOT_FOUND;
    const Unavailable cause = has_no_gpu ? Unavailable::no_driver : *cause_of(result);
    poll.devices = {driver_stand_in(cause, poll.now())};
    if (!has_no_gpu) poll.notes = {refusal_note("NVIDIA's GPUs", result)};
    return;
  }
  if (settings.command != 0) {
    common.processes = std::make_shared<Processes>(settings.command, getpid());
  }
  for (unsigned index = 0; index < std::min(count, 256U); ++index) {
    poll.jobs.push_back({.read = [=](Poll& own) { open_gpu(common, index, settings, own); },
                         .expected = {gpu_stand_in(index, Unavailable::no_answer, 0)},
                         .patience = patience_to_start});
  }
}

}  // namespace

Job find_nvml(const Settings& settings) {
  return {.read = [settings](Poll& poll) { start_driver(settings, poll); },
          .expected = {driver_stand_in(Unavailable::no_answer, 0)},
          .patience = patience_to_start,
          .if_hung = {"sensor_no_answer",
                      "NVIDIA's driver did not start in time, so readings of its GPUs are missing. "
                      "If `nvidia-smi` is slow too, `sudo nvidia-smi -pm 1` keeps it started."}};
}

}  // namespace wattline::sensors
