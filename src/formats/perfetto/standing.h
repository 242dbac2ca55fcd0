#pragma once

#include <algorithm>
#include <map>
#include <variant>

#include "model/open_stacks.h"
#include "model/records.h"

namespace wattline::perfetto {

// The records that later ones depend on, or that hold until they are replaced. A file that begins
// in the middle of a source states them again.
struct Standing {
  using Reading = std::variant<MemoryChange, Sample, HealthChange>;
  using Total = std::variant<SpanTotal, Measure, ServingRecord>;

  void hold(const SpanBegin& record) { open_spans.push(record.track, record); }
  void hold(const SpanEnd& record) { open_spans.pop(record.track); }

  // Returns the time to write. It is never before that at which its track was last stated.
  template <typename Record>
  Nanos hold_reading(const Record& record) {
    Reading& last = readings.try_emplace(record.track, record).first->second;
    const Nanos stated = std::visit([](const auto& each) { return each.time; }, last);
    return last.emplace<Record>(record).time = std::max(record.time, stated);
  }

  void forget(TrackId process, const Tracks& tracks) {
    coverage.erase(process);
    std::erase_if(totals,
                  [&](const auto& each) { return tracks.process_of(each.first.first) == process; });
  }

  OpenStacks<SpanBegin> open_spans;
  std::map<TrackId, Reading> readings;  // Without memory levels of zero.
  std::map<TrackId, Coverage> coverage;
  std::map<std::pair<TrackId, RangeName>, Total> totals;  // Only a `SpanTotal` has a name.
};

}  // namespace wattline::perfetto
