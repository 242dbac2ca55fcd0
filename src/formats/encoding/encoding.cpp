#include "formats/encoding/encoding.h"

#include <array>
#include <cstdio>

namespace wattline {
namespace {

// The columns of the character that this byte starts; none for a byte that continues one.
std::size_t columns_from(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  if ((value & 0xc0) == 0x80) return 0;
  return value >= 0xe1 ? 2 : 1;
}

struct Control {
  unsigned code = 0;
  std::size_t bytes = 0;  // Zero if the text starts with anything else.
};

// C0 and C1 controls, line separators, and the overrides of writing direction.
Control control_at(std::string_view text) {
  const auto byte = [&](std::size_t at) -> unsigned {
    return static_cast<unsigned char>(text[at]);
  };
  if (byte(0) < 0x20 || byte(0) == 0x7f) return {byte(0), 1};
  if (byte(0) == 0xc2 && byte(1) < 0xa0) return {byte(1), 2};
  if (byte(0) != 0xe2) return {};
  const unsigned code = 0x2000 | (byte(1) & 0x3f) << 6 | (byte(2) & 0x3f);
  const bool is_control = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_control ? Control{code, 3} : Control{};
}

std::string escape(unsigned code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  std::array<char, 16> text{};
  const int size =
      std::snprintf(text.data(), text.size(), code < 0x80 ? "\\x%02x" : "\\u%04x", code);
  return {text.data(), static_cast<std::size_t>(size)};
}

struct Sequence {
  std::size_t bytes;
  bool is_valid;
};

// The character that `text` starts with, or as much as could have begun one (Unicode, table 3-7).
Sequence sequence_at(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0xc2 || lead > 0xf4) return {1, lead < 0x80};
  const std::size_t needed = 2U + (lead >= 0xe0) + (lead >= 0xf0);
  unsigned low = 0x80;
  unsigned high = 0xbf;
  if (lead == 0xe0) low = 0xa0;
  if (lead == 0xed) high = 0x9f;
  if (lead == 0xf0) low = 0x90;
  if (lead == 0xf4) high = 0x8f;
  std::size_t size = 1;
  for (; size < needed && size < text.size(); ++size, low = 0x80, high = 0xbf) {
    const auto byte = static_cast<unsigned char>(text[size]);
    if (byte < low || byte > high) break;
  }
  return {size, size == needed};
}

}  // namespace

std::string as_text(std::string_view bytes) {
  std::string text;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < bytes.size();) {
    const Sequence sequence = sequence_at(bytes.substr(at));
    if (!sequence.is_valid) {
      text.append(bytes, copied, at - copied).append("\ufffd");
      copied = at + sequence.bytes;
    }
    at += sequence.bytes;
  }
  text.append(bytes, copied);
  return text;
}

std::string printable(std::string_view bytes, std::string_view kept) {
  const std::string text = as_text(bytes);
  std::string shown;
  for (std::size_t at = 0; at < text.size();) {
    const Control control = control_at(std::string_view(text).substr(at));
    if (control.bytes == 0 || kept.find(text[at]) != std::string_view::npos) {
      shown += text[at++];
    } else {
      shown += escape(control.code);
      at += control.bytes;
    }
  }
  return shown;
}

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  for (const char byte : text) width += columns_from(byte);
  return width;
}

std::string_view first_columns(std::string_view text, std::size_t columns) {
  std::size_t size = 0;
  for (; size < text.size() && columns_from(text[size]) <= columns; ++size) {
    columns -= columns_from(text[size]);
  }
  return text.substr(0, size);
}

std::string_view last_columns(std::string_view text, std::size_t columns) {
  std::size_t start = text.size();
  for (std::size_t at = start; at > 0 && columns_from(text[at - 1]) <= columns; --at) {
    columns -= columns_from(text[at - 1]);
    if (columns_from(text[at - 1]) > 0) start = at - 1;
  }
  return text.substr(start);
}

}  // namespace wattline
