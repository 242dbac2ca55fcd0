// Where a sensor's polls say nothing of the time between them.
#pragma once

#include <span>

#include "analysis/energy/updates.h"

namespace wattline::energy {

// Whether there is a hole between `before`, which is one of `polls`, and the next. Their usual
// `spacing` is given. A gauge is unknown across any pause. A counter has kept count, unless it
// rose by so little that it must have stood still or been reset.
bool is_hole_after(const Poll& before, std::span<const Poll> polls, MeterKind kind, Nanos spacing);

// A log keeps only the changes of a slow sensor. It is unknown where the log pauses or has ended.
std::vector<Sample> samples_of(const LoggedDevice& logged, SensorUse use);

}  // namespace wattline::energy
