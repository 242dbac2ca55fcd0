// The readings and health of every device, from a sampler that the program holds.
#include <deque>
#include <mutex>

#include "analysis/health/health.h"
#include "api/devices/monitors.h"
#include "api/handles.h"
#include "model/bounds.h"
#include "sensors/sampler.h"

namespace wattline::api::devices {
namespace {

// A result, with all that it points at.
class DeviceList : public wattline_device_list {
 public:
  DeviceList(std::vector<DeviceSnapshot> snapshots, std::vector<std::string> texts)
      : wattline_device_list{sizeof(wattline_device_list)}, notes_(std::move(texts)) {
    for (DeviceSnapshot& snapshot : snapshots) {
      device_pointers_.push_back(&entries_.emplace_back(std::move(snapshot)).device);
    }
    devices = device_pointers_.data();
    device_count = device_pointers_.size();
    notes = note_pointers_.data();
    note_count = note_pointers_.size();
  }

 private:
  struct Entry {
    explicit Entry(DeviceSnapshot given) : snapshot(std::move(given)) {
      for (const Reading& reading : snapshot.readings) readings.push_back(public_reading(reading));
      reading_pointers = pointers_to(readings);
      device = {.size = sizeof device,
                .kind = public_kind(snapshot.kind),
                .id = snapshot.id.c_str(),
                .name = snapshot.name.c_str(),
                .backend = snapshot.backend.c_str(),
                .parent_id = snapshot.parent_id.empty() ? nullptr : snapshot.parent_id.c_str(),
                .readings = reading_pointers.data(),
                .reading_count = readings.size(),
                .status = static_cast<wattline_health_status>(health.status),
                .score = health.score,
                .reasons = reasons.data(),
                .reason_count = reasons.size()};
    }

    DeviceSnapshot snapshot;
    Health health = analysis::assess(snapshot);
    std::vector<const char*> reasons = pointers_to(health.reasons);
    std::vector<wattline_sensor_reading> readings;
    std::vector<const wattline_sensor_reading*> reading_pointers;
    wattline_device_snapshot device{};
  };

  std::deque<Entry> entries_;
  std::vector<const wattline_device_snapshot*> device_pointers_;
  std::vector<std::string> notes_;
  std::vector<const char*> note_pointers_ = pointers_to(notes_);
};

class DeviceMonitor {
 public:
  explicit DeviceMonitor(const sensors::Settings& settings) : sampler_(settings) {
    keep(sampler_.survey().notes);
  }

  const wattline_device_list* read() {
    const std::lock_guard lock(mutex_);
    sensors::Batch batch = sampler_.latest();
    keep(batch.notes);
    return new DeviceList(std::move(batch.snapshots), notes_);
  }

 private:
  void keep(const std::vector<Note>& notes) {
    for (const Note& note : notes) {
      if (notes_.size() < limits::notes) notes_.push_back(note.text);
    }
  }

  sensors::Sampler sampler_;
  std::mutex mutex_;
  std::vector<std::string> notes_;
};

sensors::Settings settings_for(const wattline_device_monitor_options& options) {
  const Nanos interval = options.interval_ns == 0 ? second : options.interval_ns;
  if (interval < 10 * millisecond || interval > 10 * second) {
    throw Error("interval must be from 10 ms to 10 s");
  }
  return {.sysfs_root = root_for_new_monitor(options.sysfs_root),
          .interval = interval,
          .slow_interval = std::max(interval, std::min(10 * interval, second)),
          .observer = [](const DeviceSnapshot&) {}};  // Only the latest is ever asked for.
}

constinit Handles<Unforked<DeviceMonitor>> device_monitors{"the device monitor", most_monitors};

}  // namespace
}  // namespace wattline::api::devices

using namespace wattline;
using namespace wattline::api::devices;

wattline_status wattline_device_monitor_create(const wattline_device_monitor_options* options,
                                               wattline_device_monitor* monitor) {
  WATTLINE_FORWARD(wattline_device_monitor_create, options, monitor);
  return api::call([&] {
    api::required(monitor, "monitor") = {};
    const sensors::Settings settings = settings_for(read_options(options));
    monitor->id = device_monitors.add(
        std::make_shared<Unforked<DeviceMonitor>>(std::make_unique<DeviceMonitor>(settings)));
  });
}

wattline_status wattline_device_monitor_read(wattline_device_monitor monitor,
                                             const wattline_device_list** devices) {
  WATTLINE_FORWARD(wattline_device_monitor_read, monitor, devices);
  return api::call([&] {
    api::required(devices, "devices") = nullptr;
    *devices = (*device_monitors.at(monitor.id))->read();
  });
}

wattline_status wattline_device_monitor_destroy(wattline_device_monitor monitor) {
  WATTLINE_FORWARD(wattline_device_monitor_destroy, monitor);
  return api::call([&] { device_monitors.take(monitor.id); });
}

void wattline_device_list_free(const wattline_device_list* devices) {
  WATTLINE_FORWARD(wattline_device_list_free, devices);
  delete static_cast<const DeviceList*>(devices);
}
