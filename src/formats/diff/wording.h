// What the forms for people say. Only a `name` holds the users' text.
#pragma once

#include <string>
#include <vector>

#include "model/comparison.h"

namespace wattline::diff {

// Reads as its three parts in a row: "Kernel", "gemm", "takes 10.0% more time...".
struct Finding {
  std::string subject;
  std::string name;  // Empty for a figure of the whole run.
  std::string change;
};

// The figures that the gate judged so, the likeliest cause first.
std::vector<Finding> findings(const Comparison& comparison, Gate gate);
// Those that the verdict speaks of: what failed or, if the gate passed, what may be noise.
std::vector<Finding> main_findings(const Comparison& comparison);

std::string verdict(const Comparison& comparison);
std::string describe_side(const ComparedSide& side);
std::string describe_basis(const Comparison& comparison);

struct Section {
  std::string title;
  std::vector<std::string> headings;
  std::vector<std::vector<std::string>> rows;  // Each begins with its name.
  std::size_t left_out = 0;
  bool has_users_names = true;
};

// Those that have rows. With `only_changes`, the whole run's and the rows that moved beyond noise.
std::vector<Section> sections(const Comparison& comparison, std::size_t most_rows,
                              bool only_changes);

// The meaning of the marks that these sections use.
std::string legend(const std::vector<Section>& shown);

}  // namespace wattline::diff
