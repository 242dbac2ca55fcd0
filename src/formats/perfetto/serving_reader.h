#pragma once

#include <vector>

#include "formats/perfetto/track_reader.h"
#include "model/serving_checks.h"

namespace wattline::perfetto {

// Turns one source's serving packets into records, and counts those that break a guarantee of
// model/serving.h. It keeps nothing of a request.
class ServingReader {
 public:
  ServingReader(const Catalog& catalog, TrackReader& tracks, RecordSink& sink, Losses& losses)
      : catalog_(catalog), tracks_(tracks), sink_(sink), losses_(losses) {}

  // `kind` is the message's field in our packet. Throws protozero::exception.
  void read(Field kind, pbf_reader message);

  [[nodiscard]] Nanos latest_time() const { return latest_time_; }

 private:
  struct Fields;

  // Each gives the loss as which its record counts, unless it passed it on.
  std::optional<Loss> read_request(Field kind, const Fields& fields, TrackId account);
  std::optional<Loss> read_step(const Fields& fields, TrackId engine);
  std::optional<Loss> find_accounts(TrackId engine);
  std::optional<Loss> pass(const ServingRecord& record, Nanos time, std::optional<Loss> fault);

  const Catalog& catalog_;
  TrackReader& tracks_;
  RecordSink& sink_;
  Losses& losses_;
  FlatMap<StepChecks> step_checks_;                // By engine.
  FlatMap<std::pair<TrackId, TrackId>> accounts_;  // By key: its track, and its engine's.
  std::vector<StepPart> parts_;                    // Of the step that is being read,
  std::pair<TrackId, std::uint64_t> parts_of_;     // by its engine and number.
  Nanos latest_time_ = 0;
};

}  // namespace wattline::perfetto
