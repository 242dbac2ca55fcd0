#pragma once

#include <string>

#include "model/dimension.h"

namespace wattline::collector {

struct OutputPath {
  std::string path;
  bool is_ours_to_choose;  // The user gave a folder, so a taken name must not be replaced.
};

// Where `-o pattern` puts the recording. Expands %h, %r, %j, %p and %%.
OutputPath output_path(const std::string& pattern, const std::string& machine,
                       const Dimensions& dimensions, int pid);

}  // namespace wattline::collector
