#include "sensors/sysfs_device.h"

#include <algorithm>

namespace wattline::sensors {
namespace {

Note how_to_grant(const SysfsDevice& device, const SensorFile& meter) {
  const bool is_cpu = device.identity.kind != TrackKind::gpu_sensors;
  return {is_cpu ? "cpu_energy_root_only" : "gpu_energy_root_only",
          std::string("Only root may read the ") + (is_cpu ? "CPU" : "GPU") +
              "'s energy. To grant access until the next reboot: sudo chmod a+r " +
              (device.meters.empty() ? meter.path : device.meters)};
}

bool is_meter(const SensorFile& file) {
  return file.sensor.use == SensorUse::energy || file.sensor.use == SensorUse::power;
}

void read_files(SysfsDevice& device, Poll& poll) {
  const bool is_asleep =
      !device.runtime_status.empty() && read_text(device.runtime_status).starts_with("suspend");
  if (!is_asleep && device.read_limits) std::exchange(device.read_limits, {})(device);

  DeviceSnapshot& part = poll.devices.emplace_back(device.identity);
  for (SensorFile& file : device.files) {
    Answer answer = poll.timed([&] {
      return is_asleep ? Answer{.unavailable = Unavailable::asleep} : file.read(file.path);
    });
    if (answer.unavailable == Unavailable::read_failed && !exists(device.folder)) {
      answer.unavailable = Unavailable::device_lost;
    }
    if (is_meter(file) && answer.unavailable == Unavailable::no_permission) {
      poll.notes.push_back(how_to_grant(device, file));
    }
    part.readings.push_back(
        reading_of(file.sensor, file.meter ? file.meter->advance(answer) : answer));
  }
}

}  // namespace

void add_jobs(Poll& poll, const SysfsDevice& device, Nanos fast, Nanos slow) {
  for (const bool is_fast : {true, false}) {
    SysfsDevice part = device;
    std::erase_if(part.files, [&](const SensorFile& file) {
      return is_fast == (file.sensor.use == SensorUse::none);
    });
    if (part.files.empty()) continue;
    DeviceSnapshot expected = part.identity;
    for (const SensorFile& file : part.files) {
      expected.readings.push_back(reading_of(file.sensor, {}));
    }
    poll.jobs.push_back(
        {.interval = is_fast ? fast : slow,
         .read = [own = std::move(part)](Poll& each) mutable { read_files(own, each); },
         .expected = {std::move(expected)},
         .at_end = is_fast ? AtEnd::owes_a_poll : AtEnd::nothing,
         .patience = (is_fast ? 2 : 4) * second});
  }
}

void add_meter_job(Poll& poll, SysfsDevice device, Nanos interval) {
  std::erase_if(device.files, std::not_fn(is_meter));
  if (device.files.empty()) poll.devices.push_back(device.identity);
  add_jobs(poll, device, interval, interval);
}

}  // namespace wattline::sensors
