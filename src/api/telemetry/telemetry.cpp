// The functions of c/telemetry.h.
#include "api/telemetry/report_text.h"
#include "api/telemetry/snapshot.h"
#include "api/telemetry/table.h"

namespace wattline::api::telemetry {
namespace {

constexpr std::size_t default_events_kept = 1'000;

template <typename Names>
const char* name_at(const Names& names, std::int32_t number) {
  return static_cast<std::size_t>(number) < names.size() ? names[number] : nullptr;
}

template <typename Names>
void check_known(const Names& names, std::int32_t number, const char* what) {
  if (!name_at(names, number)) throw Error(std::to_string(number) + " is not " + what);
}

void check_amount(std::int64_t amount, const char* what) {
  if (amount < 0) throw Error(std::string(what) + " must not be negative");
}

// Read no further than is needed to see that the store must cut it.
std::string_view optional_text(const char* text) {
  return text ? std::string_view(text, strnlen(text, limits::telemetry::text_bytes + 1)) : "";
}

std::string_view required_name(const char* text, const char* what) {
  if (required(text, what) == '\0') throw Error(std::string(what) + " must not be empty");
  return optional_text(text);
}

// Most callers ignore the status of a write, so a refusal is counted too.
template <typename Body>
wattline_status writing(Body body) {
  const wattline_status status = call(std::ref(body));
  if (status != WATTLINE_OK) count(Loss::invalid_calls);
  return status;
}

template <typename Change>
void change(wattline_telemetry handle, Change apply) {
  const Locked object(handle);
  if (!object->is_closed) apply(object->store);
}

template <typename Root, typename Make>
wattline_status reading(const Root** root, Make make) {
  return call([&] {
    required(root, "the place for a snapshot") = nullptr;
    Snapshot snapshot;
    *root = snapshot.give(make(snapshot));
  });
}

wattline_telemetry_report report_of(wattline_telemetry handle, Snapshot& snapshot) {
  const Locked object(handle);
  return snapshot.report(object->store.contents(), object->log->failures());
}

std::string summarize(wattline_telemetry handle) {
  Snapshot snapshot;
  return summary_of(report_of(handle, snapshot));
}

void create(const wattline_telemetry_options* given, wattline_telemetry& handle) {
  handle = {};
  const auto options = given ? read_sized(given, "options") : wattline_telemetry_options{};
  const std::string_view name = options.name ? required_name(options.name, "name") : "default";
  const Nanos interval = options.reporting_interval_ns;
  if (name.size() > limits::telemetry::name_bytes) {
    throw Error("name may have at most " + std::to_string(limits::telemetry::name_bytes) +
                " bytes");
  }
  if (options.events_kept > limits::telemetry::events_kept) {
    throw Error("events_kept may be at most " + std::to_string(limits::telemetry::events_kept));
  }
  if (interval != 0 && interval < limits::telemetry::shortest_interval) {
    throw Error("the reporting interval must be at least 1 ms");
  }

  const auto log = std::make_shared<Log>(options);
  const std::size_t kept = options.events_kept != 0 ? options.events_kept : default_events_kept;
  handle = add_object(std::unique_ptr<Object>(new Object{{std::string(name), kept}, log}));
  try {
    if (interval != 0) log->repeat(interval, [handle] { return summarize(handle); });
  } catch (const std::exception&) {
    remove_object(std::exchange(handle, {}));
    throw;
  }
}

void close(wattline_telemetry handle, bool and_destroy) {
  std::shared_ptr<Log> log;
  {
    const Locked object(handle);
    object->is_closed = true;
    log = object->log;
  }
  const bool is_done = log->close([handle] { return summarize(handle); });
  if (and_destroy) remove_object(handle);
  if (!is_done) {
    throw Refusal(WATTLINE_TIMED_OUT,
                  "the telemetry object is closed, but a call of its log has not returned");
  }
}

}  // namespace
}  // namespace wattline::api::telemetry

namespace telemetry = wattline::api::telemetry;

const char* wattline_resource_type_name(wattline_resource_type type) {
  WATTLINE_FORWARD(wattline_resource_type_name, type);
  return telemetry::name_at(telemetry::resource_type_names, type);
}

const char* wattline_error_code_name(wattline_error_code code) {
  WATTLINE_FORWARD(wattline_error_code_name, code);
  return telemetry::name_at(telemetry::error_code_names, code);
}

const char* wattline_error_domain_name(wattline_error_domain domain) {
  WATTLINE_FORWARD(wattline_error_domain_name, domain);
  return telemetry::name_at(telemetry::error_domain_names, domain);
}

wattline_error_code wattline_error_code_of(wattline_error_domain domain, int64_t native_code) {
  WATTLINE_FORWARD(wattline_error_code_of, domain, native_code);
  return telemetry::code_of({domain, native_code});
}

wattline_status wattline_telemetry_create(const wattline_telemetry_options* options,
                                          wattline_telemetry* handle) {
  WATTLINE_FORWARD(wattline_telemetry_create, options, handle);
  return wattline::api::call([&] {
    telemetry::create(options, wattline::api::required(handle, "the place for the handle"));
  });
}

wattline_status wattline_telemetry_close(wattline_telemetry handle) {
  WATTLINE_FORWARD(wattline_telemetry_close, handle);
  return wattline::api::call([&] { telemetry::close(handle, false); });
}

