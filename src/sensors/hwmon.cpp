// The chips of the kernel's hwmon class. Only a GPU's own meters have a use: a processor's would
// repeat RAPL's, and a board's would hold both.
#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "sensors/hwmon_gpu.h"
#include "sensors/sources.h"

namespace wattline::sensors {
namespace {

// A kind of file, such as "temp1_input": the prefix, a number and the suffix.
struct ChannelKind {
  std::string_view prefix;
  std::string_view suffix;
  SensorType type;
  double scale;
  std::string_view unit{};
};

constexpr std::array<ChannelKind, 9> channel_kinds{{
    {"energy", "_input", SensorType::energy, 1e-6},
    {"power", "_input", SensorType::power_draw, 1e-6},
    {"power", "_average", SensorType::power_draw, 1e-6},
    {"temp", "_input", SensorType::temperature, 1e-3},
    {"freq", "_input", SensorType::custom, 1e-6, "MHz"},
    {"fan", "_input", SensorType::custom, 1, "RPM"},
    {"pwm", "", SensorType::fan_speed, 1},
    {"in", "_input", SensorType::custom, 1e-3, "Volts"},
    {"curr", "_input", SensorType::custom, 1e-3, "Amperes"},
}};

bool is_of_kind(std::string_view file, const ChannelKind& kind) {
  if (!file.starts_with(kind.prefix)) return false;
  file.remove_prefix(kind.prefix.size());
  const std::size_t digits = std::min(file.find_first_not_of("0123456789"), file.size());
  return digits > 0 && file.substr(digits) == kind.suffix;
}

Answer read_duty_percent(const std::string& path) {
  const Answer duty = read_integer(path);
  return duty && duty.value > 255 ? duty.refused(Unavailable::implausible)
                                  : duty.with(duty.value * 100 / 255);
}

std::string stem_of(const std::string& path) { return path.substr(0, path.rfind('_')); }

// An input with nothing wired to it has a fault, and still gives a number.
Answer read_unless_faulty(const std::string& path) {
  const Answer answer = read_integer(path);
  return read_text(stem_of(path) + "_fault") == "1" ? answer.refused(Unavailable::unsupported)
                                                    : answer;
}

SensorFile channel_of(const std::string& path, const std::string& file, const ChannelKind& kind) {
  const std::size_t cut = kind.suffix.size();
  std::string name = read_text(path.substr(0, path.size() - cut) + "_label");
  if (name.empty()) name = file.substr(0, file.size() - cut);
  SensorFile channel{
      {.type = kind.type, .name = name, .scale = kind.scale, .unit = std::string(kind.unit)}, path};
  if (kind.unit == "MHz" && name == "sclk") channel.sensor.type = SensorType::graphics_clock;
  if (kind.unit == "MHz" && name == "mclk") channel.sensor.type = SensorType::memory_clock;
  if (kind.suffix == "_average") channel.sensor.name += " average";
  if (kind.type == SensorType::energy) channel.meter.emplace(kind.scale);
  if (kind.type == SensorType::fan_speed) channel.read = read_duty_percent;
  if (exists(stem_of(path) + "_fault")) channel.read = read_unless_faulty;
  return channel;
}

std::vector<SensorFile> channels_in(const std::string& folder) {
  std::vector<SensorFile> channels;
  const std::vector<std::string> files = list_folder(folder);
  for (const ChannelKind& kind : channel_kinds) {
    for (const std::string& file : files) {
      if (!is_of_kind(file, kind)) continue;
      const std::string path = std::filesystem::path(folder) / file;
      // A fan's file of that name switches its control, not its sensor.
      if (kind.prefix == "temp" && read_text(stem_of(path) + "_enable") == "0") continue;
      SensorFile channel = channel_of(path, file, kind);
      const auto is_namesake = [&](const SensorFile& other) {
        return other.sensor.type == channel.sensor.type && other.sensor.name == channel.sensor.name;
      };
      if (std::ranges::any_of(channels, is_namesake)) channel.sensor.name += ", " + file;
      channels.push_back(std::move(channel));
    }
  }
  return channels;
}

void read_chip_limits(SysfsDevice& chip) {
  for (SensorFile& file : chip.files) {
    Sensor& sensor = file.sensor;
    const std::string stem = stem_of(file.path);
    const auto limit = [&](const char* suffix) {
      return limit_of(sensor, read_integer(stem + suffix));
    };
    if (sensor.type == SensorType::temperature) {
      const HeatLimit heat{sensor.name, limit("_max"), limit("_crit")};
      sensor.max = limit("_emergency");
      if (!sensor.max) sensor.max = heat.critical;
      chip.identity.heat_limits.push_back(heat);
    } else if (sensor.type == SensorType::power_draw) {
      sensor.max = limit("_cap");
      if (!sensor.max) sensor.max = limit("_max");
    } else if (sensor.unit == "RPM" || sensor.unit == "Volts") {
      sensor.min = limit("_min");
      sensor.max = limit("_max");
    }
  }
}

SysfsDevice chip_in(const std::string& folder, const std::string& entry) {
  SysfsDevice chip{.folder = folder, .files = channels_in(folder), .read_limits = read_chip_limits};
  // Older drivers keep their files in the device's own folder.
  if (chip.files.empty()) chip.files = channels_in(folder + "/device");
  std::string name = read_text(folder + "/name");
  if (name.empty()) name = read_text(folder + "/device/name");
  if (name.empty()) name = entry;
  // The entry's number changes from one boot to the next, and the device's address does not.
  std::error_code error;
  const std::string address = std::filesystem::canonical(folder + "/device", error).filename();
  const bool has_address = !error && address != "device";
  chip.identity = {has_address ? name + "@" + address : name, name, "hwmon"};
  return chip;
}

// A question to a drive or a management controller is slow, and can keep it from sleeping.
bool is_best_left_alone(std::string_view driver) {
  constexpr std::array<std::string_view, 6> drivers{"nvme",     "drivetemp",   "applesmc",
                                                    "dell_smm", "power_meter", "macsmc_hwmon"};
  return std::ranges::count(drivers, driver) > 0;
}

}  // namespace

Job find_hwmon(const Settings& settings) {
  return {.read = [settings](Poll& poll) {
    const std::string chips = settings.sysfs_root + "/class/hwmon/";
    std::set<std::string> ids;
    for (const std::string& entry : list_folder(chips)) {
      SysfsDevice chip = chip_in(chips + entry, entry);
      if (!ids.insert(chip.identity.id).second) chip.identity.id += "/" + entry;
      if (settings.only_meters) {
        if (adopt_if_gpu(chip)) add_meter_job(poll, chip, settings.interval);
        continue;
      }
      const std::string driver = chip.identity.name;
      const int slowness = adopt_if_gpu(chip) ? 1 : is_best_left_alone(driver) ? 30 : 5;
      add_jobs(poll, chip, settings.interval, slowness * settings.slow_interval);
    }
  }};
}

}  // namespace wattline::sensors
