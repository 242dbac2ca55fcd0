// A report for people. Nothing in a user's name can start a line of its own.
#pragma once

#include <string>

#include "api/boundary.h"

namespace wattline::api::telemetry {

std::string summary_of(const wattline_telemetry_report& report);  // One line, without its end.
std::string text_of(const wattline_telemetry_report& report);     // Needs the summary in it.

}  // namespace wattline::api::telemetry
