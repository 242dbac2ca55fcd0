#pragma once

#include <vector>

#include "formats/perfetto/chunk.h"
#include "formats/perfetto/collective_writer.h"
#include "formats/perfetto/coverage_drawing.h"
#include "formats/perfetto/descriptors.h"
#include "formats/perfetto/metadata.h"
#include "formats/perfetto/serving_drawing.h"
#include "formats/perfetto/standing.h"

namespace wattline::perfetto {

// Writes records as a Perfetto trace. Any number of sources may follow each other, and `output`
// gets only whole packets.
class Writer final : public RecordSink {
 public:
  explicit Writer(Chunk::Output output) : output_(output), chunk_(std::move(output)) {}

  void begin_source(const Source& source, const Catalog& catalog) override;
  void add(const SpanBegin& record) override;
  void add(const SpanEnd& record) override;
  void add(const Mark& record) override;
  void add(const SpanTotal& record) override;
  void add(const Measure& record) override;
  void add(const Call& record) override;
  void add(const Work& record) override;
  void add(const MemoryChange& record) override;
  void add(const Sample& record) override;
  void add(const HealthChange& record) override;
  void add(const ServingRecord& record) override;
  void add(const Coverage& record) override;
  void add(const CollectiveRecord& record) override;
  void add(const CarriedTotals& record) override;
  void end_source(const SourceStatus& status) override;

  // From now on, the name that a viewer shows of a process says which host it ran on.
  void name_hosts() { descriptors_.name_hosts(); }
  // Writes out everything so far, so that the file can be read if nothing more follows.
  void checkpoint(const SourceStatus& status);
  [[nodiscard]] bool has_unwritten_records() const { return !chunk_.is_empty(); }
  [[nodiscard]] std::uint64_t truncated_sources() const { return truncated_sources_; }
  // Those of the sources that have ended, for want of a track to put them on.
  [[nodiscard]] std::uint64_t records_left_out() const { return records_left_out_; }

  // The rest is for a file of one source whose start may be removed, and is called between records.
  // This comes before the first, and lowers the size of chunks before compression.
  void allow_cuts(std::size_t chunk_bytes);
  void flush() { chunk_.flush(); }
  // Its totals need not be stated again.
  void end_process(TrackId process, Nanos time);
  void refill_rations() { drawing_->refill(); }
  // Writes all that `end_source` would, but for the status.
  void end_records(Nanos end);

  // These flush, and then return whole chunks that the output does not get.
  //
  // What a file can begin with in place of all that was written so far, which is not after `time`.
  // It states no more once it has `most_bytes`.
  [[nodiscard]] std::string opening(Nanos time, std::size_t most_bytes);
  [[nodiscard]] std::string totals_apart(const Summary& totals);
  [[nodiscard]] std::string status_apart(const SourceStatus& status, bool is_last);

 private:
  struct Lane {
    Nanos busy_until = 0;
    std::uint64_t chunk = 0;  // The one in which `sequence` is valid.
    SequenceWriter* sequence = nullptr;
  };
  struct TrackState {
    std::vector<Lane> lanes{1};
    std::uint64_t declared_in_chunk = 0;
    std::uint32_t declared_revision = 0;
    std::int64_t level_bytes = 0;
  };

  void make_room();
  TrackState& declare(TrackId track);
  // False if one of a serving record's is `no_track`.
  template <typename Record>
  bool declare_tracks_of(const Record& record);
  SequenceWriter* sequence_of(TrackId track, std::uint32_t lane = 0);
  SequenceWriter* free_lane(TrackId track, Nanos start, Nanos end);

  Event named(SequenceWriter& sequence, std::uint32_t type, NameId name, std::string_view category,
              NameId domain = no_name);
  Event instant(SequenceWriter& sequence, std::string_view category, std::string_view name);
  std::uint32_t constant(SequenceWriter& sequence, Interned table, std::string_view text);
  std::uint32_t argument_name(SequenceWriter& sequence, Argument argument);
  void add_number(SequenceWriter& sequence, Event& event, Argument argument, std::int64_t value,
                  Field field = annotation::int_value);
  void add_flag(SequenceWriter& sequence, Event& event, Argument argument);
  void add_extent(SequenceWriter& sequence, Event& event, Argument argument, const Extent& extent);
  void add_name(SequenceWriter& sequence, Event& event, Argument argument, NameId name);
  void add_flow(Event& event, TrackId track, Correlation correlation) const;
  void add_unavailable(const Sample& record);
  template <typename Record>
  Nanos hold_reading(const Record& record) {
    return standing_ ? standing_->hold_reading(record) : record.time;
  }
  void declare_renamed();
  void write_status(SourceStatus status, bool is_last);

  // In writer_cuts.cpp.
  void restate(Standing::Reading& reading, Nanos time);
  void mark_trimmed(Nanos timeline_start);
  void write_totals(const Summary& totals);

  Chunk::Output output_;
  Chunk chunk_;
  Descriptors descriptors_;
  Header header_;
  const Catalog* catalog_ = nullptr;
  std::vector<TrackState> tracks_;
  std::optional<ServingDrawing> drawing_;
  std::optional<CoverageDrawing> coverage_;
  std::optional<CollectiveWriter> collectives_;
  std::unique_ptr<Standing> standing_;   // Only where there can be cuts.
  std::optional<Nanos> timeline_start_;  // That of the last totals which were passed in.
  std::uint64_t sources_ = 0;
  std::uint64_t truncated_sources_ = 0;
  std::uint64_t records_left_out_ = 0;
  std::uint64_t unique_strings_ = 0;
  Losses losses_;
};

}  // namespace wattline::perfetto
