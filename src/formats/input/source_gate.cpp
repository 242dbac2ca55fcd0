#include "formats/input/source_gate.h"

#include <utility>

namespace wattline {
namespace {

// Recordings store the result, so it cannot be std::hash, which may change with the library.
std::uint64_t hash_of(std::string_view text, std::uint64_t hash) {
  for (const char byte : text) hash = mix_bits(hash ^ static_cast<unsigned char>(byte));
  return hash;
}

}  // namespace

void SourceGate::add_unreadable(const std::string& cause) {
  const Note note{"unreadable_file", "Left out " + path_ + ": " + cause + "."};
  const Source source{.origin = std::string(unreadable_origin),
                      .fingerprint = hash_of(note.text, 1)};
  if (!is_wanted_(source)) return;
  const Catalog nothing;
  sink_.begin_source(source, nothing);
  SourceStatus status{.notes = {note}};
  status.losses.add(Loss::unreadable_files);
  sink_.end_source(status);
}

void SourceGate::begin_source(const Source& source, const Catalog& catalog) {
  Source known = source;
  ++sources_in_file_;
  if (known.fingerprint == 0) {
    const std::uint64_t place = mix_bits(file_->digest()) + sources_in_file_;
    known.fingerprint = hash_of(source.machine, mix_bits(place) ^ source.start);
  }
  is_open_ = is_wanted_(known);
  if (is_open_) sink_.begin_source(known, catalog);
}

void SourceGate::end_source(const SourceStatus& status) {
  if (!std::exchange(is_open_, false)) return;
  SourceStatus explained = status;
  if (const std::optional<Note>& fault = file_->fault(); fault && status.truncated) {
    explained.add_note({fault->code, "Could not read all of " + path_ + ": " + fault->text + "."});
  }
  sink_.end_source(explained);
}

}  // namespace wattline
