#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/counted_meters.h"
#include "analysis/moment.h"
#include "model/meter_log.h"
#include "model/summary.h"

namespace wattline::analysis {

struct Options {
  std::vector<std::string> group_by;
  std::optional<Moment> from;
  std::optional<Moment> to;
  std::shared_ptr<const MeterLog> meter;  // Takes the place of each source's own sensors.
  std::vector<std::string> meter_gpus;    // Its GPU for each of a source's, by index.
  Tariff tariff;
  std::optional<std::string> request;  // The id of requests to keep, however old and quick.
  bool spreads_idle = false;           // Over the requests, by their GPU time.
  // In place of `group_by`: `gpu` and each declared dimension but `stream`, as tracks bring them.
  bool groups_by_all = false;
  // The details that a final summary has of each source.
  bool keeps_ranks = false;
  bool keeps_trends = false;
  bool keeps_profile = false;
  std::size_t most_arrivals = std::size_t{1} << 21;  // Of one source's ranks together.
  CountedMeters counted_meters{};  // By earlier sources, wherever those were analysed.
};

// Turns records into a summary, in one pass and in bounded memory. Each source is analysed alone
// and its summary merged into the whole.
class Analysis final : public RecordSink {
 public:
  explicit Analysis(Options options = {});
  ~Analysis() override;

  // Names the file of the sources that follow.
  void set_path(std::string path) { path_ = std::move(path); }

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

  // The source that is being read, as if it ended with this status. It changes no later result.
  // Ranges and requests that are open are no losses: the bill counts the requests as `open`, and
  // they are not listed. Joules, and ranges' time under throttling, trail by up to 7 seconds, and
  // can fall a little from one call to the next as the fit learns more. With `meter` there are
  // none.
  // With `living`, the tracks of the processes that run and of their instruments, the others hold
  // no gauge, info or memory, and their open requests are unfinished.
  [[nodiscard]] Summary so_far(const SourceStatus& status,
                               const std::set<TrackId>* living = nullptr);

  // Covers the sources that have ended.
  [[nodiscard]] const Summary& summary() const { return summary_; }
  [[nodiscard]] Summary take_summary() && { return std::move(summary_); }

 private:
  struct State;

  void begin(const Source& source, const Catalog& catalog, Nanos not_before);
  [[nodiscard]] bool needs_timeline() const;
  Summary summarize(const SourceStatus& status, bool has_ended,
                    const std::set<TrackId>* living = nullptr);

  Options options_;
  std::string path_;
  std::unique_ptr<State> state_;
  Summary summary_;
};

}  // namespace wattline::analysis
