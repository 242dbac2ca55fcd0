#include "formats/diff/render.h"
#include "formats/diff/wording.h"
#include "formats/encoding/encoding.h"
#include "formats/text/tables.h"
#include "formats/text/units.h"
#include "model/whole_characters.h"

namespace wattline::diff {
namespace {

// GitHub takes 65,536 characters, and a workflow may add some of its own.
constexpr std::size_t most_comment_bytes = 60'000;
constexpr std::size_t most_name_bytes = 400;

// In a code span nothing is markup, HTML, a link or a mention. A table is split at its pipes first.
std::string code(std::string_view bytes, bool is_in_table = false) {
  std::string name = printable(bytes);
  if (name.size() > most_name_bytes)
    name = std::string(whole_characters(name, most_name_bytes)) + "...";
  std::string inside;
  std::size_t ticks = 0;
  std::size_t most_ticks = 0;
  for (const char character : name) {
    ticks = character == '`' ? ticks + 1 : 0;
    most_ticks = std::max(most_ticks, ticks);
    // Renderers disagree on whether a backslash before the escape of a pipe undoes it.
    if (character == '|' && is_in_table) inside += inside.ends_with('\\') ? "x5c\\" : "\\";
    inside += character;
  }
  const std::string fence(most_ticks + 1, '`');
  const char* pad = most_ticks > 0 || inside.ends_with('\\') ? " " : "";
  return fence + pad + inside + pad + fence;
}

// A note is in our words, but may quote a name.
std::string sentence(const std::string& words) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    const bool ends_clause = at + 1 == words.size() || words[at + 1] == ' ';
    const bool is_plain = std::isalnum(static_cast<unsigned char>(words[at])) != 0 ||
                          std::string_view(" ,'-").find(words[at]) != std::string_view::npos;
    if (!is_plain && !(words[at] == '.' && ends_clause)) return code(words);
  }
  return words;
}

std::string figures(std::string_view ours) {
  std::string out;
  for (const char character : ours) {
    if (character == '*' || character == '~' || character == '<') out += '\\';
    out += character;
  }
  return out;
}

std::string more(std::size_t count) {
  return count == 0 ? "" : "\nAnd " + text::number(count) + " more.\n";
}

std::string list_of(const std::vector<Finding>& all, std::size_t most) {
  std::string out = all.empty() ? "" : "\n";
  for (const auto& [subject, name, change] : text::first_of(all, most)) {
    out += "- " + subject + (name.empty() ? "" : " " + code(name)) + ": " + figures(change) + "\n";
  }
  return out + more(all.size() - std::min(all.size(), most));
}

std::string table_of(const Section& section) {
  std::string out = "\n| " + section.title + " |";
  std::string rule = "|---|";
  for (std::size_t column = 1; column < section.headings.size(); ++column) {
    out += " " + section.headings[column] + " |";
    rule += "--:|";
  }
  out += "\n" + rule + "\n";
  for (const text::Cells& cells : section.rows) {
    out += "| " + (section.has_users_names ? code(cells[0], true) : cells[0]) + " |";
    for (std::size_t column = 1; column < cells.size(); ++column) {
      out += " " + (cells[column] == "FAIL" ? "**FAIL**" : figures(cells[column])) + " |";
    }
    out += "\n";
  }
  return out + more(section.left_out);
}

std::string comment(const Comparison& comparison, std::size_t most_rows) {
  std::string out = "**" + verdict(comparison) + "**\n";
  out += list_of(main_findings(comparison), most_rows);
  const auto& [before, after] = comparison.sides;
  out += "\nBEFORE is " + code(before.path) + " (" + describe_side(before) + "), and AFTER " +
         code(after.path) + " (" + describe_side(after) + "). " + describe_basis(comparison) + "\n";
  if (!comparison.notes.empty()) out += "\n";
  for (const Note& note : comparison.notes) out += "- " + sentence(note.text) + "\n";
  const std::vector<Section> shown = sections(comparison, most_rows, true);
  for (const Section& section : shown) out += table_of(section);
  const std::string marks = legend(shown);
  return marks.empty() ? out : out + "\n" + marks + "\n";
}

}  // namespace

std::string render_markdown(const Comparison& comparison, std::size_t most_rows) {
  // No row takes fewer bytes than this.
  for (most_rows = std::min(most_rows, most_comment_bytes / 30);; most_rows = most_rows * 3 / 4) {
    std::string out = comment(comparison, most_rows);
    if (out.size() <= most_comment_bytes || most_rows <= 1) return out;
  }
}

}  // namespace wattline::diff
