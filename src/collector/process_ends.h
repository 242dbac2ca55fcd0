#pragma once

#include <map>

#include "channel/reader.h"
#include "collector/outputs.h"
#include "collector/process_watch.h"

namespace wattline::collector {

// Adds what a channel tells of its process's end to what the system does. Empty if the process
// exited with status 0.
std::optional<ProcessEnding> with_last_words(ProcessEnding ending, channel::Reader& reader);

void add_ending(Outputs& outputs, TrackId process, Nanos time, const ProcessEnding& ending);

// Finds out how each process of a session ends. Processes go by the paths of their channels.
class ProcessEnds {
 public:
  // `command` is the process that `wattline run` started, or 0.
  ProcessEnds(const std::string& sysfs_root, pid_t command) : oom_(sysfs_root), command_(command) {}

  void watch(const std::string& path, const channel::Reader& reader, Nanos began_after);
  void forget(const std::string& path) { watches_.erase(path); }
  // About once a second.
  void poll(Nanos now);
  // By a signal, at the last poll.
  [[nodiscard]] bool is_stopped(const std::string& path) const;
  // For a process that has let go of its channel, after a drain. Empty if it ended well, or lives
  // on.
  std::optional<ProcessEnding> take(const std::string& path, channel::Reader& reader, Nanos now);

  // Gives a command that a signal ended a track and an ending, unless some process's has told that.
  void end_command(Outputs& outputs, const Source& source, int status, Nanos now);

 private:
  OomWatch oom_;
  pid_t command_;
  std::map<std::string, ProcessWatch> watches_;
  bool command_has_ending_ = false;
  std::optional<std::int64_t> last_signal_;
};

}  // namespace wattline::collector
