#pragma once

#include "formats/json/values.h"
#include "model/summary.h"

namespace wattline::json {

// The program's counters, gauges, texts and histograms, which all have the same keys.
Json metric_rows(const Summary& summary);

}  // namespace wattline::json
