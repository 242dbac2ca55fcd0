// Where each rank of one source had got to at its end. Times are on that source's clock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/collectives.h"
#include "model/process_ending.h"
#include "model/shared_text.h"

namespace wattline {

struct NamedInterval {
  SharedText name;
  Nanos start = 0;
  Nanos end = 0;
  bool is_unfinished = false;  // Then `end` is when it was last seen open.
};

// A rank's part in one collective.
struct CollectivePart {
  SharedText operation;
  std::uint32_t sequence = 0;
  CollectivePhase phase = CollectivePhase::entered;  // The latest.
  bool lacks_kernel = false;  // Its launch was traced, and no kernel of it has ended.
  Nanos entered = 0;
  Nanos left = 0;          // When it reached any later phase.
  Nanos kernel_start = 0;  // Both are 0 without a record of its kernel.
  Nanos kernel_end = 0;
};

struct GroupProgress {
  std::string name;                  // Empty if unknown.
  std::uint32_t size = 0;            // 0 if unknown.
  std::vector<std::uint32_t> ranks;  // As in `GroupMembers`.
  // The newest that were entered, by sequence.
  std::vector<CollectivePart> parts;
  std::uint64_t entered = 0;
  // The longest that an earlier one took or, where the host cannot tell, that it was to the next.
  Nanos longest_pause_ns = 0;
  // Only where the process has no numbered collectives: its newest kernels, or the collectives that
  // its host waited for, by their start.
  std::vector<NamedInterval> kernels;
};

struct NamedCollective {
  std::string group;
  CollectivePart part;
};

// A process's sends and receives, which have no numbers.
struct ExchangeProgress {
  // These two kept the process: it did not go on with anything else.
  std::optional<NamedCollective> open;
  std::optional<NamedCollective> failed;  // With no contact since.
  std::uint64_t entered = 0;
  Nanos longest_wait_ns = 0;  // Of the earlier ones.
  // A contact is the good end of a send, a receive or any other collective.
  Nanos last_contact = 0;
  Nanos longest_silence_ns = 0;  // From one to the next.
};

// A process that has a rank, and belongs to a job or took part in a collective.
struct RankProgress {
  std::int64_t rank = 0;
  std::int64_t pid = 0;
  std::string machine;
  std::string job;  // Empty if unknown.
  std::uint32_t world_size = 0;
  Nanos first_seen = 0;
  Nanos last_active = 0;
  Nanos seen_until = 0;                 // Its end, or that of its recording.
  std::optional<ProcessEnding> ending;  // A good one too.
  std::optional<Nanos> stopped_since;   // By a signal, and never continued.
  std::string why_incomplete;           // Why its last collectives may be missing, if they may.
  bool dropped_records = false;
  bool has_unfinished_launch = false;  // Its last launch has no record of work.
  std::vector<GroupProgress> groups;
  ExchangeProgress exchanges;
  std::optional<NamedCollective> last_collective;  // In any group, and a send or a receive too.
  std::vector<NamedInterval> long_spans;           // The newest, with the unfinished, by start.
  std::optional<NamedInterval> last_span;
  std::optional<NamedInterval> last_call;
  std::optional<NamedInterval> last_kernel;
};

struct RankProgresses {
  std::vector<RankProgress> ranks;
};

}  // namespace wattline
