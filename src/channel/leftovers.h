// The sessions in a folder of them, and what becomes of those whose collector was killed.
#pragma once

#include <string>
#include <vector>

#include "channel/messages.h"
#include "channel/session.h"
#include "channel/view.h"

namespace wattline::channel {

struct FoundSession {
  std::string folder;
  std::string id;
  std::optional<Clock> clock;  // Empty for another version's.
  bool is_abandoned = false;
  JobLabel job;  // Empty until its collector has written it.
};

std::optional<FoundSession> find_session(const std::string& folder);
// Those that this user may look into, the oldest first.
std::vector<FoundSession> find_sessions(const std::string& parent);

std::vector<std::string> channels_in(const std::string& folder);
// What its collector last gave to `Session::set_alive_at`, or 0.
Nanos read_alive_at(const std::string& folder);

// An abandoned session is kept for as long as a process uses one of its channels, since removing it
// would free nothing. After that it is kept for a week from when that is first seen, if it fits
// with the newer ones in a quarter of the file system and 512 MiB.
Leftovers sweep_abandoned_sessions(const std::string& parent);

// For a private copy of a channel whose writer has ended. Makes the newest records unread again,
// since the killed collector may not have written what it had read. Returns the latest time in
// them, or 0.
Nanos rewind_rings(View& view);

}  // namespace wattline::channel