wattline_status wattline_telemetry_destroy(wattline_telemetry handle) {
  WATTLINE_FORWARD(wattline_telemetry_destroy, handle);
  return wattline::api::call([&] { telemetry::close(handle, true); });
}

wattline_status wattline_telemetry_record_event(wattline_telemetry handle, const char* category,
                                                const char* name,
                                                const wattline_property* properties, size_t count) {
  WATTLINE_FORWARD(wattline_telemetry_record_event, handle, category, name, properties, count);
  using namespace telemetry;
  return writing([&] {
    const auto group = optional_text(&wattline::api::required(category, "category"));
    const auto event = required_name(name, "name");
    const auto all = wattline::api::read_properties(properties, count);
    change(handle, [&](Store& store) { store.record_event(group, event, all); });
  });
}

wattline_status wattline_telemetry_record_metric(wattline_telemetry handle,
                                                 const wattline_property* metric) {
  WATTLINE_FORWARD(wattline_telemetry_record_metric, handle, metric);
  using namespace telemetry;
  return writing([&] {
    auto one = wattline::api::read_properties(&wattline::api::required(metric, "metric"), 1);
    required_name(one[0].name.c_str(), "name");
    change(handle, [&](Store& store) { store.record_metric(std::move(one[0])); });
  });
}

wattline_status wattline_telemetry_record_timing(wattline_telemetry handle, const char* operation,
                                                 int64_t duration_ns, bool success) {
  WATTLINE_FORWARD(wattline_telemetry_record_timing, handle, operation, duration_ns, success);
  using namespace telemetry;
  return writing([&] {
    const auto name = required_name(operation, "operation");
    check_amount(duration_ns, "duration");
    change(handle, [&](Store& store) { store.record_timing(name, duration_ns, success); });
  });
}

wattline_status wattline_telemetry_record_resource_allocation(wattline_telemetry handle,
                                                              wattline_resource_type type,
                                                              int64_t bytes, bool success) {
  WATTLINE_FORWARD(wattline_telemetry_record_resource_allocation, handle, type, bytes, success);
  using namespace telemetry;
  return writing([&] {
    check_known(resource_type_names, type, "a resource type");
    check_amount(bytes, "bytes");
    change(handle, [&](Store& store) { store.record_allocation(type, bytes, success); });
  });
}

wattline_status wattline_telemetry_record_resource_release(wattline_telemetry handle,
                                                           wattline_resource_type type,
                                                           int64_t bytes) {
  WATTLINE_FORWARD(wattline_telemetry_record_resource_release, handle, type, bytes);
  using namespace telemetry;
  return writing([&] {
    check_known(resource_type_names, type, "a resource type");
    check_amount(bytes, "bytes");
    change(handle, [&](Store& store) { store.record_release(type, bytes); });
  });
}

wattline_status wattline_telemetry_record_error(wattline_telemetry handle, const char* component,
                                                wattline_error_code code, const char* message) {
  WATTLINE_FORWARD(wattline_telemetry_record_error, handle, component, code, message);
  using namespace telemetry;
  return writing([&] {
    const auto name = required_name(component, "component");
    check_known(error_code_names, code, "an error code");
    change(handle,
           [&](Store& store) { store.record_error(name, code, {}, optional_text(message)); });
  });
}

wattline_status wattline_telemetry_record_native_error(wattline_telemetry handle,
                                                       const char* component,
                                                       wattline_error_domain domain,
                                                       int64_t native_code, const char* message) {
  WATTLINE_FORWARD(wattline_telemetry_record_native_error, handle, component, domain, native_code,
                   message);
  using namespace telemetry;
  return writing([&] {
    const auto name = required_name(component, "component");
    check_known(error_domain_names, domain, "an error domain");
    const NativeError native{domain, native_code};
    change(handle, [&](Store& store) {
      store.record_error(name, code_of(native), native, optional_text(message));
    });
  });
}

wattline_status wattline_telemetry_metrics(wattline_telemetry handle,
                                           const wattline_telemetry_metric_list** metrics) {
  WATTLINE_FORWARD(wattline_telemetry_metrics, handle, metrics);
  using namespace telemetry;
  return reading(metrics, [&](Snapshot& snapshot) {
    return snapshot.metrics(Locked(handle)->store.contents());
  });
}

wattline_status wattline_telemetry_recent_events(wattline_telemetry handle, size_t count,
                                                 const wattline_telemetry_event_list** events) {
  WATTLINE_FORWARD(wattline_telemetry_recent_events, handle, count, events);
  using namespace telemetry;
  return reading(events, [&](Snapshot& snapshot) {
    return snapshot.events(Locked(handle)->store.contents(), count);
  });
}

wattline_status wattline_telemetry_generate_report(wattline_telemetry handle,
                                                   const wattline_telemetry_report** report) {
  WATTLINE_FORWARD(wattline_telemetry_generate_report, handle, report);
  using namespace telemetry;
  return reading(report, [&](Snapshot& snapshot) {
    wattline_telemetry_report made = report_of(handle, snapshot);
    made.summary = snapshot.copy(summary_of(made));
    made.text = snapshot.copy(text_of(made));
    return made;
  });
}

void wattline_telemetry_free(const void* snapshot) {
  WATTLINE_FORWARD(wattline_telemetry_free, snapshot);
  if (snapshot) telemetry::Snapshot::free(snapshot);
}
