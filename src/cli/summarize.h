#pragma once

#include "analysis/analysis.h"
#include "cli/reading.h"

namespace wattline::cli {

// The concluded summary of the inputs. Their files are analysed on all cores, with the result and
// the messages that reading them one by one would give. A named file that cannot be read throws an
// Error; one from a folder becomes a loss and a note.
Summary summarize(const Inputs& inputs, const analysis::Options& options, bool is_quiet = false);

// Gives `take` what came of each file, in their order. Its summary is to be appended to the whole.
using TakeFile = std::function<void(const FileOutcome&, Summary)>;
void analyse_files(const Inputs& inputs, const analysis::Options& options, Reading& reading,
                   const TakeFile& take);

}  // namespace wattline::cli
