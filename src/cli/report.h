// The stages of `report`, which its steps for the Python package share.
#pragma once

#include <string_view>

#include "cli/commands.h"

namespace wattline::cli {

analysis::Options settings_for(const ReportOptions& options);

// Says what the text report says in its own words, for when nobody may be reading the output.
void warn(const Summary& summary, const ReportOptions& options);

// Writes the report of a concluded summary.
void present(Summary summary, ReportOptions options);

// Sends the records and summaries of the inputs, for python/wattline/parquet.py.
void stream_records(const ReportOptions& options);

// Does a task of python/wattline/_cluster.py.
void run_step(std::string_view step, const ReportOptions& options);

}  // namespace wattline::cli
