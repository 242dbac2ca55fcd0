// Rows of one table, held as the buffers of Arrow's arrays, so that a reader need not parse them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace wattline::columns {

// Every cell takes 8 bytes. One of text is an index into the column's own list of texts.
class Column {
 public:
  void add(std::nullopt_t /*unknown*/) { add_cell(0, false); }
  void add(std::integral auto whole) { add_cell(static_cast<std::int64_t>(whole), true); }
  void add(double real);
  void add(std::string_view text);  // Empty text is unknown.
  template <typename Value>
  void add(const std::optional<Value>& value) {
    value ? add(*value) : add(std::nullopt);
  }

  // The bits that say which cells are known, the cells, where each text ends, and the texts.
  void list_buffers(std::vector<std::string_view>& into) const;
  [[nodiscard]] std::size_t bytes() const { return 8 * cells_.size() + text_bytes_; }

 private:
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void add_cell(std::int64_t cell, bool is_known) {
    if (cells_.size() % 8 == 0) known_.push_back(0);
    known_.back() |= static_cast<std::uint8_t>(std::uint8_t{is_known} << cells_.size() % 8);
    cells_.push_back(cell);
  }

  std::vector<std::uint8_t> known_;
  std::vector<std::int64_t> cells_;
  std::vector<std::int32_t> text_ends_{0};
  std::string texts_;  // As UTF-8.
  std::unordered_map<std::string, std::int64_t, TextHash, std::equal_to<>> places_;
  const std::pair<const std::string, std::int64_t>* last_text_ = nullptr;
  std::size_t text_bytes_ = 0;
};

class Batch {
 public:
  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  // Returns the bytes that it took.
  std::size_t add_row(const auto&... cells) {
    columns_.resize(sizeof...(cells));
    Column* column = columns_.data();
    std::size_t now = 0;
    ((column->add(cells), now += column++->bytes()), ...);
    return now - std::exchange(bytes_, now);
  }

  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::vector<Column> columns_;
  std::size_t bytes_ = 0;
};

}  // namespace wattline::columns
