// Records and summaries as a stream of frames, which python/wattline/parquet.py reads. Only the
// package that holds this command reads them, so they have no version.
//
//   table    its name, its columns
//   rows     their table, job and rank, and then the buffers of each column
//   source   its job and rank, its fingerprint, the tables whose records do not add up, its report
//   end      the report of what follows from all sources together
#pragma once

#include <functional>
#include <map>
#include <span>

#include "formats/columns/batch.h"
#include "formats/columns/origins.h"
#include "formats/columns/tables.h"
#include "model/summary.h"

namespace wattline::columns {

// A range, a collective or a request is one row, however many records it has. Memory is bounded.
class RecordStream final : public RecordSink {
 public:
  using Send = std::function<void(std::string_view kind, std::span<const std::string_view> parts)>;

  explicit RecordStream(Send send);

  void begin_source(const Source& source, const Catalog& catalog) override;
  void add(const SpanBegin& record) override;
  void add(const SpanEnd& record) override;
  void add(const Mark& record) override;
  void add(const SpanTotal& /*record*/) override {}
  void add(const Measure& /*record*/) override {}
  void add(const Call& record) override;
  void add(const Work& record) override;
  void add(const MemoryChange& record) override;
  void add(const Sample& record) override;
  void add(const HealthChange& /*record*/) override {}
  void add(const ServingRecord& record) override;
  void add(const Coverage& /*record*/) override {}
  void add(const CollectiveRecord& record) override;
  void add(const CarriedTotals& /*record*/) override {}
  void end_source(const SourceStatus& status) override;

  // Of the source that has just ended, alone.
  void add_summary(const Summary& part);
  void finish(const Summary& whole);

 private:
  struct OpenSpan {
    SpanBegin begin;  // Of its first piece.
    Nanos cut_at = 0;
  };
  struct OpenRequest {
    TrackId account;
    Nanos arrival;
    std::string id;
    std::uint32_t prompt_tokens;
    std::uint32_t cached_tokens;
  };
  struct Destination {
    Origin origin;
    std::array<Batch*, tables.size()> batches{};
  };
  using CollectiveKey = std::tuple<TrackId, NameId, NameId, std::uint32_t>;

  // All that is known of the source being read.
  struct Reading {
    const Catalog& catalog;
    Source source;
    std::map<std::pair<TableId, Partition>, Batch> batches{};
    std::unordered_map<TrackId, Destination> destinations{};
    std::size_t bytes = 0;  // Of those two.
    std::unordered_map<TrackId, std::vector<OpenSpan>> open_spans{};
    std::multimap<TrackId, OpenSpan> cut_spans{};
    std::multimap<CollectiveKey, CollectiveEvent> open_collectives{};
    std::map<std::pair<TrackId, RequestNumber>, OpenRequest> open_requests{};
  };

  Destination& destination_of(TrackId track);
  void add_row(TableId table, Destination& to, const auto&... cells);
  void add_span(const SpanBegin& begin, std::optional<Nanos> end);
  void add_collective(const CollectiveEvent& first, const CollectiveEvent* last);
  void add_request(const RequestEnd& end);
  void add_unfinished(const OpenRequest& request);
  void send_batches();
  [[nodiscard]] std::string_view text(NameId name) const { return reading_->catalog.names[name]; }
  Tally& written(TableId table) { return written_[static_cast<std::size_t>(table)]; }

  Send send_;
  std::optional<Reading> reading_;
  std::size_t source_ = 0;
  // These are of the last source, and last until its summary.
  std::array<Tally, tables.size()> written_{};
  Partition partition_;
};

}  // namespace wattline::columns
