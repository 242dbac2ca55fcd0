#pragma once

#include <string>

#include "model/process_ending.h"

namespace wattline::collector {

// Learns from the system how a process that is not our child has ended. Before Linux 6.15 that
// shows only until its parent has waited for it.
class ProcessWatch {
 public:
  // Watches nothing unless the process of that id maps that channel, since a process in a container
  // has another id there. Only a collector that owns its process `may_hold_descriptor`.
  ProcessWatch(std::uint32_t pid, const std::string& channel, Nanos began_after,
               bool may_hold_descriptor);
  ProcessWatch(const ProcessWatch&) = delete;
  ProcessWatch& operator=(const ProcessWatch&) = delete;
  ~ProcessWatch();

  void read_state();
  [[nodiscard]] bool is_stopped() const { return is_stopped_; }
  // For a process that has let go of its channel. Empty if it lives on as another program.
  [[nodiscard]] std::optional<ProcessEnding> ending() const;

 private:
  [[nodiscard]] std::optional<int> status_after_reaping() const;

  std::string folder_;  // Its folder in /proc; empty if that is unknown.
  int handle_ = -1;
  Nanos began_after_;
  std::optional<std::int64_t> resident_bytes_;
  bool is_stopped_ = false;
};

// Counts the kills of the kernel's OOM killer in our cgroup, which is the command's too.
class OomWatch {
 public:
  explicit OomWatch(const std::string& sysfs_root);

  void poll(Nanos now);
  // Gives an ending that may be the killer's work one of its recent kills, if any is left.
  void explain(ProcessEnding& ending, Nanos now);

 private:
  [[nodiscard]] std::int64_t read_kills() const;

  std::string events_;
  std::string limit_;
  std::int64_t kills_ = 0;
  std::int64_t unclaimed_ = 0;
  Nanos last_kill_ = 0;
};

}  // namespace wattline::collector
