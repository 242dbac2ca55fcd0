#pragma once

#include <vector>

#include "formats/html/markup.h"
#include "model/summary.h"

namespace wattline::html {

using Row = std::vector<Markup>;

// The cell of a figure that is not known.
inline constexpr const char* unknown = "-";

template <typename Value, typename Format>
std::string or_unknown(const std::optional<Value>& value, Format format) {
  return value ? format(*value) : unknown;
}

struct Column {
  enum Kind : std::uint8_t { figure, words, name, picture };

  Column(std::string text, Kind of = figure) : heading(std::move(text)), kind(of) {}  // NOLINT
  Column(const char* text, Kind of = figure) : heading(text), kind(of) {}             // NOLINT

  std::string heading;
  Kind kind;
};

// A table that the page's script can sort and filter. A column in which nothing is known is left
// out.
class Sheet {
 public:
  static constexpr std::size_t most_rows = 1'024;

  // The rows of a summary's table have a column for each of `grouped_by`, after their first.
  Sheet(std::string id, std::vector<Column> columns,
        const std::vector<std::string>& grouped_by = {});

  void add(Row row, const Group& group = {});
  // Past `most_rows`, it only counts a row.
  void offer(Row row, const Group& group = {});
  void leave_out(std::size_t rows) { left_out_ += rows; }
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  // Empty without rows. With a script, a table that `is_paged` shows only its first until asked.
  [[nodiscard]] Markup render(bool is_paged = false) const;

 private:
  [[nodiscard]] Markup tools(bool has_long_names) const;

  std::string id_;
  std::vector<Column> columns_;
  std::vector<Row> rows_;
  std::size_t left_out_ = 0;
  std::size_t bytes_ = 0;
};

// A name on one line, and under it in small what else tells its row apart.
Markup name_cell(const std::string& name, const std::string& detail = "");
// The dimensions that an instrument has itself, but for those that have a column.
std::string own_dimensions(const Summary& summary, const RowKey& key);

}  // namespace wattline::html
