#include "wattline/c/telemetry.h"

#include "bind.h"

namespace wattline::python {

void bind_telemetry(nb::module_&) {}

}  // namespace wattline::python
