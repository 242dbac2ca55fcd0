// The rules by which files that were read apart give the summary of reading them in order.
#pragma once

#include "formats/part/part.h"

namespace wattline::cli {

// What `dependent_files` needs of the part of one file.
part::Part head_of(const part::Part& whole);

// The sets of files that hold the same source or share a meter, from the heads of all files, each
// read alone. A set must be read together, and then depends on no other file.
std::vector<std::vector<std::size_t>> dependent_files(const std::vector<part::Part>& heads,
                                                      bool has_power_log);

// Adds the part of the files that follow. Within the limits on rows, it is associative to the last
// bit: summaries are merged only where their order leaves no trace, and the others stay apart, to
// be appended in order.
void join(part::Part& into, part::Part next);

}  // namespace wattline::cli
