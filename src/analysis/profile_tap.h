#pragma once

#include <memory>

#include "analysis/tap.h"

namespace wattline::analysis {

// Leaves a source's `RunProfile`.
std::unique_ptr<Tap> make_profile_tap(const std::vector<std::string>& group_by,
                                      const Catalog& catalog, Window window);

}  // namespace wattline::analysis
