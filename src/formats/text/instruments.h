// The sections on what the program measured itself.
#pragma once

#include <string>

#include "formats/text/tables.h"

namespace wattline::text {

std::string recorded_kernel_sections(const Summary& summary, const Tables& tables);
std::string metric_sections(const Summary& summary, const Tables& tables);

// A row's name, and then its type and value, or its count, p50, p99 and maximum.
Cells value_cells(const RowKey& key, const MetricTotals& totals);
Cells histogram_cells(const RowKey& key, const MetricTotals& totals);

}  // namespace wattline::text
