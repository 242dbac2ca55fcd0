#include "bind.h"

NB_MODULE(_native, module) {
  using namespace wattline::python;
  // Daemon threads and globals keep objects past the interpreter's end, which is no fault.
  nb::set_leak_warnings(false);
  module.attr("__version__") = wattline_version();
  bind_base(module);
  bind_span(module);
  bind_timeline(module);
  bind_metrics(module);
  bind_kernels(module);
  bind_devices(module);
  bind_telemetry(module);
  bind_requests(module);
  bind_steps(module);
  bind_engine(module);
}
