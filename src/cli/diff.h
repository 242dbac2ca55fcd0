#pragma once

#include "analysis/analysis.h"
#include "analysis/diff/compare.h"

namespace wattline::cli {

struct DiffOptions {
  std::string before;
  std::string after;
  std::string meter_before;
  std::string meter_after;
  std::string format = "text";
  std::string output;
  std::size_t top = 10;
  analysis::Options analysis;
  diff::Options comparison;
};

// Returns 1 if the gate fails.
int compare_runs(const DiffOptions& options);

}  // namespace wattline::cli
