// Whether one group is stuck. Neither follows a suspect into another group.
#pragma once

#include "analysis/hangs/members.h"

namespace wattline::hangs {

std::optional<Hang> stall_in_events(const ProcessGroup& group);

// A kernel that never ends has no record, so kernels show only a wait that was broken off.
std::optional<Hang> stall_in_kernels(const ProcessGroup& group);

}  // namespace wattline::hangs
