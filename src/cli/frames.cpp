#include "cli/frames.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "cli/console.h"
#include "model/error.h"

namespace wattline::cli {

void send_frame(std::string_view kind, std::span<const std::string_view> parts) {
  std::string line(kind);
  for (const std::string_view part : parts) line.append(" ").append(std::to_string(part.size()));
  const auto send = [](std::string_view bytes) { return write_all(STDOUT_FILENO, bytes); };
  if (!send(line + "\n") || !std::ranges::all_of(parts, send)) {
    throw Error("cannot write to stdout: " + describe_errno());
  }
}

std::optional<std::string> receive_bytes() {
  std::size_t size = 0;
  const int numbers = std::scanf("%zu", &size);
  if (numbers == EOF) return std::nullopt;
  bool is_whole = numbers == 1 && std::getchar() == '\n';
  std::string bytes;
  for (std::array<char, 1 << 16> block; is_whole && bytes.size() < size;) {
    const std::size_t wanted = std::min(block.size(), size - bytes.size());
    is_whole = std::fread(block.data(), 1, wanted, stdin) == wanted;
    bytes.append(block.data(), wanted);
  }
  if (!is_whole) throw Error("stdin holds no whole part");
  return bytes;
}

}  // namespace wattline::cli
