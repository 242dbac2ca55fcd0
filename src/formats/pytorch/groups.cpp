#include "formats/pytorch/groups.h"

#include <charconv>

namespace wattline::pytorch {
namespace {

// PyTorch spells an operation in both ways: "all_gather" and "allgather".
std::string without_underscores(std::string_view name) {
  std::string letters(name);
  std::erase(letters, '_');
  return letters;
}

}  // namespace

ProcessGroup::ProcessGroup(std::string_view own_name, std::int64_t given_size,
                           std::string_view ranks)
    : unique_name(own_name) {
  while (members.size() <= most_listed_ranks) {
    ranks.remove_prefix(std::min(ranks.find_first_not_of("[, "), ranks.size()));
    std::uint32_t rank = 0;
    const auto [rest, error] = std::from_chars(ranks.data(), ranks.data() + ranks.size(), rank);
    if (error != std::errc{} || rank >= most_job_ranks) break;
    members.push_back(rank);
    ranks.remove_prefix(rest - ranks.data());
  }
  if (!members.empty() && members[0] != 0) unique_name += "@" + std::to_string(members[0]);
  const bool is_whole = ranks == "]";
  if (given_size <= 0 && is_whole) given_size = std::ssize(members);
  if (given_size > 0 && given_size <= most_job_ranks) size = static_cast<std::uint32_t>(given_size);
  if (!is_whole || members.size() != size || size > most_listed_ranks) members = {};
}

std::optional<BackendRange> backend_range(std::string_view name) {
  const bool is_on_host = name.starts_with("gloo:");
  if (!is_on_host && !name.starts_with("nccl:")) return std::nullopt;
  const CollectivePhase end = is_on_host ? CollectivePhase::completed : CollectivePhase::enqueued;
  const std::string letters = without_underscores(name.substr(5));
  // Variants add to either side: "_all_gather_base", "sparse_all_reduce", "send 0->1". A name
  // comes before those that it contains.
  for (const std::string_view operation :
       {"barrier", "all_reduce", "all_gather", "all_to_all", "reduce_scatter", "broadcast",
        "reduce", "gather", "scatter", "send", "recv"}) {
    if (letters.find(without_underscores(operation)) != std::string::npos) {
      return BackendRange{operation, end};
    }
  }
  return std::nullopt;
}

bool has_shared_sequence(std::string_view collective) {
  return collective != "send" && collective != "recv" && collective != "coalesced";
}

}  // namespace wattline::pytorch
