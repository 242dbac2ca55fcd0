// The name of a send's or a receive's operation may give its peer, as a rank in the whole job:
// "send to 3", "recv from 1".
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace wattline {

struct Pairwise {
  bool is_send = false;
  std::optional<std::uint32_t> peer{};
};

// Empty for any other operation.
inline std::optional<Pairwise> as_pairwise(std::string_view operation) {
  const bool is_send = operation.starts_with("send");
  if (!is_send && !operation.starts_with("recv")) return std::nullopt;
  operation.remove_prefix(4);
  std::optional<Pairwise> found(std::in_place);
  found->is_send = is_send;
  if (operation.empty()) return found;
  const std::string_view link = is_send ? " to " : " from ";
  if (!operation.starts_with(link)) return std::nullopt;
  operation.remove_prefix(link.size());
  std::uint32_t peer = 0;
  const auto [rest, error] = std::from_chars(operation.begin(), operation.end(), peer);
  if (error == std::errc{} && rest == operation.end()) found->peer = peer;
  return found;
}

}  // namespace wattline
