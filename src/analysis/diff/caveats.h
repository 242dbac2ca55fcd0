#pragma once

#include "analysis/diff/runs.h"
#include "model/comparison.h"

namespace wattline::diff {

// What else differs between the sides, or is missing from one, that a reader should know.
std::vector<Note> caveats(const Runs& before, const Runs& after);

// Empty if all of both sides' files could be read to their ends.
std::string why_incomplete(const Runs& before, const Runs& after);

// Empty if a gate has something to hold against its limit.
std::string why_incomparable(const std::vector<ComparedRow>& rows);

}  // namespace wattline::diff
