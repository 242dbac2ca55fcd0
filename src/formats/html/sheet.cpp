#include "formats/html/sheet.h"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text/labels.h"
#include "formats/text/units.h"

namespace wattline::html {
namespace {

constexpr std::size_t fewest_rows_to_filter = 13;
// About what a laptop shows of a row, and what a figure takes of that.
constexpr std::size_t row_characters = 170;
constexpr std::size_t figure_characters = 12;
// By `Column::Kind`. The end tags of rows and cells are optional, and would be a third of a table.
constexpr std::array<std::string_view, 4> classes{"", " class=w", " class=n", ""};

}  // namespace

Sheet::Sheet(std::string id, std::vector<Column> columns,
             const std::vector<std::string>& grouped_by)
    : id_(std::move(id)), columns_(std::move(columns)) {
  auto place = columns_.begin();
  for (const std::string& name : grouped_by)
    place = columns_.emplace(place + 1, name, Column::words);
}

void Sheet::add(Row row, const Group& group) {
  auto place = row.begin();
  for (const std::optional<Dimension>& value : group) {
    place = row.emplace(place + 1, text::dimension_label("", value).substr(1));
  }
  row.resize(columns_.size(), unknown);
  for (std::size_t at = 0; at < row.size(); ++at) {
    bytes_ += row[at].str().size() + classes[columns_[at].kind].size() + 5;
  }
  rows_.push_back(std::move(row));
}

void Sheet::offer(Row row, const Group& group) {
  rows_.size() < most_rows ? add(std::move(row), group) : leave_out(1);
}

Markup Sheet::tools(bool has_long_names) const {
  Markup all;
  if (rows_.size() >= fewest_rows_to_filter) {
    all =
        Markup::raw(
            "<input type=search class=scripted placeholder=Filter aria-label='Filter the rows'>") +
        tag("output", text::counted(rows_.size(), "row"));
  }
  if (has_long_names)
    all += Markup::raw("<label><input type=checkbox class=wrap> Whole names</label>");
  return tag_if_any("div class=tools", all);
}

Markup Sheet::render(bool is_paged) const {
  if (rows_.empty()) return {};
  std::vector<std::size_t> shown;
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    const auto is_known = [&](const Row& row) {
      return !row[at].is_empty() && row[at].str() != unknown;
    };
    if (at == 0 || std::ranges::any_of(rows_, is_known)) shown.push_back(at);
  }
  std::string html = "<thead><tr>";
  for (const std::size_t at : shown) {
    const Column& column = columns_[at];
    html += fmt::format("<th scope=col{}{}>{}</th>", classes[column.kind],
                        column.kind == Column::picture ? " data-unsorted" : "",
                        Markup(column.heading).str());
  }
  html += "</thead><tbody>";
  for (const Row& row : rows_) {
    html += "\n<tr>";
    for (const std::size_t at : shown) {
      html.append("<td").append(classes[columns_[at].kind]).append(">").append(row[at].str());
    }
  }
  const bool has_long_names = std::ranges::any_of(rows_, [&](const Row& row) {
    return row[0].str().size() + figure_characters * shown.size() > row_characters;
  });
  const Markup table = tag("table id=" + id_ + (has_long_names ? "-table class=long" : "-table"),
                           Markup::raw(std::move(html) + "</tbody>"));
  return tag(is_paged ? "div class=sheet data-paged" : "div class=sheet",
             tools(has_long_names) + tag("div class=rows", table)) +
         remark(left_out_ == 0
                    ? ""
                    : "The JSON report has " + text::counted(left_out_, "more row") + ".");
}

Markup name_cell(const std::string& name, const std::string& detail) {
  return tag("b", name.empty() ? "(unnamed)" : name) + tag_if_any("small", detail);
}

std::string own_dimensions(const Summary& summary, const RowKey& key) {
  Dimensions own = key.own;
  std::erase_if(own, [&](auto& it) { return std::ranges::count(summary.grouped_by, it.name) > 0; });
  return text::dimension_labels(own);
}

}  // namespace wattline::html
