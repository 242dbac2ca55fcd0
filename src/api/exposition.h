#pragma once

#include <utility>
#include <vector>

#include "model/measurement.h"

namespace wattline::api {

// Series that a layer above this one keeps in a form of its own. They come after the instruments.
using DerivedSeries = std::vector<std::pair<Instrument, Measurement>>;
void expose_also(DerivedSeries (*source)()) noexcept;

}  // namespace wattline::api
