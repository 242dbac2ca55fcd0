// Finds the files in a side's folder that belong to none of its runs.
#pragma once

#include <map>
#include <string>

#include "model/summary.h"

namespace wattline::diff {

// Why each is to be left out, by its path. Never all of a side's files.
using Strays = std::map<std::string, std::string>;

// The sources of both sides must have profiles.
Strays find_strays(const Summary& side, const Summary& other);

// Names them. There must be some.
Note note_on(const Strays& strays);

}  // namespace wattline::diff
