// What the report says of a job that is stuck. The sentences are plain text, neither wrapped nor
// escaped.
#pragma once

#include <string>
#include <vector>

#include "model/hangs.h"
#include "model/summary.h"

namespace wattline::text {

// Which collective it is, who waits in it and for how long, and who did not enter it.
std::string describe_hang(const Summary& summary, const Hang& hang);
// Since when, what the first few suspects were doing, and where it leads, a sentence each.
std::vector<std::string> hang_details(const Summary& summary, const Hang& hang,
                                      std::size_t most_ranks = 5);

// These are empty without a hang.
std::vector<std::string> hang_findings(const Summary& summary);
std::string hang_section(const Summary& summary, std::size_t most_rows);

}  // namespace wattline::text
