// For tests: tracks to record on, and what a recording reads back as.
#pragma once

#include <algorithm>
#include <bit>
#include <sstream>

#include "formats/perfetto/reader.h"
#include "support/scene.h"

namespace wattline::perfetto {

// Each record as a line, with names and tracks spelled out and launches numbered as they come.
class Transcript final : public RecordSink {
 public:
  void begin_source(const Source& source, const Catalog& catalog) override {
    catalog_ = &catalog;
    write(no_track, source.origin, source.machine, source.start, source.knows_outcomes);
  }
  void add(const SpanBegin& it) override {
    write(it.track, text(it.name), text(it.domain), static_cast<int>(it.kind), it.time);
  }
  void add(const SpanEnd& it) override { write(it.track, it.time, it.unfinished, it.continues); }
  void add(const Mark& it) override {
    std::ostringstream properties;
    for (const auto& [name, value] : it.properties) {
      properties << std::hexfloat << name << '=' << value.index();
      std::visit([&](const auto& each) { properties << each << ';'; }, value);
    }
    write(it.track, text(it.name), text(it.domain), it.time, properties.str());
  }
  void add(const Measure& it) override {
    const auto& [sum, gauge, info, buckets, min, max, use] = it.measurement;
    std::ostringstream lists;
    buckets.for_each([&](int index, std::uint64_t count) { lists << index << 'x' << count; });
    for (const auto& [ranges, count, total_ns] : it.recorded_in) {
      for (const auto& [name, domain] : ranges) lists << text(domain) << ':' << text(name) << '>';
      lists << count << ',' << total_ns;
    }
    write(it.track, it.time, sum.whole, sum.real, gauge.value_or(NAN), info.value_or("unset"),
          buckets.zeros(), min, max, use.failed, use.messages, use.allocated_bytes, use.freed_bytes,
          use.held_bytes, use.peak_bytes, use.joules.value_or(NAN), lists.str());
  }
  void add(const SpanTotal& it) override {
    write(it.process, text(it.name), it.count, it.total_ns);
  }
  void add(const Call& it) override {
    write(it.track, text(it.name), it.start, it.end, it.correlation, static_cast<int>(it.kind),
          text(it.error), it.device_fault);
  }
  void add(const Work& it) override {
    const auto& [grid, shared_bytes, block, registers] = it.shape;
    write(it.track, text(it.name), it.start, it.end, it.correlation, static_cast<int>(it.kind),
          it.pageable, text(it.error), it.bytes, grid[0], grid[1], grid[2], block[0], block[1],
          block[2], shared_bytes, registers, text(it.group), it.sequence);
  }
  void add(const Sample& it) override {
    write(it.track, it.time, std::bit_cast<std::uint64_t>(it.value),
          it.unavailable ? static_cast<int>(*it.unavailable) : -1);
  }
  void add(const ServingRecord&) override {}
  void add(const HealthChange& it) override {
    std::string reasons;
    for (const std::string& reason : it.health.reasons) reasons += "<" + reason + ">";
    write(it.track, it.time, name_of(it.health.status),
          std::bit_cast<std::uint64_t>(it.health.score), reasons);
  }
  void add(const MemoryChange& it) override {
    write(it.track, it.time, it.level_bytes, it.change_bytes);
  }
  void add(const Coverage& it) override {
    write(it.process, it.time, it.traced, static_cast<int>(it.unit), it.number, it.every);
  }
  void add(const CollectiveRecord& record) override {
    if (const auto* it = std::get_if<CollectiveEvent>(&record)) {
      return write(it->thread, text(it->operation), text(it->group), it->sequence,
                   static_cast<int>(it->phase), it->time);
    }
    const auto& [process, group, size, own_rank, ranks] = std::get<GroupMembers>(record);
    write(process, text(group), size, testing::PrintToString(own_rank),
          testing::PrintToString(ranks));
  }
  void add(const CarriedTotals& /*record*/) override {}
  void end_source(const SourceStatus& last) override { status = last; }

  std::vector<std::string> lines;
  SourceStatus status;

 private:
  [[nodiscard]] const std::string& text(NameId name) const { return catalog_->names[name]; }

  template <typename... Values>
  void write(TrackId id, const Values&... values) {
    std::ostringstream line;
    line << std::hexfloat;
    for (const Tracks& tracks = catalog_->tracks; id != no_track; id = tracks[id].parent) {
      line << static_cast<int>(tracks[id].kind) << tracks[id].name << tracks[id].number
           << tracks[id].identity << '/';
      for (const Dimension& each : tracks[id].dimensions)
        line << each.name << to_string(each.value);
    }
    ((line << values << '|'), ...);
    lines.push_back(line.str());
  }

  const Catalog* catalog_ = nullptr;
};

inline Transcript replay(std::string_view bytes) {
  MemoryInput input(bytes);
  Transcript transcript;
  read_trace(input, transcript);
  return transcript;
}

inline TrackId add_track(Scene& scene, Track track) {
  return scene.catalog.tracks.add(std::move(track), scene.losses);
}

}  // namespace wattline::perfetto
