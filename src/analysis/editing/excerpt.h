#pragma once

#include <map>
#include <tuple>

#include "analysis/editing/edit.h"

namespace wattline::editing {

// Passes on the chosen sources, processes and time. What has a length is kept whole if it starts in
// the window. A level that was set before the window is stated again at its start. Totals of the
// whole run are left out, since they would not go with the rest.
class Excerpt final : public RecordSink {
 public:
  Excerpt(const Edits& edits, RecordSink& next) : edits_(edits), next_(next) {}

  void begin_source(const Source& source, const Catalog& catalog) override;
  void add(const SpanBegin& record) override;
  void add(const SpanEnd& record) override;
  void add(const Mark& record) override;
  void add(const SpanTotal& record) override;
  void add(const Measure& record) override;
  void add(const Call& record) override { add_submitted(record); }
  void add(const Work& record) override { add_submitted(record); }
  void add(const MemoryChange& record) override;
  void add(const Sample& record) override;
  void add(const HealthChange& record) override;
  void add(const ServingRecord& record) override;
  void add(const Coverage& record) override;
  void add(const CollectiveRecord& record) override;
  void add(const CarriedTotals& record) override;
  void end_source(const SourceStatus& status) override;

 private:
  // Whether each is kept, the newest last.
  struct Spans {
    std::vector<bool> open;
    std::vector<bool> to_go_on;
  };
  template <typename Record>
  using Levels = std::map<TrackId, Record>;
  using Collective = std::tuple<TrackId, NameId, NameId, std::uint32_t>;

  struct State {
    Edit edit;
    const Tracks* tracks = nullptr;
    FlatMap<Spans> spans{};
    std::multimap<Collective, bool> entered{};
    // The last from before the window, until they have been stated.
    Levels<MemoryChange> memory{};
    Levels<Sample> samples{};
    Levels<HealthChange> health{};
    Levels<Coverage> coverage{};
  };

  [[nodiscard]] bool keeps(TrackId track) const;
  [[nodiscard]] bool keeps(TrackId track, Nanos time) const;
  [[nodiscard]] bool keeps_totals_of(TrackId track) const;
  bool keeps(const CollectiveEvent& event);

  template <typename Record>
  void add_submitted(const Record& record) {
    if (!keeps(record.track, record.start)) return;
    state_level(state_.coverage, state_.tracks->process_of(record.track));
    next_.add(record);
  }
  template <typename Record>
  void add_level(Levels<Record>& levels, TrackId track, const Record& record);
  template <typename Record>
  void state_level(Levels<Record>& levels, TrackId track) {
    if (const auto held = levels.extract(track)) next_.add(held.mapped());
  }
  template <typename Record>
  void state_levels(Levels<Record>& levels);

  const Edits& edits_;
  RecordSink& next_;
  State state_;
};

}  // namespace wattline::editing
