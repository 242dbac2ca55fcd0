#pragma once

#include "analysis/editing/edit.h"
#include "cli/merge.h"

namespace wattline::cli {

struct MergePlan {
  editing::Edits edits;
  std::set<std::string> needless_files;  // All their sources are left out.
  bool has_several_machines = false;
  std::vector<std::string> messages;
};

// From a concluded summary of all the inputs, with their ranks. Throws an Error if the options
// choose nothing.
MergePlan plan_merge(const Summary& survey, const MergeOptions& options);

}  // namespace wattline::cli
