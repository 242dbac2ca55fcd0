#pragma once

#include <string>
#include <vector>

#include "formats/pytorch/groups.h"
#include "model/records.h"

namespace wattline::pytorch {

// At equal times they are replayed in this order, so that a call falls inside its range.
enum class EventType : std::uint8_t { range, operation, call, out_of_memory, work, memory };

struct MemoryReading {
  std::int64_t change_bytes;
  std::int64_t allocated_bytes;  // These two are unknown in old traces.
  std::int64_t reserved_bytes;
};

inline constexpr NameId collective_bits = (1U << 20) - 1;
inline constexpr std::uint32_t sequence_bits = (1U << 28) - 1;

// What we keep of one trace event, while the whole trace is being sorted.
struct Event {
  Nanos start = 0;  // Without the trace's base time, which may come after the events.
  Nanos duration = 0;
  NameId name = no_name;
  Correlation correlation = 0;
  std::uint32_t owner = 0;  // A process, or a device.
  std::uint32_t lane = 0;   // A thread, or a stream.
  EventType type = EventType::operation;
  std::uint8_t kind = 0;  // A CallKind, a WorkKind, or the CollectivePhase that ends a range.
  std::uint64_t collective : 20 = no_name;  // A kernel's process group, or a range's operation.
  std::uint64_t sequence : 28 = 0;
  // A LaunchShape, a MemoryReading, or a copy's bytes and whether it is pageable.
  std::array<std::int64_t, 3> payload{};
};
static_assert(sizeof(Event) == 64);

// A "process_name" or "thread_name" event.
struct OwnerName {
  std::uint32_t process;
  std::optional<std::uint32_t> thread;
  std::string name;
};

// The result of parsing some events.
struct Batch {
  std::vector<Event> events;
  std::vector<OwnerName> names;
  std::vector<std::pair<NameId, ProcessGroup>> groups;  // Of its kernels, by their own names.
  Losses losses;

  void clear() {
    events.clear();
    names.clear();
    groups.clear();
    losses = {};
  }
};

}  // namespace wattline::pytorch
