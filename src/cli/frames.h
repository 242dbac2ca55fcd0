// Bytes that the Python package and its own command hand to each other.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace wattline::cli {

// Writes to stdout a line with the kind and the sizes of the parts, and then the parts.
void send_frame(std::string_view kind, std::span<const std::string_view> parts);

// Reads from stdin a line with a size, and then that many bytes. Empty at the end.
std::optional<std::string> receive_bytes();

}  // namespace wattline::cli
