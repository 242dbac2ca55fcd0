#pragma once

#include <string>

#include "model/summary.h"

namespace wattline::text {

// The run's total, each meter's parts, and the joules of kernels and ranges; or why a recording has
// none. It may be empty.
std::string energy_sections(const Summary& summary, std::size_t most_rows);

// "by its energy counter", and what is known of its timing.
std::string describe_meter(const MeterSummary& meter);

// For a summary without a total. Empty if the input could have had no meter.
std::string why_no_energy(const Summary& summary);

}  // namespace wattline::text
