// Prometheus's text format 0.0.4. docs/prometheus.md gives the names.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/losses.h"
#include "model/measurement.h"
#include "model/nanos.h"

namespace wattline::prometheus {

struct Series {
  Instrument instrument;
  Measurement measurement;
};

struct SpanSeries {
  std::string name;
  std::string domain;
  std::uint64_t count = 0;
  Nanos total_ns = 0;
};

// Where names collide the earlier keeps its own, so both lists are in the order of registration
// and include what has measured nothing yet.
struct Exposition {
  std::vector<Series> series;
  std::vector<SpanSeries> spans;
  Losses losses;
};

std::string render(const Exposition& exposition);

}  // namespace wattline::prometheus
