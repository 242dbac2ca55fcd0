#include "wattline/c/devices.h"

#include "bind.h"

namespace wattline::python {

void bind_devices(nb::module_&) {}

}  // namespace wattline::python
