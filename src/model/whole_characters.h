#pragma once

#include <string_view>

namespace wattline {

// The start of `text`, in at most so many bytes and with no UTF-8 character cut in two.
constexpr std::string_view whole_characters(std::string_view text, std::size_t most_bytes) {
  if (text.size() <= most_bytes) return text;
  std::size_t size = most_bytes;
  while (size + 3 > most_bytes && (text[size] & 0xc0) == 0x80) --size;
  return text.substr(0, size);
}

}  // namespace wattline
