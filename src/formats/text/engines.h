#pragma once

#include <string>

#include "model/summary.h"

namespace wattline::text {

// Each serving engine's steps and what its tokens cost, and then its instruments.
std::string engine_sections(const Summary& summary, std::size_t most_rows);

}  // namespace wattline::text
