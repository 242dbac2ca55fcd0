#include "cli/reading.h"

#include <algorithm>

#include "cli/cores.h"
#include "formats/input/source_gate.h"
#include "formats/json/report.h"
#include "formats/perfetto/reader.h"
#include "formats/pytorch/reader.h"
#include "formats/text/units.h"

namespace wattline::cli {
namespace {

constexpr std::size_t most_files_named = 50;

// The readers that run at once share the cores, and the memory in which events are sorted.
pytorch::Tuning tuning_for(std::size_t at_once) {
  pytorch::Tuning tuning;
  const std::size_t cores_each = (usable_cores() + at_once - 1) / at_once;
  tuning.threads = static_cast<unsigned>(std::min<std::size_t>(cores_each, 4));
  tuning.events_in_memory /= std::clamp<std::size_t>(at_once / 2, 1, 4);
  return tuning;
}

void read_by_kind(InputFile& file, RecordSink& sink, std::size_t at_once) {
  const std::string_view head = file.head();
  if (head.starts_with(json::opening)) throw NoTrace("it is a report, and no trace");
  if (pytorch::looks_like_json(head)) return pytorch::read_trace(file, sink, tuning_for(at_once));
  if (head.find_first_not_of(" \t\r\n") == std::string_view::npos) throw Error("it is empty");
  if (head.starts_with('\n')) return perfetto::read_trace(file, sink);
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) {
    throw Error("it is UTF-16 text. Save it as UTF-8");
  }
  if (head.starts_with("PK")) throw Error("it is a ZIP archive. Unpack it first");
  throw Error("it is neither a wattline recording (.pftrace) nor a PyTorch profiler trace (.json)");
}

void read_file(InputFile& file, RecordSink& sink, std::size_t at_once) {
  try {
    read_by_kind(file, sink, at_once);
  } catch (const Error&) {
    // What a reader finds wrong with bytes that stopped short is only a symptom.
    if (file.fault()) throw Error(file.fault()->text);
    throw;
  }
}

std::uint64_t total_bytes(const Inputs& inputs) {
  std::uint64_t bytes = 0;
  for (const Inputs::File& file : inputs.files()) bytes += file.bytes;
  return bytes;
}

Note note_of_unrelated(const std::vector<std::string>& paths) {
  std::string words = "Left out " + text::counted(paths.size(), "file") +
                      (paths.size() == 1 ? " that is no trace" : " that are no traces");
  const std::size_t named = std::min(paths.size(), most_files_named);
  for (std::size_t at = 0; at < named; ++at) words += (at == 0 ? ": " : ", ") + paths[at];
  if (named < paths.size()) words += " and " + std::to_string(paths.size() - named) + " more";
  return {"unrelated_files", words + "."};
}

Note note_of_copies(const std::vector<std::string>& sentences) {
  constexpr std::size_t most_named = 8;
  std::string words;
  const std::size_t named = std::min(sentences.size(), most_named);
  for (std::size_t at = 0; at < named; ++at) words += (at == 0 ? "" : " ") + sentences[at];
  if (named < sentences.size()) {
    words += " The same goes for " + text::counted(sentences.size() - named, "more trace") + ".";
  }
  return {"copies_left_out", words};
}

}  // namespace

Reading::Reading(const Inputs& inputs, bool is_quiet)
    : inputs_(inputs),
      is_quiet_(is_quiet),
      needs_fingerprints_(inputs.has_several()),
      copies_(inputs),
      progress_(total_bytes(inputs)),
      bytes_read_(inputs.files().size()) {}

bool Reading::admits(const Source& source, std::size_t copies_before, FileOutcome& outcome) const {
  const std::string& path = inputs_.files()[outcome.file].path;
  if (auto why = copies_.why_left_out(source.fingerprint, path, copies_before)) {
    outcome.copies.push_back(std::move(*why));
    return false;
  }
  const auto claimed = first_files_.find(source.fingerprint);
  const std::size_t first =
      claimed == first_files_.end() ? outcome.file : std::min(claimed->second, outcome.file);
  if (first == outcome.file &&
      (copies_before == 0 || std::ranges::count(outcome.fingerprints, source.fingerprint) == 0)) {
    outcome.fingerprints.push_back(source.fingerprint);
    return true;
  }
  if (source.origin != unreadable_origin) {
    outcome.copies.push_back("Left out a trace in " + path + ": it is counted once, from " +
                             inputs_.files()[first].path + ".");
  }
  return false;
}

FileOutcome Reading::read(std::size_t index, RecordSink& sink, std::size_t at_once) {
  const Inputs::File& file = inputs_.files()[index];
  FileOutcome outcome{index};
  std::unordered_map<std::uint64_t, std::size_t> seen;
  SourceGate gate(sink, file.path, [&](const Source& source) {
    return admits(source, seen[source.fingerprint]++, outcome);
  });
  const auto leave_out = [&](const std::string& cause, bool is_unrelated) {
    // Half of a source cannot be taken back from the sink.
    if (file.was_named || gate.is_open()) {
      outcome.failure = "cannot read " + file.path + ": " + cause;
    } else if (is_unrelated) {
      outcome.is_unrelated = true;
    } else {
      outcome.messages.push_back("left out " + file.path + ": " + cause);
      gate.add_unreadable(cause);
    }
  };
  const auto advance = [&](std::uint64_t bytes) {
    progress_.update(file.path, bytes_done_ += bytes - std::exchange(bytes_read_[index], bytes));
  };
  try {
    if (!file.problem.empty()) throw Error(file.problem);
    InputFile input(file.place(), advance);
    if (needs_fingerprints_) input.keep_digest();
    gate.begin_file(input);
    read_file(input, gate, at_once);
    outcome.was_read = true;
  } catch (const NoTrace& error) {
    leave_out(error.what(), true);
  } catch (const Error& error) {
    leave_out(error.what(), false);
  }
  if (file.bytes > 0) advance(file.bytes);
  return outcome;
}

bool Reading::claim(const FileOutcome& outcome) {
  bool is_first = true;
  for (const std::uint64_t fingerprint : outcome.fingerprints) {
    std::size_t& first = first_files_.emplace(fingerprint, outcome.file).first->second;
    first = std::min(first, outcome.file);
    is_first = is_first && first == outcome.file;
  }
  return is_first;
}

void Reading::accept(const FileOutcome& outcome) {
  if (!outcome.messages.empty()) progress_.clear();
  if (!is_quiet_) std::ranges::for_each(outcome.messages, say);
  if (outcome.failure) throw Error(*outcome.failure);
  if (outcome.was_read) ++files_read_;
  std::ranges::copy(outcome.copies, std::back_inserter(copies_left_out_));
  if (outcome.is_unrelated) unrelated_.push_back(inputs_.files()[outcome.file].path);
}

std::vector<Note> Reading::finish() {
  progress_.clear();
  std::ranges::copy(inputs_.other_files(), std::back_inserter(unrelated_));
  std::vector<Note> notes;
  if (!unrelated_.empty()) notes.push_back(note_of_unrelated(unrelated_));
  if (!copies_left_out_.empty()) notes.push_back(note_of_copies(copies_left_out_));
  if (files_read_ > 0) return notes;
  throw Error("none of the files is a trace that could be read" +
              (notes.empty() ? "" : ".\n  " + notes.front().text));
}

}  // namespace wattline::cli
