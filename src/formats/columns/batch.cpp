#include "formats/columns/batch.h"

#include <bit>

#include "formats/encoding/encoding.h"

namespace wattline::columns {
namespace {

template <typename Value>
std::string_view bytes_in(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

}  // namespace

void Column::add(double real) { add_cell(std::bit_cast<std::int64_t>(real), true); }

void Column::add(std::string_view text) {
  if (text.empty()) return add(std::nullopt);
  if (!last_text_ || last_text_->first != text) {
    auto place = places_.find(text);
    if (place == places_.end()) {
      place = places_.emplace(text, places_.size()).first;
      texts_ += as_text(text);
      text_ends_.push_back(static_cast<std::int32_t>(texts_.size()));
      text_bytes_ += 2 * text.size() + 64;
    }
    last_text_ = &*place;
  }
  add_cell(last_text_->second, true);
}

void Column::list_buffers(std::vector<std::string_view>& into) const {
  into.insert(into.end(), {bytes_in(known_), bytes_in(cells_), bytes_in(text_ends_), texts_});
}

}  // namespace wattline::columns
