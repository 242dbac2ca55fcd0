// The data of execution telemetry. Its log is in _telemetry.py, so that no thread of the library
// ever waits for the GIL.
#include "wattline/c/telemetry.h"

#include <cstring>
#include <memory>

#include "bind.h"

namespace wattline::python {
namespace {

class Telemetry {
 public:
  Telemetry(nb::handle name, nb::handle events_kept) {
    const wattline_telemetry_options options{
        .size = sizeof options,
        .events_kept = static_cast<uint32_t>(to_integer(events_kept, "events_kept", 1, UINT32_MAX)),
        .name = to_text(name, "name")};
    check(wattline_telemetry_create(&options, &handle));
  }
  Telemetry(const Telemetry&) = delete;
  ~Telemetry() { wattline_telemetry_destroy(handle); }

  wattline_telemetry handle{};
};

int32_t number_named(nb::handle value, const char* argument, const char* (*name_of)(int32_t)) {
  const char* given = to_text(value, argument);
  int32_t number = 0;
  for (; name_of(number); ++number) {
    if (std::strcmp(name_of(number), given) == 0) return number;
  }
  std::string all = name_of(0);
  for (int32_t next = 1; next < number; ++next) all.append(", ").append(name_of(next));
  fail(PyExc_ValueError, "%s must be one of %s, not %R", argument, all.c_str(), value.ptr());
}

wattline_resource_type to_resource_type(nb::handle value) {
  return number_named(value, "type", wattline_resource_type_name);
}

wattline_error_domain to_error_domain(nb::handle value) {
  return number_named(value, "domain", wattline_error_domain_name);
}

template <typename Snapshot, typename Read, typename... Arguments>
auto telemetry_snapshot(Read read, Arguments... arguments) {
  const Snapshot* snapshot = nullptr;
  check(read(arguments..., &snapshot));
  return std::unique_ptr<const Snapshot, void (*)(const void*)>(snapshot, wattline_telemetry_free);
}

auto report_of(const Telemetry& self) {
  return telemetry_snapshot<wattline_telemetry_report>(wattline_telemetry_generate_report,
                                                       self.handle);
}

nb::dict telemetry_values(const wattline_property* const* all, size_t count) {
  nb::dict values;
  for (size_t at = 0; at < count; ++at) values[from_text(all[at]->name)] = from_property(*all[at]);
  return values;
}

// Each row is a tuple of the fields of its class in _telemetry_values.py.
nb::tuple telemetry_row(const wattline_telemetry_event& c) {
  return nb::make_tuple(from_moment(c.timestamp), from_text(c.category), from_text(c.name),
                        telemetry_values(c.properties, c.property_count));
}
nb::tuple telemetry_row(const wattline_telemetry_event_total& c) {
  return nb::make_tuple(from_text(c.category), from_text(c.name), c.count);
}
nb::tuple telemetry_row(const wattline_telemetry_timing& c) {
  return nb::make_tuple(from_text(c.operation), c.count, c.failures, c.total_ns, c.mean_ns,
                        c.min_ns, c.max_ns, c.p50_ns, c.p90_ns, c.p99_ns);
}
nb::tuple telemetry_row(const wattline_telemetry_resource& c) {
  return nb::make_tuple(wattline_resource_type_name(c.type), c.allocations, c.failures, c.releases,
                        c.allocated_bytes, c.released_bytes, c.current_bytes, c.peak_bytes);
}
nb::tuple telemetry_row(const wattline_telemetry_error& c) {
  nb::object native = nb::none();
  if (c.has_native_code)
    native = nb::make_tuple(wattline_error_domain_name(c.domain), c.native_code);
  return nb::make_tuple(from_text(c.component), wattline_error_code_name(c.code), c.count,
                        from_text(c.message), native);
}

template <typename Row>
nb::list telemetry_rows(const Row* const* all, size_t count) {
  nb::list rows;
  for (size_t at = 0; at < count; ++at) rows.append(telemetry_row(*all[at]));
  return rows;
}

nb::dict report_fields(const Telemetry& self) {
  const auto c = report_of(self);
  nb::dict fields;
  fields["name"] = from_text(c->name);
  fields["timestamp"] = from_moment(c->timestamp);
  fields["total_events"] = c->total_events;
  fields["metrics"] = telemetry_values(c->metrics->metrics, c->metrics->count);
  fields["recent_events"] = telemetry_rows(c->recent_events->events, c->recent_events->count);
  fields["event_totals"] = telemetry_rows(c->event_totals, c->event_total_count);
  fields["timings"] = telemetry_rows(c->timings, c->timing_count);
  fields["resources"] = telemetry_rows(c->resources, c->resource_count);
  fields["errors"] = telemetry_rows(c->errors, c->error_count);
  fields["series_over_limit"] = c->series_over_limit;
  fields["names_cut"] = c->names_cut;
  fields["summary"] = from_text(c->summary);
  fields["text"] = from_text(c->text);
  return fields;
}

void bind_telemetry_writes(nb::class_<Telemetry>& type) {
  using nb::handle;
  type.def(
      "record_event",
      [](const Telemetry& self, handle category, handle name, handle properties) {
        const Properties all(properties);
        check(wattline_telemetry_record_event(self.handle, to_text(category, "category"),
                                              to_text(name, "name"), all.data(), all.size()));
      },
      arg("category"), arg("name"), arg("properties") = nb::none(),
      "Keeps an event with its time and its properties.");
  type.def(
      "record_metric",
      [](const Telemetry& self, handle name, handle value) {
        const wattline_property metric = to_property(to_text(name, "name"), value, "value");
        check(wattline_telemetry_record_metric(self.handle, &metric));
      },
      arg("name"), arg("value"), "Sets a named int, float, bool or str.");
  type.def(
      "record_timing",
      [](const Telemetry& self, handle operation, handle duration, handle success) {
        check(wattline_telemetry_record_timing(self.handle, to_text(operation, "operation"),
                                               to_nanoseconds(duration, "duration"),
                                               to_bool(success, "success")));
      },
      arg("operation"), arg("duration"), arg("success") = true,
      "Keeps an event, and adds to the operation's distribution and failures.");
  type.def(
      "record_resource_allocation",
      [](const Telemetry& self, handle kind, handle bytes, handle success) {
        check(wattline_telemetry_record_resource_allocation(self.handle, to_resource_type(kind),
                                                            to_integer(bytes, "bytes", 0),
                                                            to_bool(success, "success")));
      },
      arg("type"), arg("bytes"), arg("success") = true,
      "Keeps an event, and counts the bytes or the failure by type.");
  type.def(
      "record_resource_release",
      [](const Telemetry& self, handle kind, handle bytes) {
        check(wattline_telemetry_record_resource_release(self.handle, to_resource_type(kind),
                                                         to_integer(bytes, "bytes", 0)));
      },
      arg("type"), arg("bytes"), "Keeps an event, and counts the bytes as no longer held.");
  type.def(
      "record_error",
      [](const Telemetry& self, handle component, handle code, handle message) {
        const char* name = to_text(component, "component");
        const char* text = to_text(message, "message");
        if (PyUnicode_Check(code.ptr())) {
          return check(wattline_telemetry_record_error(
              self.handle, name, number_named(code, "code", wattline_error_code_name), text));
        }
        if (!nb::isinstance(code, from_package("NativeError"))) {
          fail_type(code, "code", "an ErrorCode or a NativeError");
        }
        check(wattline_telemetry_record_native_error(
            self.handle, name, to_error_domain(nb::getattr(code, "domain")),
            to_integer(nb::getattr(code, "value"), "value"), text));
      },
      arg("component"), arg("code"), arg("message") = "",
      "Keeps an event, and counts the error by component and code.");
}

}  // namespace

void bind_telemetry(nb::module_& module) {
  module.def(
      "error_code_of",
      [](nb::handle domain, nb::handle value) {
        return wattline_error_code_name(
            wattline_error_code_of(to_error_domain(domain), to_integer(value, "value")));
      },
      arg("domain"), arg("value"));

  nb::class_<Telemetry> type(module, "Telemetry");
  type.def(nb::init<nb::handle, nb::handle>(), arg("name"), arg("events_kept"));
  bind_telemetry_writes(type);
  type.def(
      "metrics",
      [](const Telemetry& self) {
        const auto c = telemetry_snapshot<wattline_telemetry_metric_list>(
            wattline_telemetry_metrics, self.handle);
        return telemetry_values(c->metrics, c->count);
      },
      "The last value of each metric, by name.");
  type.def(
      "_events",
      [](const Telemetry& self, nb::handle count) {
        const auto c = telemetry_snapshot<wattline_telemetry_event_list>(
            wattline_telemetry_recent_events, self.handle, to_integer(count, "count", 0));
        return telemetry_rows(c->events, c->count);
      },
      arg("count"));
  type.def("_report", report_fields);
  type.def("_summary", [](const Telemetry& self) { return from_text(report_of(self)->summary); });
  type.def("_close", [](const Telemetry& self) { check(wattline_telemetry_close(self.handle)); });
}

}  // namespace wattline::python
