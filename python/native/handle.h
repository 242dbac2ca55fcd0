// What tracks, metrics and kernels share: they compare by handle, and pickle as the call that got
// them, since a handle means nothing in another process.
#pragma once

#include "convert.h"
#include "wattline/c/metrics.h"

namespace wattline::python {

template <class CHandle>
struct Handle {
  CHandle c{};
  nb::object name;
  nb::object call;  // The arguments of `wattline._remake`. Invalid where they are not known.
};

// A copy that later changes of the caller's mapping do not reach.
inline nb::object frozen(nb::handle dimensions) {
  return dimensions.is_none() ? nb::none() : nb::handle(&PyDict_Type)(dimensions);
}

template <class Class, class... Base>
nb::class_<Class, Base...> bind_handle(nb::module_& module, const char* name, const char* doc) {
  nb::class_<Class, Base...> type(module, name, doc);
  type.attr("__module__") = "wattline";
  type.def_prop_ro("name", [](const Class& self) { return self.name; })
      .def(
          "__eq__", [](const Class& a, const Class& b) { return a.c.id == b.c.id; },
          nb::is_operator())
      .def("__hash__", [](const Class& self) { return self.c.id; })
      .def("__repr__",
           [name](const Class& self) {
             return nb::str("<wattline.{} {!r}>").format(name, self.name);
           })
      .def("__reduce__", [](const Class& self) {
        if (!self.call.is_valid()) fail(PyExc_TypeError, "cannot pickle what kernels() returns");
        return nb::make_tuple(from_package("_remake"), self.call);
      });
  return type;
}

template <class Metric, class CHandle>
Metric get_metric(wattline_status (*get)(const wattline_metric_options*, CHandle*), nb::handle name,
                  nb::handle dimensions, nb::handle unit, nb::handle help) {
  wattline_metric_options options{.size = sizeof options,
                                  .name = to_text(name, "name"),
                                  .unit = to_optional_text(unit, "unit"),
                                  .help = to_optional_text(help, "help")};
  const Dimensions checked(dimensions);
  options.dimensions = checked.data();
  options.dimension_count = checked.size();
  Metric metric;
  check(get(&options, &metric.c), "name");
  metric.name = nb::borrow(name);
  return metric;
}

}  // namespace wattline::python
