#pragma once

#include <atomic>
#include <optional>
#include <unordered_map>

#include "cli/console.h"
#include "cli/copies.h"
#include "cli/inputs.h"

namespace wattline::cli {

// What came of reading one file.
struct FileOutcome {
  std::size_t file = 0;  // An index into `Inputs::files`.
  bool was_read = false;
  bool is_unrelated = false;
  std::vector<std::uint64_t> fingerprints;  // Of the sources that were passed on.
  std::vector<std::string> messages;
  std::vector<std::string> copies;  // A sentence for each source that is counted from another file.
  std::optional<std::string> failure;  // Of the whole command.
};

// One pass over the inputs, in which each source is read once, and of its copies only the fullest.
// A file may be read before earlier ones are, and `claim` then says whether that was right.
class Reading {
 public:
  // A quiet one says nothing, since another pass does.
  Reading(const Inputs& inputs, bool is_quiet);

  // Fingerprints cost a pass over the bytes, so a lone file gets them only after this.
  void need_fingerprints() { needs_fingerprints_ = true; }

  // Passes on the sources of a file but those that earlier files have claimed. Several threads
  // may call this, `at_once` of them, while none calls anything else.
  FileOutcome read(std::size_t file, RecordSink& sink, std::size_t at_once = 1);

  // False if an earlier file has claimed one of its sources, so that it must be read again.
  bool claim(const FileOutcome& outcome);

  // For each file, in order. A named file that could not be read throws an Error; one from a
  // folder has become a loss and a note.
  void accept(const FileOutcome& outcome);

  // Returns the notes on the inputs as a whole. Throws an Error if no file was read.
  std::vector<Note> finish();

 private:
  bool admits(const Source& source, std::size_t copies_before, FileOutcome& outcome) const;

  const Inputs& inputs_;
  bool is_quiet_;
  bool needs_fingerprints_;
  Copies copies_;
  std::unordered_map<std::uint64_t, std::size_t> first_files_;  // By fingerprint.
  std::vector<std::string> unrelated_;
  std::vector<std::string> copies_left_out_;
  std::size_t files_read_ = 0;
  Progress progress_;
  std::vector<std::uint64_t> bytes_read_;  // Of each file.
  std::atomic<std::uint64_t> bytes_done_ = 0;
};

}  // namespace wattline::cli
