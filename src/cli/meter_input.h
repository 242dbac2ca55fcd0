// The power log of `report --meter`.
#pragma once

#include <memory>
#include <string>

#include "analysis/analysis.h"

namespace wattline::cli {

// Throws an Error that names the file.
std::shared_ptr<const MeterLog> read_meter_log(const std::string& path);

// With one source, which stands for the log of the options alone.
Summary summarize_log(const analysis::Options& options);

// Throws an Error if the log is of no use to any source, or fits several machines, and otherwise
// adds its notes and losses.
void account_for_log(const MeterLog& log, Summary& summary);

}  // namespace wattline::cli
