#pragma once

#include "model/hangs.h"

namespace wattline::hangs {

// Follows each suspect to the hang in which it waits itself, and puts the causes first.
void follow_chains(std::vector<Hang>& hangs);

}  // namespace wattline::hangs
