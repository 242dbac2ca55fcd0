// What rows and devices are called. Two different things that are shown together never read alike.
#pragma once

#include <string>
#include <vector>

#include "model/summary.h"

namespace wattline::text {

// Fits the labels of different things to `columns`. Where cutting the middle out would make two
// alike, it keeps the part in which they differ, and any that are still alike get a number.
std::vector<std::string> fit_apart(const std::vector<std::string>& labels, std::size_t columns);

// "rank=3", or its label. A string that could be taken for an integer or for nothing is quoted.
std::string dimension_label(const std::string& name, const std::optional<Dimension>& value);
std::string dimension_labels(const Dimensions& dimensions);

// One for each device: "GPU 0 (rank 3)", and the number of its trace where that tells two apart.
std::vector<std::string> device_labels(const Summary& summary);

// "GPU 3", and the number of its trace if there are several.
std::string sensed_label(const Summary& summary, const SensedDevice& device);

// "load > aten::copy_", and the thread if it is not the launching one; empty if nothing is known.
std::string host_activity(const IdleGap& gap);

}  // namespace wattline::text
