#include "formats/meter/messages.h"

#include <fmt/core.h>

#include <algorithm>

#include "formats/encoding/encoding.h"

namespace wattline::meter {

std::string excerpt(std::string_view text) {
  const std::string safe = printable(text.substr(0, 400));
  const std::string_view start = first_columns(safe, 72);
  return fmt::format("\"{}{}\"", start, start.size() < safe.size() ? "..." : "");
}

void Tally::add(std::uint64_t line, std::string_view text) {
  if (count++ == 0) first = fmt::format("line {} ({})", line, excerpt(text));
}

void Tally::report(MeterLog& log, Loss loss, std::string code, std::string_view what) const {
  if (count == 0) return;
  log.losses.add(loss, count);
  log.notes.push_back({std::move(code), fmt::format("Left out of the power log: {}, {} in all, "
                                                    "first at {}.",
                                                    what, count, first)});
}

void note_once(MeterLog& log, Note note) {
  if (std::ranges::find(log.notes, note.code, &Note::code) == log.notes.end()) {
    log.notes.push_back(std::move(note));
  }
}

}  // namespace wattline::meter
