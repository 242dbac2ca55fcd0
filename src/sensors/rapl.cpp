// The processors' energy counters. Only a package's counts towards a total: its sub-zones are
// part of it or beside it, `psys` holds all the packages, and the MMIO zone repeats one.
#include <algorithm>

#include "sensors/sources.h"
#include "sensors/sysfs_device.h"

namespace wattline::sensors {
namespace {

constexpr double joules_per_microjoule = 1e-6;

SensorFile counter_of(const std::string& zone, std::string name, SensorUse use) {
  const Answer range = read_integer(zone + "/max_energy_range_uj");
  const std::uint64_t wraps_at = range.is_positive() ? static_cast<std::uint64_t>(range.value) : 0;
  return {{SensorType::energy, std::move(name), use, joules_per_microjoule},
          zone + "/energy_uj",
          Meter(joules_per_microjoule, wraps_at)};
}

SysfsDevice zone_device(const std::string& powercap, const std::string& id) {
  const std::string folder = powercap + id;
  std::string name = read_text(folder + "/name");
  if (name.empty()) name = id;
  const bool is_copy = !id.starts_with("intel-rapl:");
  const bool is_package = !is_copy && name.starts_with("package");
  SysfsDevice zone{
      .identity = {id, name + (is_copy ? " (MMIO copy)" : ""), "rapl",
                   is_package ? TrackKind::cpu_sensors : TrackKind::other_sensors},
      .folder = folder,
      .files = {counter_of(folder, name, is_package ? SensorUse::energy : SensorUse::none)},
      .meters = powercap + "intel-rapl:*/energy_uj"};
  for (const std::string& part : list_folder(powercap, id + ":")) {
    std::string part_name = read_text(powercap + part + "/name");
    const auto has_name = [&](const SensorFile& file) { return file.sensor.name == part_name; };
    if (part_name.empty() || std::ranges::any_of(zone.files, has_name)) part_name = part;
    zone.files.push_back(counter_of(powercap + part, part_name, SensorUse::none));
  }
  return zone;
}

// A package's memory is metered beside it, so here it is a device of its own.
void add_package_meters(Poll& poll, const std::string& powercap, const SysfsDevice& package,
                        Nanos interval) {
  add_meter_job(poll, package, interval);
  for (const std::string& id : list_folder(powercap, package.identity.id + ":")) {
    if (read_text(powercap + id + "/name") != "dram") continue;
    const SysfsDevice memory{.identity = {id, "dram", "rapl"},
                             .folder = powercap + id,
                             .files = {counter_of(powercap + id, "dram", SensorUse::energy)},
                             .meters = package.meters};
    add_meter_job(poll, memory, interval);
  }
}

}  // namespace

Job find_rapl(const Settings& settings) {
  return {.read = [settings](Poll& poll) {
    const std::string powercap = settings.sysfs_root + "/class/powercap/";
    for (const std::string& id : list_folder(powercap, "intel-rapl")) {
      if (std::ranges::count(id, ':') != 1) continue;
      const SysfsDevice zone = zone_device(powercap, id);
      if (!settings.only_meters) {
        add_jobs(poll, zone, settings.interval, settings.slow_interval);
      } else if (zone.identity.kind == TrackKind::cpu_sensors) {
        add_package_meters(poll, powercap, zone, settings.interval);
      }
    }
  }};
}

}  // namespace wattline::sensors
