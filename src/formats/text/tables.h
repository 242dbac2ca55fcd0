#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "formats/text/labels.h"
#include "formats/text/layout.h"
#include "formats/text/short_name.h"
#include "model/report_notes.h"

namespace wattline::text {

using Cells = std::vector<std::string>;

// More than these get a row of a table each.
inline constexpr std::size_t most_devices_in_full = 8;

template <typename Row>
std::span<const Row> first_of(const std::vector<Row>& rows, std::size_t count) {
  return std::span(rows).first(std::min(rows.size(), count));
}

// Empty if `body` is.
std::string section(std::string_view title, const std::string& body);

std::string span_name(const RowKey& key);

// Lays out the first rows of a summary's tables.
class Tables {
 public:
  Tables(const Summary& summary, std::size_t most_rows) : summary_(summary), rows_(most_rows) {}

  // `cells_of` gives a row's name and figures, from its key and totals.
  template <typename Totals, typename CellsOf>
  [[nodiscard]] std::string render(const Table<Totals>& all, const Ranking<Totals>& ranking,
                                   Cells headings, CellsOf cells_of) const {
    if (ranking.empty()) return "";
    std::vector<std::pair<const RowKey*, Cells>> rows;
    for (const auto* row : first_of(ranking, rows_)) {
      rows.emplace_back(&row->first, cells_of(row->first, row->second));
    }
    return lay_out(std::move(headings), std::move(rows), ranking.size(), missing_dimensions(all));
  }

  template <typename Totals, typename CellsOf>
  [[nodiscard]] std::string render(const Table<Totals>& all, Cells headings,
                                   CellsOf cells_of) const {
    return render(all, ranked(all), std::move(headings), cells_of);
  }

  // For the rows that will be shown.
  template <typename Row>
  [[nodiscard]] std::vector<std::string> kernel_names(const std::vector<Row>& ranking) const {
    std::vector<std::string_view> names;
    for (const auto* row : first_of(ranking, rows_)) names.emplace_back(row->first.name.str());
    return short_names(names);
  }

  // Says how many of so many rows are not shown, if any.
  [[nodiscard]] std::string remainder(std::size_t all) const;

 private:
  [[nodiscard]] std::string label(const RowKey& key, const std::string& name,
                                  const std::vector<std::size_t>& missing) const;
  [[nodiscard]] std::string lay_out(Cells headings,
                                    std::vector<std::pair<const RowKey*, Cells>> rows,
                                    std::size_t all, const std::vector<std::size_t>& missing) const;

  const Summary& summary_;
  std::size_t rows_;
};

}  // namespace wattline::text
