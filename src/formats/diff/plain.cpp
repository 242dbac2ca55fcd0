#include "formats/diff/render.h"
#include "formats/diff/wording.h"
#include "formats/encoding/encoding.h"
#include "formats/text/tables.h"
#include "formats/text/units.h"

namespace wattline::diff {
namespace {

// A name is not wrapped, so that a search finds it.
std::string plain_findings(const std::vector<Finding>& all) {
  std::string out;
  for (const auto& [subject, name, change] : all) {
    out += "  - " + subject + (name.empty() ? "" : " ") + printable(name) + "\n";
    out += text::paragraph(change, "    ");
  }
  return out;
}

std::string plain_table(Section section) {
  std::vector<std::string> names;
  names.reserve(section.rows.size());
  for (const text::Cells& cells : section.rows) names.push_back(cells[0]);
  names = text::fit_apart(names, text::widest_name);
  text::Grid grid(std::move(section.headings));
  for (std::size_t at = 0; at < names.size(); ++at) {
    section.rows[at][0] = names[at];
    grid.add(std::move(section.rows[at]));
  }
  if (section.left_out == 0) return grid.render();
  return grid.render() + "  and " + text::number(section.left_out) + " more (--top N shows them)\n";
}

}  // namespace

std::string render_text(const Comparison& comparison, std::size_t most_rows) {
  std::string out = text::paragraph(verdict(comparison));
  out += plain_findings(main_findings(comparison));
  const auto& [before, after] = comparison.sides;
  out += "\n" + text::paragraph(before.path + ": " + describe_side(before), "BEFORE  ");
  out += text::paragraph(after.path + ": " + describe_side(after), "AFTER   ");
  out += text::paragraph(describe_basis(comparison));
  for (const Note& note : comparison.notes) out += text::paragraph(note.text, "  - ");
  const std::vector<Section> shown = sections(comparison, most_rows, false);
  for (const Section& section : shown) out += text::section(section.title, plain_table(section));
  const std::string marks = legend(shown);
  return marks.empty() ? out : out + "\n" + text::paragraph(marks);
}

}  // namespace wattline::diff
