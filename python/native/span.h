// The object in `with wattline.span("x"):`, which also serves `Timer.time` and `Kernel.time`. It is
// written on CPython's own API, since a nanobind class costs more than the span.
#pragma once

#include "convert.h"
#include "wattline/c/kernels.h"
#include "wattline/c/spans.h"

namespace wattline::python {

// `source` is the Python object that stands for the handle.
nb::object span_on(nb::handle source, wattline_track track, nb::handle name);
nb::object timing_of(nb::handle source, wattline_histogram timer);
nb::object timing_of(nb::handle source, wattline_kernel kernel);

}  // namespace wattline::python
