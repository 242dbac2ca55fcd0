#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "probe/opencl/command.h"
#include "probe/opencl/queues.h"

namespace wattline::probe::opencl {

// Holds commands until their events complete, and turns them into channel records. For one thread
// at a time.
class Harvester {
 public:
  Harvester(const cl_icd_dispatch& driver, Queues& queues, Process& process)
      : driver_(driver), queues_(queues), process_(process) {}

  // Returns the events that are done with. The caller releases them once it holds no lock, since
  // a release can run the program's own callbacks. Any command of an out-of-order queue may be the
  // next to finish, so they take turns: a harvest leaves such a queue once it has found `patience`
  // of them unfinished.
  std::vector<cl_event> harvest(const std::vector<Command>& arrived, std::size_t patience);

  [[nodiscard]] std::size_t waiting() const { return waiting_; }

 private:
  struct Waiting {
    Command command;
    Correlation correlation;
    std::uint32_t stream;
    std::uint16_t device;
  };
  struct Line {
    std::deque<Waiting> commands;
    bool in_order = true;
  };

  void admit(const Command& command, const Queue* queue);
  void sweep(Line& line, std::size_t patience);
  bool settle(const Waiting& waiting);
  void add_work(const Waiting& waiting, cl_int status);
  void set_times(const Waiting& waiting, DeviceRecord& record);

  const cl_icd_dispatch& driver_;
  Queues& queues_;
  Process& process_;
  std::unordered_map<cl_command_queue, Line> lines_;
  std::unordered_map<std::uint16_t, std::uint64_t> clock_offsets_;  // By device, modulo 2^64.
  std::vector<DeviceRecord> records_;
  std::vector<cl_event> spent_;
  std::size_t waiting_ = 0;
  Correlation last_correlation_ = 0;
  bool has_noted_no_times_ = false;
};

}  // namespace wattline::probe::opencl
