#pragma once

#include "model/comparison.h"

namespace wattline::diff {

struct Options {
  std::optional<double> limit_percent;
  bool compares_totals = false;  // Of whole runs, whatever their lengths.
};

// Both summaries must be grouped alike, and their sources have profiles. docs/diff.md gives the
// method.
Comparison compare(const Summary& before, const Summary& after, const Options& options);

}  // namespace wattline::diff
