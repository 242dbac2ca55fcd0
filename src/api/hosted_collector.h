#pragma once

#include <atomic>
#include <memory>
#include <stop_token>

#include "channel/session.h"
#include "probe/process.h"
#include "sensors/settings.h"

namespace wattline::api {

// A collector on a thread of the program's own process, where no `wattline run` has one. It drains
// this process, and those that are forked while it lives.
class HostedCollector {
 public:
  // Throws if it cannot start.
  HostedCollector(probe::Process& process, const sensors::Settings& sensors);
  HostedCollector(const HostedCollector&) = delete;
  HostedCollector& operator=(const HostedCollector&) = delete;
  // Waits for the thread only for a moment, and then leaves it to end alone.
  ~HostedCollector();

  // Whether one that was left is still running, and so still reads this process's channel.
  static bool is_left_running(const probe::Process& process);

 private:
  struct Shared {
    std::optional<channel::Session> session;
    std::stop_source stop;
    std::atomic<std::uint32_t> has_ended{0};
  };

  void set_session(const std::string& folder);

  probe::Process& process_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace wattline::api
