// Where the records of each track come from, as the columns that say so.
#pragma once

#include "model/records.h"

namespace wattline::columns {

// Both are empty where unknown.
struct Partition {
  std::string job;
  std::string rank;

  auto operator<=>(const Partition&) const = default;
};

struct Origin {
  Partition partition;
  std::string machine;
  std::optional<std::int64_t> process;
  std::optional<std::int64_t> thread;
  std::string gpu;
  std::optional<std::int64_t> device;
  std::optional<std::int64_t> stream;
  std::string dimensions;  // A JSON object of all that are declared or inherited.
};

Origin origin_of(const Tracks& tracks, TrackId track);

// The job and the rank on which the processes and sensors that have one agree.
Partition common_partition(const Tracks& tracks);

// A JSON object, or nothing if there are none.
std::string properties_text(const std::vector<Property>& properties);

}  // namespace wattline::columns
