#include "formats/meter/cells.h"

#include <fmt/core.h>

#include <algorithm>

#include "formats/meter/bounds.h"
#include "model/error.h"

namespace wattline::meter {
namespace {

// The position of the quote that closes one just before `from`, or the end.
std::size_t closing_quote(std::string_view text, std::size_t from) {
  for (std::size_t at = text.find('"', from); at != std::string_view::npos;
       at = text.find('"', at + 2)) {
    if (!text.substr(at).starts_with("\"\"")) return at;
  }
  return text.size();
}

}  // namespace

void split_quietly(std::string_view text, char separator, Cells& cells) {
  cells.clear();
  for (std::size_t at = 0; at <= text.size() && cells.size() <= limits::columns; ++at) {
    while (at < text.size() && text[at] == ' ') ++at;
    const bool is_quoted = at < text.size() && text[at] == '"';
    const std::size_t start = at + is_quoted;
    if (is_quoted) at = closing_quote(text, start);
    const std::size_t quote = at;
    while (at < text.size() && text[at] != separator) ++at;
    cells.push_back(trimmed(text.substr(start, (is_quoted ? quote : at) - start)));
  }
}

void split(const Line& line, char separator, Cells& cells) {
  split_quietly(line.text, separator, cells);
  // A spreadsheet that expects another separator keeps each line in one cell, and quotes that.
  if (cells.size() == 1) split_quietly(cells.front(), separator, cells);
  if (cells.size() > limits::columns) {
    throw Error(fmt::format("line {} has more than {} columns. Keep only those of time and power.",
                            line.number, limits::columns));
  }
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view no_break_space = "\xc2\xa0";
  const auto is_blank = [](char each) { return static_cast<unsigned char>(each) <= ' '; };
  while (!text.empty() && (is_blank(text.front()) || text.starts_with(no_break_space))) {
    text.remove_prefix(is_blank(text.front()) ? 1 : 2);
  }
  while (!text.empty() && (is_blank(text.back()) || text.ends_with(no_break_space))) {
    text.remove_suffix(is_blank(text.back()) ? 1 : 2);
  }
  return text;
}

bool is_word(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, {}, lowered);
}

bool is_absent(std::string_view cell) {
  if (cell.empty() || cell.front() == '[' || cell.front() == '#') return true;
  if (is_digit(cell.front())) return false;
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"n/a", "na", "nan", "null", "none", "-", "err!",
                                              "not supported", "unknown error"},
      [&](std::string_view word) { return is_word(cell, word); });
}

}  // namespace wattline::meter
