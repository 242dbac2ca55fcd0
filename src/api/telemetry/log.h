// A program's log callback, and the thread that calls it at an interval.
//
// The callback runs with no lock held and on one thread at a time, and nothing that it throws gets
// past this class. No wait for it is longer than limits::telemetry::wait_for_log.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "api/boundary.h"

namespace wattline::api::telemetry {

class Log : public std::enable_shared_from_this<Log> {
 public:
  using Summarize = std::function<std::string()>;

  explicit Log(const wattline_telemetry_options& options)
      : log_(options.log), release_(options.release), user_data_(options.user_data) {}

  // Throws if it cannot start the thread.
  void repeat(Nanos interval, const Summarize& summarize);

  // Logs the last summary and releases the user data, once. False if it gave up waiting for
  // another thread's call, which then releases it.
  bool close(const Summarize& summarize);

  [[nodiscard]] std::uint64_t failures() const { return failures_; }

 private:
  enum : std::uint8_t {
    calling = 1,    // The periodic thread is in the callback.
    closed = 2,     // It starts no more calls.
    abandoned = 4,  // The closer has left releasing to it.
    finished = 8,   // The user data has been released.
  };

  void run(Nanos interval, const Summarize& summarize);
  std::optional<std::string> summary_from(const Summarize& summarize);
  void deliver(const std::string& summary);
  void finish();
  template <typename Done>
  bool wait_for(Done done, Nanos deadline);
  template <typename Done>
  bool wait_for_other_thread(Done done);

  bool (*const log_)(void*, const char*);
  void (*const release_)(void*);
  void* const user_data_;
  const pid_t process_ = getpid();
  std::atomic<std::uint32_t> state_ = 0;
  std::atomic<std::uint32_t> changes_ = 0;  // Of the state, to sleep on.
  std::atomic<pthread_t> caller_{};         // The thread in either of the program's functions.
  std::atomic<std::uint64_t> failures_ = 0;
};

}  // namespace wattline::api::telemetry
