// A mark's properties are debug annotations with inline names. Our own arguments have interned
// ones, so neither can be taken for the other.
#pragma once

#include <string>
#include <vector>

#include "formats/perfetto/wire.h"
#include "model/measurement.h"

namespace wattline::perfetto {

// Fields of a TrackEvent.
std::string as_annotations(const std::vector<Property>& properties);

// From a TrackEvent, within the limits. Throws protozero::exception.
std::vector<Property> read_properties(pbf_reader event, Losses& losses);

}  // namespace wattline::perfetto
