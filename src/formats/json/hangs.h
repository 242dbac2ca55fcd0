#pragma once

#include "formats/json/values.h"
#include "model/summary.h"

namespace wattline::json {

Json hang_rows(const Summary& summary);
// A flat row for each known member of each hang.
Json hang_member_rows(const Summary& summary);

}  // namespace wattline::json
