// Whether ranks are stuck. None of these follows a suspect into another hang.
#pragma once

#include "analysis/hangs/members.h"

namespace wattline::hangs {

std::optional<Hang> stall_in_events(const ProcessGroup& group);

// A kernel that never ends has no record, so kernels show only a wait that was broken off.
std::optional<Hang> stall_in_kernels(const ProcessGroup& group);

// One for each set of ranks whose sends and receives hang together. `in_groups` are the job's
// others.
std::vector<Hang> stalls_in_exchanges(const std::vector<Member>& job,
                                      const std::vector<ProcessGroup>& groups,
                                      const std::vector<Hang>& in_groups);

}  // namespace wattline::hangs
