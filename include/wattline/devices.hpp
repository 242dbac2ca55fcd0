// Sensor readings, and the health of devices.
#ifndef WATTLINE_DEVICES_HPP
#define WATTLINE_DEVICES_HPP

#include <chrono>
#include <iosfwd>
#include <memory>
#include <utility>

#include "wattline/base.hpp"
#include "wattline/c/devices.h"

namespace wattline {
inline namespace WATTLINE_EDITION {

enum class SensorType : std::uint8_t {
  temperature = WATTLINE_SENSOR_TEMPERATURE,
  power_draw = WATTLINE_SENSOR_POWER_DRAW,
  energy = WATTLINE_SENSOR_ENERGY,
  compute_utilization = WATTLINE_SENSOR_COMPUTE_UTILIZATION,
  memory_utilization = WATTLINE_SENSOR_MEMORY_UTILIZATION,
  fan_speed = WATTLINE_SENSOR_FAN_SPEED,
  graphics_clock = WATTLINE_SENSOR_GRAPHICS_CLOCK,
  memory_clock = WATTLINE_SENSOR_MEMORY_CLOCK,
  memory_used_bytes = WATTLINE_SENSOR_MEMORY_USED_BYTES,
  memory_total_bytes = WATTLINE_SENSOR_MEMORY_TOTAL_BYTES,
  memory_free_bytes = WATTLINE_SENSOR_MEMORY_FREE_BYTES,
  pcie_link_generation = WATTLINE_SENSOR_PCIE_LINK_GENERATION,
  pcie_link_width = WATTLINE_SENSOR_PCIE_LINK_WIDTH,
  pcie_throughput_tx = WATTLINE_SENSOR_PCIE_THROUGHPUT_TX,
  pcie_throughput_rx = WATTLINE_SENSOR_PCIE_THROUGHPUT_RX,
  throttling_status = WATTLINE_SENSOR_THROTTLING_STATUS,
  power_throttling_status = WATTLINE_SENSOR_POWER_THROTTLING_STATUS,
  error_count = WATTLINE_SENSOR_ERROR_COUNT,
  custom = WATTLINE_SENSOR_CUSTOM,
};

enum class UnavailableReason : std::uint8_t {
  unsupported = WATTLINE_REASON_UNSUPPORTED,
  no_permission = WATTLINE_REASON_NO_PERMISSION,
  no_driver = WATTLINE_REASON_NO_DRIVER,
  read_failed = WATTLINE_REASON_READ_FAILED,
  implausible_value = WATTLINE_REASON_IMPLAUSIBLE_VALUE,
  no_answer = WATTLINE_REASON_NO_ANSWER,
  device_lost = WATTLINE_REASON_DEVICE_LOST,
  asleep = WATTLINE_REASON_ASLEEP,
  not_updated = WATTLINE_REASON_NOT_UPDATED,
};

enum class HealthStatus : std::uint8_t {
  unknown = WATTLINE_HEALTH_UNKNOWN,
  healthy = WATTLINE_HEALTH_HEALTHY,
  warning = WATTLINE_HEALTH_WARNING,
  critical = WATTLINE_HEALTH_CRITICAL,
  offline = WATTLINE_HEALTH_OFFLINE,
  error = WATTLINE_HEALTH_ERROR,
};

enum class DeviceKind : std::uint8_t {
  other = WATTLINE_DEVICE_OTHER,
  gpu = WATTLINE_DEVICE_GPU,
  cpu = WATTLINE_DEVICE_CPU,
};

// Each is null for a number that is none.
inline const char* sensor_type_name(SensorType type) {
  return wattline_sensor_type_name(static_cast<wattline_sensor_type>(type));
}
inline const char* sensor_type_unit(SensorType type) {
  return wattline_sensor_type_unit(static_cast<wattline_sensor_type>(type));
}
inline const char* unavailable_reason_name(UnavailableReason reason) {
  return wattline_unavailable_reason_name(static_cast<wattline_unavailable_reason>(reason));
}
inline const char* health_status_name(HealthStatus status) {
  return wattline_health_status_name(static_cast<wattline_health_status>(status));
}

namespace detail {

template <typename Value>
std::optional<Value> value_if(bool has_value, Value value) {
  return has_value ? std::optional<Value>(value) : std::nullopt;
}

inline std::optional<UnavailableReason> reason_from(wattline_unavailable_reason reason) {
  return value_if(reason != WATTLINE_REASON_NONE, static_cast<UnavailableReason>(reason));
}

inline void destroy(wattline_device_monitor monitor) { wattline_device_monitor_destroy(monitor); }
inline void destroy(wattline_energy_monitor monitor) { wattline_energy_monitor_destroy(monitor); }

// Owns one of C's monitors. It is true while it is open; if it could not be made, `status` says
// why.
template <typename CHandle>
class Monitor {
 public:
  Monitor(Monitor&& other) noexcept
      : handle_(std::exchange(other.handle_, {})), status_(std::move(other.status_)) {}
  Monitor& operator=(Monitor&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(status_, other.status_);
    return *this;
  }
  ~Monitor() { close(); }

  // Stops its threads. No other thread may be using this object.
  void close() {
    if (*this) destroy(std::exchange(handle_, {}));
  }
  explicit operator bool() const { return handle_.id != 0; }
  [[nodiscard]] Status status() const { return status_; }
  [[nodiscard]] CHandle c_handle() const { return handle_; }

 protected:
  Monitor() = default;

  CHandle handle_{};
  Status status_;
};

}  // namespace detail

// What a sensor said at one moment.
class SensorReading {
 public:
  // Available, taken now, at quality 1. Only a custom reading takes a unit other than its type's.
  static std::optional<SensorReading> create(SensorType sensor_type, double value,
                                             std::optional<double> min_value = {},
                                             std::optional<double> max_value = {}, Text name = {},
                                             Text unit = {}) {
    detail::CTexts texts;
    auto made = detail::sized<wattline_sensor_reading>();
    const wattline_status status = wattline_sensor_reading_create(
        static_cast<wattline_sensor_type>(sensor_type), value, min_value ? &*min_value : nullptr,
        max_value ? &*max_value : nullptr, texts(name), texts(unit), &made);
    if (status != WATTLINE_OK) return std::nullopt;
    return SensorReading(made);
  }

  static std::optional<SensorReading> unavailable(
      SensorType sensor_type, Text name = {},
      UnavailableReason reason = UnavailableReason::unsupported) {
    detail::CTexts texts;
    auto made = detail::sized<wattline_sensor_reading>();
    const wattline_status status = wattline_sensor_reading_unavailable(
        static_cast<wattline_sensor_type>(sensor_type), texts(name),
        static_cast<wattline_unavailable_reason>(reason), &made);
    if (status != WATTLINE_OK) return std::nullopt;
    return SensorReading(made);
  }

  explicit SensorReading(const wattline_sensor_reading& reading)
      : fields_(reading),
        name_(reading.name ? reading.name : ""),
        unit_(reading.unit ? reading.unit : "") {}

  [[nodiscard]] SensorType sensor_type() const {
    return static_cast<SensorType>(fields_.sensor_type);
  }
  [[nodiscard]] const std::string& name() const { return name_; }  // Empty if it has none.
  [[nodiscard]] const std::string& unit() const { return unit_; }
  [[nodiscard]] bool is_available() const { return fields_.is_available; }
  [[nodiscard]] std::optional<double> value() const {
    return detail::value_if(fields_.is_available, fields_.value);
  }
  [[nodiscard]] std::optional<UnavailableReason> reason() const {
    return detail::reason_from(fields_.reason);
  }
  [[nodiscard]] double quality() const { return fields_.quality; }
  [[nodiscard]] std::optional<double> min_value() const {
    return detail::value_if(fields_.has_min_value, fields_.min_value);
  }
  [[nodiscard]] std::optional<double> max_value() const {
    return detail::value_if(fields_.has_max_value, fields_.max_value);
  }
  [[nodiscard]] std::int64_t timestamp() const { return fields_.timestamp; }  // Unix time, in ns.

  // Valid while this lives.
  [[nodiscard]] wattline_sensor_reading to_c() const {
    wattline_sensor_reading reading = fields_;
    reading.size = sizeof reading;
    reading.name = name_.empty() ? nullptr : name_.c_str();
    reading.unit = unit_.c_str();
    return reading;
  }
  // "Temperature (Core): 65.00 Celsius [Quality: 100%]"
  [[nodiscard]] std::string to_string() const {
    const wattline_sensor_reading reading = to_c();
    return detail::take_text(wattline_sensor_reading_text(&reading));
  }

  template <typename Traits>
  friend auto& operator<<(std::basic_ostream<char, Traits>& out, const SensorReading& reading) {
    return out << reading.to_string();
  }
  friend bool operator==(const SensorReading& a, const SensorReading& b) {
    const wattline_sensor_reading one = a.to_c();
    const wattline_sensor_reading other = b.to_c();
    return wattline_sensor_reading_equal(&one, &other);
  }
  friend bool operator!=(const SensorReading& a, const SensorReading& b) { return !(a == b); }

 private:
  wattline_sensor_reading fields_;  // Its pointers are not used.
  std::string name_;
  std::string unit_;
};

struct Health {
  HealthStatus status = HealthStatus::unknown;
  std::optional<double> score;       // From 0 to 1. Empty while the status is unknown.
  std::vector<std::string> reasons;  // In plain words, the gravest first.
};

struct DeviceSnapshot {
  std::string id;
  std::string name;
  std::string backend;
  DeviceKind kind = DeviceKind::other;
  std::string parent_id;  // A MIG instance's GPU; otherwise empty.
  Health health;
  std::vector<SensorReading> readings;

  // With no name, the first of that type, which is the whole device's.
  [[nodiscard]] std::optional<SensorReading> reading(SensorType sensor_type,
                                                     Text sensor_name = {}) const {
    for (const SensorReading& each : readings) {
      if (each.sensor_type() != sensor_type) continue;
      if (!sensor_name.data() || each.name() == sensor_name.view()) return each;
    }
    return std::nullopt;
  }
};

struct DeviceMonitorOptions {
  std::string sysfs_root;                // By default WATTLINE_SYSFS_ROOT, or else /sys.
  std::chrono::nanoseconds interval{0};  // From 10 ms to 10 s; by default 1 s.
};

// Polls every sensor of the machine, and so sees Xid events and links that go down.
class DeviceMonitor : public detail::Monitor<wattline_device_monitor> {
 public:
  // Returns once every sensor has been read or has hung.
  explicit DeviceMonitor(const DeviceMonitorOptions& given = {}) {
    auto options = detail::sized<wattline_device_monitor_options>();
    options.sysfs_root = given.sysfs_root.empty() ? nullptr : given.sysfs_root.c_str();
    options.interval_ns = given.interval.count();
    status_ = Status(wattline_device_monitor_create(&options, &handle_));
  }

  // The latest readings, at the quality that their age leaves. It never waits for a driver.
  [[nodiscard]] std::optional<std::vector<DeviceSnapshot>> read() const {
    const Result found = latest();
    if (!found) return std::nullopt;
    std::vector<DeviceSnapshot> all;
    all.reserve(found->device_count);
    for (std::size_t index = 0; index < found->device_count; ++index) {
      all.push_back(device_from(*found->devices[index]));
    }
    return all;
  }

  // What cannot be read, and the way out.
  [[nodiscard]] std::vector<std::string> notes() const {
    const Result found = latest();
    if (!found) return {};
    return {found->notes, found->notes + found->note_count};
  }

 private:
  using Result = std::unique_ptr<const wattline_device_list, void (*)(const wattline_device_list*)>;

  [[nodiscard]] Result latest() const {
    const wattline_device_list* found = nullptr;
    wattline_device_monitor_read(handle_, &found);
    return {found, wattline_device_list_free};
  }

  static DeviceSnapshot device_from(const wattline_device_snapshot& given) {
    DeviceSnapshot device{given.id,
                          given.name,
                          given.backend,
                          static_cast<DeviceKind>(given.kind),
                          given.parent_id ? given.parent_id : "",
                          {static_cast<HealthStatus>(given.status),
                           detail::value_if(given.status != WATTLINE_HEALTH_UNKNOWN, given.score),
                           {given.reasons, given.reasons + given.reason_count}},
                          {}};
    device.readings.reserve(given.reading_count);
    for (std::size_t index = 0; index < given.reading_count; ++index) {
      device.readings.emplace_back(*given.readings[index]);
    }
    return device;
  }
};

// Reads every sensor once, as `wattline sensors` does. To ask again and again, keep a
// DeviceMonitor.
inline std::optional<std::vector<DeviceSnapshot>> read_devices() {
  const DeviceMonitor monitor;
  return monitor ? monitor.read() : std::nullopt;
}

}  // namespace WATTLINE_EDITION
}  // namespace wattline

#endif
