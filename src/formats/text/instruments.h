// The sections on what the program measured itself.
#pragma once

#include <string>

#include "formats/text/tables.h"

namespace wattline::text {

std::string recorded_kernel_sections(const Summary& summary, const Tables& tables);
std::string metric_sections(const Summary& summary, const Tables& tables);

}  // namespace wattline::text
