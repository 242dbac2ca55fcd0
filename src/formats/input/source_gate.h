#pragma once

#include <functional>
#include <string>

#include "formats/input/input_file.h"
#include "model/any_sink.h"

namespace wattline {

// Stands between the reader of a file and its sink. It passes on the sources that are wanted, and
// adds what only the file knows: a fingerprint for a source without one, and why it ended early.
class SourceGate final : public AnySink<SourceGate> {
 public:
  // `is_wanted` gets each source with its fingerprint.
  SourceGate(RecordSink& sink, std::string path, std::function<bool(const Source&)> is_wanted)
      : sink_(sink), path_(std::move(path)), is_wanted_(std::move(is_wanted)) {}

  // `file` must outlive the reading of its sources.
  void begin_file(const InputFile& file) { file_ = &file; }
  // Passes on a source that stands for the file, which could not be read.
  void add_unreadable(const std::string& cause);
  // Whether the sink holds a source that has not ended.
  [[nodiscard]] bool is_open() const { return is_open_; }

  void begin_source(const Source& source, const Catalog& catalog) override;
  void end_source(const SourceStatus& status) override;

 private:
  friend AnySink;

  template <typename Record>
  void take(const Record& record) {
    if (is_open_) sink_.add(record);
  }

  RecordSink& sink_;
  std::string path_;
  std::function<bool(const Source&)> is_wanted_;
  const InputFile* file_ = nullptr;
  std::uint64_t sources_in_file_ = 0;
  bool is_open_ = false;
};

}  // namespace wattline
