// Sensor readings as values.
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>

#include "api/devices/monitors.h"

namespace wattline::api::devices {
namespace {

static_assert(sensor_types.size() == WATTLINE_SENSOR_CUSTOM + 1);

bool is_sensor_type(wattline_sensor_type type) {
  return type >= 0 && type <= WATTLINE_SENSOR_CUSTOM;
}

const SensorTypeInfo& checked_type(wattline_sensor_type type) {
  if (!is_sensor_type(type)) throw Error("sensor_type is no known type");
  return sensor_types[type];
}

wattline_sensor_reading taken_now(wattline_sensor_type type, const char* name) {
  checked_type(type);
  return {.sensor_type = type,
          .name = name && *name != '\0' ? name : nullptr,
          .unit = wattline_sensor_type_unit(type),
          .timestamp = std::chrono::system_clock::now().time_since_epoch().count()};
}

double checked_value(wattline_sensor_type type, double value, const std::string& what) {
  if (!std::isfinite(value)) throw Error(what + " must be finite");
  if (type == WATTLINE_SENSOR_TEMPERATURE || type == WATTLINE_SENSOR_CUSTOM) return value;
  if (value < 0) throw Error(what + " must not be negative");
  if (sensor_types[type].unit == "Level" && value > 3) throw Error(what + " must be from 0 to 3");
  return value;
}

// Whatever the program's locale.
std::string fixed(double value, int decimals) {
  std::array<char, 320> text;
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, decimals).ptr};
}

std::string_view or_empty(const char* text) { return text ? text : ""; }

std::string reading_text(const wattline_sensor_reading& reading) {
  const std::string_view type_label = checked_type(reading.sensor_type).label;
  std::string text = Reading{.type = static_cast<SensorType>(reading.sensor_type),
                             .name = std::string(or_empty(reading.name))}
                         .label();
  if (text.empty()) text = type_label;
  if (!reading.is_available) return text + ": Unavailable";
  text += ": " + fixed(reading.value, 2);
  if (!or_empty(reading.unit).empty()) text.append(" ").append(reading.unit);
  return text + " [Quality: " + fixed(100 * reading.quality, 0) + "%]";
}

auto comparable(const wattline_sensor_reading& it) {
  const auto if_set = [](bool is_set, double value) {
    return is_set ? std::optional(value) : std::nullopt;
  };
  return std::tuple(it.sensor_type, it.reason, or_empty(it.name), or_empty(it.unit),
                    if_set(it.is_available, it.value), if_set(it.has_min_value, it.min_value),
                    if_set(it.has_max_value, it.max_value), it.quality, it.timestamp);
}

}  // namespace

wattline_sensor_reading public_reading(const Reading& reading) {
  return {.size = sizeof(wattline_sensor_reading),
          .sensor_type = static_cast<wattline_sensor_type>(reading.type),
          .reason = reading.unavailable ? public_reason(*reading.unavailable) : 0,
          .is_available = reading.is_available(),
          .has_min_value = reading.min.has_value(),
          .has_max_value = reading.max.has_value(),
          .name = reading.name.empty() ? nullptr : reading.name.c_str(),
          .unit = reading.unit.c_str(),
          .value = reading.value,
          .quality = reading.quality,
          .min_value = reading.min.value_or(0),
          .max_value = reading.max.value_or(0),
          .timestamp = reading.timestamp};
}

}  // namespace wattline::api::devices

using namespace wattline;
using namespace wattline::api::devices;

const char* wattline_sensor_type_name(wattline_sensor_type type) {
  WATTLINE_FORWARD(wattline_sensor_type_name, type);
  return is_sensor_type(type) ? sensor_types[type].key.data() : nullptr;
}

const char* wattline_sensor_type_unit(wattline_sensor_type type) {
  WATTLINE_FORWARD(wattline_sensor_type_unit, type);
  return is_sensor_type(type) ? sensor_types[type].unit.data() : nullptr;
}

const char* wattline_unavailable_reason_name(wattline_unavailable_reason reason) {
  WATTLINE_FORWARD(wattline_unavailable_reason_name, reason);
  if (reason == WATTLINE_REASON_NOT_UPDATED) return "not updated";
  const bool is_known = reason > WATTLINE_REASON_NONE && reason <= WATTLINE_REASON_ASLEEP;
  return is_known ? unavailable_causes[reason - 1].data() : nullptr;
}

const char* wattline_health_status_name(wattline_health_status status) {
  WATTLINE_FORWARD(wattline_health_status_name, status);
  static_assert(health_status_names.size() == WATTLINE_HEALTH_ERROR + 1);
  const bool is_known = status >= 0 && status <= WATTLINE_HEALTH_ERROR;
  return is_known ? health_status_names[status].data() : nullptr;
}

wattline_status wattline_sensor_reading_create(wattline_sensor_type type, double value,
                                               const double* min_value, const double* max_value,
                                               const char* name, const char* unit,
                                               wattline_sensor_reading* reading) {
  WATTLINE_FORWARD(wattline_sensor_reading_create, type, value, min_value, max_value, name, unit,
                   reading);
  return api::call([&] {
    wattline_sensor_reading made = taken_now(type, name);
    if (unit && type != WATTLINE_SENSOR_CUSTOM && sensor_types[type].unit != unit) {
      throw Error(std::string("unit must be ") + made.unit + " for this sensor_type");
    }
    if (unit) made.unit = unit;
    made.is_available = true;
    made.quality = 1;
    made.value = checked_value(type, value, "value");
    made.has_min_value = min_value != nullptr;
    made.has_max_value = max_value != nullptr;
    if (min_value) made.min_value = checked_value(type, *min_value, "min");
    if (max_value) made.max_value = checked_value(type, *max_value, "max");
    if (min_value && max_value && *min_value > *max_value) {
      throw Error("min must not be above max");
    }
    api::write_sized(reading, made, "reading");
  });
}

wattline_status wattline_sensor_reading_unavailable(wattline_sensor_type type, const char* name,
                                                    wattline_unavailable_reason reason,
                                                    wattline_sensor_reading* reading) {
  WATTLINE_FORWARD(wattline_sensor_reading_unavailable, type, name, reason, reading);
  return api::call([&] {
    wattline_sensor_reading made = taken_now(type, name);
    if (!wattline_unavailable_reason_name(reason)) throw Error("reason is no known reason");
    made.reason = reason;
    api::write_sized(reading, made, "reading");
  });
}

bool wattline_sensor_reading_equal(const wattline_sensor_reading* one,
                                   const wattline_sensor_reading* other) {
  WATTLINE_FORWARD(wattline_sensor_reading_equal, one, other);
  bool is_equal = false;
  const wattline_status status = api::call([&] {
    is_equal = comparable(api::read_sized(one, "a reading")) ==
               comparable(api::read_sized(other, "a reading"));
  });
  if (status != WATTLINE_OK) api::count(Loss::invalid_calls);
  return is_equal;
}

char* wattline_sensor_reading_text(const wattline_sensor_reading* reading) {
  WATTLINE_FORWARD(wattline_sensor_reading_text, reading);
  return api::call_for_text([&] { return reading_text(api::read_sized(reading, "reading")); });
}
