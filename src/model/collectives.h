// What a process says of its part in a job's collectives. Those that run as kernels are `Work` too.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "model/names.h"
#include "model/nanos.h"
#include "model/tracks.h"

namespace wattline {

// Recordings store these numbers.
enum class CollectivePhase : std::uint8_t {
  entered,
  enqueued,   // The call has returned, and a kernel does the rest.
  completed,  // It was done on the host, and took this rank the time since `entered`.
  failed,
};

// The events of one collective have the same process, operation, group and sequence. Those of a
// thread come in time order, and `entered` comes before the calls that are made inside.
struct CollectiveEvent {
  TrackId thread;
  NameId operation;  // As PyTorch's functions are named: "all_reduce", "barrier", "send".
  NameId group;      // The same on all members, and on no other group. `no_name` if unknown.
  // Counts the group's collectives from 1, the same on all members. It is 0 where that is unknown,
  // and for a send or a receive.
  std::uint32_t sequence;
  CollectivePhase phase;
  Nanos time;
};

// A group that the process belongs to. With `no_name`, it is the whole job.
struct GroupMembers {
  TrackId process;
  NameId group;
  std::uint32_t size;
  std::optional<std::uint32_t> own_rank{};  // In the whole job.
  std::vector<std::uint32_t> ranks{};       // In the whole job. Empty if unknown, or if it is all.
};

using CollectiveRecord = std::variant<CollectiveEvent, GroupMembers>;

// What a collective's times say of its other members.
enum class CollectiveShape : std::uint8_t {
  joint,     // Nobody ends before all have arrived.
  rooted,    // All take part, but some may leave early.
  pairwise,  // Only two take part.
};

// Of an operation, or of a kernel of NCCL or RCCL.
CollectiveShape shape_of_collective(std::string_view name);
bool is_collective_kernel(std::string_view name);

// "step", or "ProfilerStep#N".
bool is_step_range(std::string_view name);

}  // namespace wattline
