// For tests.
#pragma once

#include <cmath>
#include <map>
#include <string>

#include "model/records.h"

namespace wattline::collector {

// What a recording holds of sensors, as "time=value" for each track's path.
class SensorLog : public RecordSink {
 public:
  void begin_source(const Source&, const Catalog& catalog) override { tracks_ = &catalog.tracks; }
  void add(const SpanBegin&) override {}
  void add(const SpanEnd&) override {}
  void add(const Mark&) override {}
  void add(const SpanTotal&) override {}
  void add(const Measure&) override {}
  void add(const Call&) override {}
  void add(const Work&) override {}
  void add(const MemoryChange&) override {}
  void add(const Sample& it) override {
    write(samples, it.track, it.time,
          it.unavailable ? unavailable_causes[static_cast<std::size_t>(*it.unavailable)]
                         : std::string_view(std::to_string(std::llround(it.value))));
  }
  void add(const HealthChange& it) override {
    write(health, it.track, it.time, name_of(it.health.status));
  }
  void add(const ServingRecord&) override {}
  void add(const Coverage& /*record*/) override {}
  void add(const CollectiveRecord& /*record*/) override {}
  void add(const CarriedTotals& /*record*/) override {}
  void end_source(const SourceStatus& status) override { losses = status.losses; }

  using Lines = std::map<std::string, std::string>;
  Lines samples;
  Lines health;
  Losses losses;

 private:
  void write(Lines& lines, TrackId id, Nanos time, std::string_view value) const {
    std::string path;
    for (; id != no_track; id = (*tracks_)[id].parent) path.insert(0, "/" + (*tracks_)[id].name);
    lines[path] += std::to_string(time) + "=" + std::string(value) + " ";
  }

  const Tracks* tracks_ = nullptr;
};

}  // namespace wattline::collector
