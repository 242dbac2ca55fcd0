// Gives tuples, from which _devices.py and _energy.py make their values. Enumerations are numbers.
#include "wattline/c/devices.h"

#include <cmath>
#include <memory>
#include <optional>

#include "bind.h"

namespace wattline::python {
namespace {

nb::object real_if(bool has_value, double value) {
  return has_value ? nb::object(nb::float_(value)) : nb::none();
}

template <class Item, class Convert>
nb::tuple tuple_from(const Item* items, size_t count, Convert convert) {
  nb::list all;
  for (size_t at = 0; at < count; ++at) all.append(convert(items[at]));
  return nb::tuple(all);
}

nb::tuple reading_fields(const wattline_sensor_reading* it) {
  return nb::make_tuple(it->sensor_type, it->timestamp, it->reason,
                        real_if(it->is_available, it->value), from_text(it->unit), it->quality,
                        from_text(it->name), real_if(it->has_min_value, it->min_value),
                        real_if(it->has_max_value, it->max_value));
}

nb::tuple device_fields(const wattline_device_snapshot* it) {
  return nb::make_tuple(from_text(it->id), from_text(it->name), from_text(it->backend), it->kind,
                        from_text(it->parent_id), it->status,
                        real_if(it->status != WATTLINE_HEALTH_UNKNOWN, it->score),
                        tuple_from(it->reasons, it->reason_count, from_text),
                        tuple_from(it->readings, it->reading_count, reading_fields));
}

nb::tuple device_energy_fields(const wattline_device_energy* it) {
  return nb::make_tuple(from_text(it->id), from_text(it->name), it->kind,
                        real_if(it->method != WATTLINE_ENERGY_NONE, it->energy_j), it->method,
                        it->reason, it->update_period_ns, it->shorter_than_meter,
                        it->missed_readings, it->meters_disagree);
}

nb::tuple create_reading(int type, nb::handle value, nb::handle min_value, nb::handle max_value,
                         nb::handle name, nb::handle unit) {
  const double least = min_value.is_none() ? 0 : to_real(min_value, "min");
  const double most = max_value.is_none() ? 0 : to_real(max_value, "max");
  wattline_sensor_reading reading{.size = sizeof reading};
  check(wattline_sensor_reading_create(
      type, to_real(value, "value"), min_value.is_none() ? nullptr : &least,
      max_value.is_none() ? nullptr : &most, to_optional_text(name, "name"),
      to_optional_text(unit, "unit"), &reading));
  return reading_fields(&reading);
}

nb::tuple unavailable_reading(int type, nb::handle name, int reason) {
  wattline_sensor_reading reading{.size = sizeof reading};
  check(
      wattline_sensor_reading_unavailable(type, to_optional_text(name, "name"), reason, &reading));
  return reading_fields(&reading);
}

nb::object reading_text(int type, nb::handle name, nb::handle value, nb::handle unit,
                        nb::handle quality) {
  const wattline_sensor_reading reading{.size = sizeof reading,
                                        .sensor_type = type,
                                        .is_available = !value.is_none(),
                                        .name = to_optional_text(name, "name"),
                                        .unit = to_text(unit, "unit"),
                                        .value = value.is_none() ? 0 : to_real(value, "value"),
                                        .quality = to_real(quality, "quality")};
  return from_owned_text(wattline_sensor_reading_text(&reading));
}

// The library checks these too, but its message cannot name Python's argument.
int64_t to_period_ns(nb::handle seconds, const char* argument, double least, double most,
                     const char* range) {
  const double number = to_real(seconds, argument);
  if (number < least || number > most) fail(PyExc_ValueError, "%s must be %s", argument, range);
  return std::llround(number * 1e9);
}

std::optional<nb::bytes> to_root(nb::handle sysfs_root) {
  if (sysfs_root.is_none()) return {};
  return to_path(sysfs_root, "sysfs_root");
}

// These two set `owner._handle`: a signal's handler may raise before Python stores a result.
void create_device_monitor(nb::handle owner, nb::handle interval, nb::handle sysfs_root) {
  const auto root = to_root(sysfs_root);
  const wattline_device_monitor_options options{
      .size = sizeof options,
      .sysfs_root = root ? root->c_str() : nullptr,
      .interval_ns = to_period_ns(interval, "interval_s", 0.01, 10, "from 0.01 to 10")};
  wattline_device_monitor monitor{};
  check(without_gil([&] { return wattline_device_monitor_create(&options, &monitor); }));
  owner.attr("_handle") = monitor.id;
}

nb::tuple read_devices(uint64_t monitor) {
  const wattline_device_list* found = nullptr;
  check(wattline_device_monitor_read({monitor}, &found));
  const std::unique_ptr<const wattline_device_list, decltype(&wattline_device_list_free)> owner(
      found, wattline_device_list_free);
  return nb::make_tuple(tuple_from(found->devices, found->device_count, device_fields),
                        tuple_from(found->notes, found->note_count, from_text));
}

void create_energy_monitor(nb::handle owner, const nb::tuple& devices, nb::handle timeout,
                           nb::handle sysfs_root) {
  std::vector<const char*> names;
  for (const nb::handle name : devices) names.push_back(to_text(name, "an item of devices"));
  const auto root = to_root(sysfs_root);
  const wattline_energy_monitor_options options{
      .size = sizeof options,
      .devices = names.data(),
      .device_count = names.size(),
      .sysfs_root = root ? root->c_str() : nullptr,
      .synchronize_timeout_ns = to_period_ns(timeout, "synchronize_timeout_s", 1e-9, 86'400,
                                             "above zero, and at most a day")};
  wattline_energy_monitor monitor{};
  check(without_gil([&] { return wattline_energy_monitor_create(&options, &monitor); }));
  owner.attr("_handle") = monitor.id;
}

// `waited` is None to wait for CUDA, or else whether Python's own wait succeeded. That runs before
// the call, so that no Python frame lies under the library's.
wattline_window_options window_options(nb::handle waited) {
  wattline_window_options options{.size = sizeof options};
  options.skip_synchronization = waited.ptr() == Py_True;
  if (waited.ptr() == Py_False) options.synchronize = [](void*) { return false; };
  return options;
}

void begin_window(uint64_t monitor, nb::handle name, nb::handle waited, nb::handle restart) {
  const char* text = to_text(name, "name");
  wattline_window_options options = window_options(waited);
  options.restart = to_bool(restart, "restart");
  check(without_gil([&] { return wattline_window_begin({monitor}, text, &options); }));
}

nb::tuple end_window(uint64_t monitor, nb::handle name, nb::handle waited) {
  const char* text = to_text(name, "name");
  const wattline_window_options options = window_options(waited);
  const wattline_window_energy* it = nullptr;
  check(without_gil([&] { return wattline_window_end({monitor}, text, &options, &it); }));
  const std::unique_ptr<const wattline_window_energy, decltype(&wattline_window_energy_free)> owner(
      it, wattline_window_energy_free);
  return nb::make_tuple(tuple_from(it->devices, it->device_count, device_energy_fields),
                        tuple_from(it->notes, it->note_count, from_text), it->duration_ns,
                        real_if(it->has_energy, it->energy_j),
                        real_if(it->has_gpu_energy, it->gpu_energy_j),
                        real_if(it->has_cpu_energy, it->cpu_energy_j), it->is_partial,
                        it->is_estimate, it->shorter_than_meter, it->synchronization_failed);
}

}  // namespace

void bind_devices(nb::module_& module) {
  module.def(
      "sensor_unit", [](int type) { return from_text(wattline_sensor_type_unit(type)); },
      arg("sensor_type"));
  module.def("create_reading", create_reading, arg("sensor_type"), arg("value"), arg("min_value"),
             arg("max_value"), arg("name"), arg("unit"));
  module.def("unavailable_reading", unavailable_reading, arg("sensor_type"), arg("name"),
             arg("reason"));
  module.def("reading_text", reading_text, arg("sensor_type"), arg("name"), arg("value"),
             arg("unit"), arg("quality"));

  module.def("create_device_monitor", create_device_monitor, arg("owner"), arg("interval_s"),
             arg("sysfs_root"));
  module.def("read_devices", read_devices, arg("monitor"));
  module.def(
      "destroy_device_monitor",
      [](uint64_t id) { without_gil([&] { return wattline_device_monitor_destroy({id}); }); },
      arg("monitor"));

  module.def("create_energy_monitor", create_energy_monitor, arg("owner"), arg("devices"),
             arg("synchronize_timeout_s"), arg("sysfs_root"));
  module.def("begin_window", begin_window, arg("monitor"), arg("name"), arg("waited"),
             arg("restart"));
  module.def("end_window", end_window, arg("monitor"), arg("name"), arg("waited"));
  module.def(
      "cancel_window",
      [](uint64_t id, nb::handle name) {
        check(wattline_window_end({id}, to_text(name, "name"), nullptr, nullptr));
      },
      arg("monitor"), arg("name"));
  module.def(
      "destroy_energy_monitor",
      [](uint64_t id) { without_gil([&] { return wattline_energy_monitor_destroy({id}); }); },
      arg("monitor"));
}

}  // namespace wattline::python
