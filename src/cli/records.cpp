#include "analysis/conclude.h"
#include "cli/frames.h"
#include "cli/meter_input.h"
#include "cli/reading.h"
#include "cli/report.h"
#include "formats/columns/record_stream.h"
#include "model/any_sink.h"
#include "model/summary_tables.h"

namespace wattline::cli {
namespace {

// Streams each source's records and then its summary, so that no limit on a report's rows applies
// to the sources together.
class SourceExport final : public AnySink<SourceExport> {
 public:
  explicit SourceExport(analysis::Options options) : options_(std::move(options)) {}

  void set_path(std::string path) { path_ = std::move(path); }

  void begin_source(const Source& source, const Catalog& catalog) override {
    analysis_.emplace(options_).set_path(path_);
    analysis_->begin_source(source, catalog);
    stream_.begin_source(source, catalog);
  }

  void end_source(const SourceStatus& status) override {
    analysis_->end_source(status);
    stream_.end_source(status);
    Summary part = std::move(*analysis_).take_summary();
    // A log's losses are listed with the first source, as its notes are.
    if (options_.meter && whole_.sources.empty()) part.losses.add(options_.meter->losses);
    stream_.add_summary(part);
    std::ranges::move(analysis::meters_counted_in(part),
                      std::back_inserter(options_.counted_meters));
    for_each_table([&](auto table) { (part.*table).clear(); });
    part.grouped_by.clear();
    analysis::append(whole_, std::move(part));
  }

  void finish(std::vector<Note> notes) {
    whole_.notes = std::move(notes);
    analysis::conclude(whole_);
    if (options_.meter) account_for_log(*options_.meter, whole_);
    warn(whole_, {.format = "json"});
    stream_.finish(whole_);
  }

 private:
  friend AnySink;

  void take(const auto& record) {
    analysis_->add(record);
    stream_.add(record);
  }

  analysis::Options options_;
  std::string path_;
  std::optional<analysis::Analysis> analysis_;
  columns::RecordStream stream_{send_frame};
  Summary whole_;  // Without its tables.
};

}  // namespace

void stream_records(const ReportOptions& options) {
  const Inputs inputs(options.files);
  analysis::Options settings = settings_for(options);
  settings.group_by = {"job", "rank"};
  SourceExport sink(std::move(settings));
  Reading reading(inputs, false);
  reading.need_fingerprints();
  for (std::size_t file = 0; file < inputs.files().size(); ++file) {
    sink.set_path(inputs.files()[file].path);
    const FileOutcome outcome = reading.read(file, sink);
    reading.claim(outcome);
    reading.accept(outcome);
  }
  sink.finish(reading.finish());
}

}  // namespace wattline::cli
