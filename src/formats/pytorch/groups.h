#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/groups.h"

namespace wattline::pytorch {

// A process group, as a trace's distributedInfo or a kernel describes it.
struct ProcessGroup {
  // `ranks` is such as "[4, 5]". In a kernel's arguments a long list is cut, and ends in "...]".
  ProcessGroup(std::string_view own_name, std::int64_t given_size, std::string_view ranks);

  // A process has one group of a name, but processes that split a group may each give their part
  // the same one. Those parts differ in their first rank, which even a cut list shows.
  std::string unique_name;
  std::uint32_t size = 0;  // 0 if unknown.
  std::vector<std::uint32_t> members;
};

// A range that a backend opens for a collective: gloo's lasts as long as that, and NCCL's as long
// as its launch.
struct BackendRange {
  std::string_view operation;
  CollectivePhase end;
};

// Of a name such as "gloo:all_reduce".
std::optional<BackendRange> backend_range(std::string_view name);

// Whether the "Seq" of a kernel with this "Collective name" counts all of its group's collectives.
// That of a send or a receive counts only those of its own rank.
bool has_shared_sequence(std::string_view collective);

}  // namespace wattline::pytorch
