// The parts of wattline._native, a file each. python/wattline/_native.pyi declares what they bind.
#pragma once

#include "convert.h"

namespace wattline::python {

void bind_base(nb::module_& module);
void bind_span(nb::module_& module);
void bind_timeline(nb::module_& module);
void bind_metrics(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_telemetry(nb::module_& module);
void bind_requests(nb::module_& module);
void bind_steps(nb::module_& module);
void bind_engine(nb::module_& module);

}  // namespace wattline::python
