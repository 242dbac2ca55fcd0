#pragma once

#include <string>

#include "model/summary.h"

namespace wattline::html {

// The report as one file that loads nothing else.
std::string render(const Summary& summary);

}  // namespace wattline::html
