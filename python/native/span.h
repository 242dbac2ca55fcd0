// The object in `with wattline.span("x"):`, which also serves timers, kernels and phases. It is
// written on CPython's own API, since a nanobind class costs more than the span.
#pragma once

#include "convert.h"
#include "wattline/c/kernels.h"
#include "wattline/c/serving.h"
#include "wattline/c/spans.h"

namespace wattline::python {

// `source` is the Python object that stands for the handle.
nb::object span_on(nb::handle source, wattline_track track, nb::handle name);
nb::object timing_of(nb::handle source, wattline_histogram timer);
nb::object timing_of(nb::handle source, wattline_kernel kernel);
// `phase` is a str that has been checked.
nb::object timing_of(nb::handle source, wattline_engine engine, nb::handle phase);

}  // namespace wattline::python
