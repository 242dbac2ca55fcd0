#pragma once

#include "model/comparison.h"

namespace wattline::diff {

// Marks as passed the figures that are large enough to gate, and returns how many there are.
std::size_t choose_gated(std::vector<ComparedRow>& rows);

// Holds the chosen figures, which now have their changes, against the limit.
void apply_limit(std::vector<ComparedRow>& rows, double limit_percent);

}  // namespace wattline::diff
