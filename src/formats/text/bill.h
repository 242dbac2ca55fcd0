#pragma once

#include <string>

#include "formats/text/tables.h"

namespace wattline::text {

// What each group of requests used, and the rest of the meters' joules. Empty without requests.
std::string bill_section(const Summary& summary, std::size_t most_rows);

}  // namespace wattline::text
