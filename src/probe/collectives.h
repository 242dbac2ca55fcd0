// A process's groups, and what it says of their collectives. A group is known by the label of its
// name, and the whole job or an unknown group by 0.
#pragma once

#include "channel/messages.h"
#include "probe/thread_state.h"

namespace wattline::probe {

// It holds for a channel that this process makes later, but not for a fork's. False, and counted,
// past the limit on groups. Throws std::system_error if the channel has no room.
bool declare_group(const channel::GroupDeclaration& group);

// Declares them all in a new channel. Needs the set-up lock.
bool declare_known_groups(channel::Writer& writer);

struct Collective {
  std::uint32_t sequence;
  Label group;
  Label operation;
};

inline void record_collective(ThreadState& thread, Collective collective,
                              CollectivePhase phase) noexcept {
  using channel::ThreadEvent;
  const Nanos time = now();
  const std::array<channel::ThreadRecord, 2> records{
      {{time, static_cast<std::uint32_t>(phase), collective.group, 0, ThreadEvent::in_group},
       {time, collective.sequence, collective.operation, 0, ThreadEvent::collective}}};
  if (phase == CollectivePhase::entered) {
    thread.write(records);
  } else {
    thread.write_end(records);
  }
}

}  // namespace wattline::probe
