// The forms of a comparison. docs/diff.md defines them.
#pragma once

#include <string>
#include <vector>

#include "model/comparison.h"

namespace wattline::diff {

std::string render_text(const Comparison& comparison, std::size_t most_rows);
// It has fewer rows than were asked for if it would not fit into a comment on GitHub.
std::string render_markdown(const Comparison& comparison, std::size_t most_rows);
std::string render_json(const Comparison& comparison);
std::string render_csv(const Comparison& comparison);

// For a log: why the gate failed, or else what only noise let pass. Names are whole.
std::vector<std::string> gate_messages(const Comparison& comparison);

}  // namespace wattline::diff
