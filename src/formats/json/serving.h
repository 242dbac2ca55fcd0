#pragma once

#include "formats/json/values.h"
#include "model/summary.h"

namespace wattline::json {

Json request_rows(const Summary& summary);
Json bill_rows(const Summary& summary);
// The engines, and how the meters' joules divide. Null without an engine.
Json serving_of(const Summary& summary);

}  // namespace wattline::json
