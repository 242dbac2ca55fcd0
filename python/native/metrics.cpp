// Counters, gauges, texts, histograms and timers.
#include "bind.h"
#include "handle.h"
#include "span.h"

namespace wattline::python {
namespace {

struct Counter : Handle<wattline_counter> {};
struct Gauge : Handle<wattline_gauge> {};
struct Info : Handle<wattline_info> {};
struct Histogram : Handle<wattline_histogram> {};
struct Timer : Histogram {};

template <class Metric, class CHandle>
void bind_getter(nb::module_& module, const char* function,
                 wattline_status (*get)(const wattline_metric_options*, CHandle*)) {
  module.def(
      function,
      [function, get](nb::handle name, nb::handle dimensions, nb::handle unit, nb::handle help) {
        auto metric = get_metric<Metric>(get, name, dimensions, unit, help);
        metric.call = nb::make_tuple(nb::none(), function, name, frozen(dimensions), unit, help);
        return metric;
      },
      arg("name"), arg("dimensions") = nb::none(), arg("unit") = nb::none(),
      arg("help") = nb::none(), "The same name and dimensions give the same one.");
}

// For a metric whose unit is not the caller's to choose.
template <class Metric, class CHandle>
void bind_getter(nb::module_& module, const char* function,
                 wattline_status (*get)(const wattline_metric_options*, CHandle*),
                 const char* unit) {
  module.def(
      function,
      [function, get, unit](nb::handle name, nb::handle dimensions, nb::handle help) {
        auto metric = get_metric<Metric>(get, name, dimensions, from_text(unit), help);
        metric.call = nb::make_tuple(nb::none(), function, name, frozen(dimensions), help);
        return metric;
      },
      arg("name"), arg("dimensions") = nb::none(), arg("help") = nb::none(),
      "The same name and dimensions give the same one.");
}

void add_to_counter(const Counter& counter, nb::handle amount) {
  if (PyLong_CheckExact(amount.ptr())) {
    wattline_counter_add(counter.c, to_integer(amount, "amount", 0));
  } else {
    wattline_counter_add_real(counter.c, to_nonnegative_real(amount, "amount"));
  }
}

double counter_value(const Counter& counter) {
  double total = 0;
  check(wattline_counter_read(counter.c, &total));
  return total;
}

nb::object gauge_value(const Gauge& gauge) {
  double value = 0;
  const wattline_status status = wattline_gauge_read(gauge.c, &value);
  if (status == WATTLINE_UNAVAILABLE) return nb::none();
  check(status);
  return nb::float_(value);
}

void record_in_histogram(const Histogram& histogram, nb::handle value) {
  if (PyLong_CheckExact(value.ptr())) {
    wattline_histogram_record(histogram.c, to_integer(value, "value", 0));
  } else {
    wattline_histogram_record_real(histogram.c, to_nonnegative_real(value, "value"));
  }
}

nb::object histogram_snapshot(const Histogram& histogram) {
  wattline_distribution all{.size = sizeof all};
  check(wattline_histogram_read(histogram.c, &all));
  return from_distribution(all);
}

}  // namespace

void bind_metrics(nb::module_& module) {
  bind_handle<Counter>(module, "Counter", "A sum that only grows.")
      .def("add", add_to_counter, arg("amount") = 1)
      .def("value", counter_value);
  bind_getter<Counter>(module, "counter", wattline_counter_get);

  bind_handle<Gauge>(module, "Gauge", "A value that may rise and fall.")
      .def(
          "set",
          [](const Gauge& self, nb::handle value) {
            wattline_gauge_set(self.c, to_real(value, "value"));
          },
          arg("value"))
      .def(
          "add",
          [](const Gauge& self, nb::handle change) {
            wattline_gauge_add(self.c, to_real(change, "change"));
          },
          arg("change"))
      .def("value", gauge_value, "None until it has been set.");
  bind_getter<Gauge>(module, "gauge", wattline_gauge_get);

  bind_handle<Info>(module, "Info", "A gauge whose value is text, such as a model's name.")
      .def(
          "set",
          [](const Info& self, nb::handle text) {
            wattline_info_set(self.c, to_text(text, "text"));
          },
          arg("text"));
  bind_getter<Info>(module, "info", wattline_info_get, nullptr);

  bind_handle<Histogram>(module, "Histogram", "A distribution of values that are not negative.")
      .def("record", record_in_histogram, arg("value"))
      .def("snapshot", histogram_snapshot);
  bind_getter<Histogram>(module, "histogram", wattline_histogram_get);

  bind_handle<Timer, Histogram>(module, "Timer", "A histogram of durations in nanoseconds.")
      .def(
          "time", [](nb::pointer_and_handle<Timer> self) { return timing_of(self.h, self.p->c); },
          "Records a block's duration, as a context manager or a decorator.");
  bind_getter<Timer>(module, "timer", wattline_histogram_get, "ns");

  module.def(
      "prometheus_text", [] { return from_owned_text(without_gil(wattline_prometheus_text)); },
      "This process's metrics, kernel metrics, span totals and losses, in Prometheus's format.");
}

}  // namespace wattline::python
