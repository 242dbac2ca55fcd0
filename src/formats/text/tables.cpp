#include "formats/text/tables.h"

#include "formats/text/units.h"

namespace wattline::text {

std::string section(std::string_view title, const std::string& body) {
  return body.empty() ? "" : "\n" + paragraph(title) + body;
}

std::string span_name(const RowKey& key) {
  const std::string& domain = key.detail;
  return (domain.empty() ? "" : domain + ": ") + key.name.str();
}

std::string Tables::remainder(std::size_t all) const {
  return all <= rows_ ? "" : "  and " + number(all - rows_) + " more (--top N shows them)\n";
}

// A row's name, after its values of the dimensions that its table has, and its own.
std::string Tables::label(const RowKey& key, const std::string& name,
                          const std::vector<std::size_t>& missing) const {
  std::string group;
  for (std::size_t at = 0; at < key.group.size(); ++at) {
    if (std::ranges::count(missing, at) > 0) continue;
    group += (group.empty() ? "[" : " ") + dimension_label(summary_.grouped_by[at], key.group[at]);
  }
  for (const Dimension& own : key.own) {
    if (std::ranges::count(summary_.grouped_by, own.name) > 0) continue;
    group += (group.empty() ? "[" : " ") + dimension_label(own.name, own);
  }
  return group + (group.empty() ? "" : "] ") + (name.empty() ? "(unnamed)" : name);
}

std::string Tables::lay_out(Cells headings, std::vector<std::pair<const RowKey*, Cells>> rows,
                            std::size_t all, const std::vector<std::size_t>& missing) const {
  std::vector<std::string> labels;
  labels.reserve(rows.size());
  for (const auto& [key, cells] : rows) labels.push_back(label(*key, cells[0], missing));
  labels = fit_apart(labels, widest_name);
  Grid grid(std::move(headings));
  for (std::size_t at = 0; at < rows.size(); ++at) {
    rows[at].second[0] = std::move(labels[at]);
    grid.add(std::move(rows[at].second));
  }
  std::string out = grid.render() + remainder(all);
  for (const std::size_t at : missing) {
    if (is_only_of_requests(summary_, at)) continue;
    out += paragraph("No row here has the dimension '" + summary_.grouped_by[at] + "'.", "  ");
  }
  return out;
}

}  // namespace wattline::text
