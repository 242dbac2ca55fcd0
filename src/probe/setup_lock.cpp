#include "probe/setup_lock.h"

#include <cerrno>
#include <memory>

#include "channel/clock.h"
#include "channel/system.h"

namespace wattline::probe {
namespace {

constinit SetupLock the_lock;
constinit thread_local bool is_forking = false;

}  // namespace

SetupLock& setup_mutex() { return the_lock; }

bool SetupLock::is_forking_thread() const { return forks_ != 0 && is_forking; }

void SetupLock::lock() {
  start_afresh_in_child();
  mutex_.lock();
  if (forks_ != 0 && !is_forking) await_forks();
  is_in_use_ = true;
}

void SetupLock::await_forks() {
  const int saved_errno = errno;
  const auto time = [] { return channel::read_system_clock(CLOCK_MONOTONIC); };
  const Nanos deadline = time() + second;
  for (std::uint32_t seen = forks_; seen != 0 && time() < deadline; seen = forks_) {
    mutex_.unlock();
    channel::wait_for_change(forks_, seen, 100 * millisecond);
    mutex_.lock();
  }
  errno = saved_errno;
}

void SetupLock::before_fork() {
  is_forking = true;
  const std::lock_guard wait_for_holder(mutex_);
  ++forks_;
}

void SetupLock::after_fork_in_parent() {
  is_forking = false;
  --forks_;
  channel::wake_all(forks_);
}

bool SetupLock::after_fork_in_child() {
  const bool was_free = !is_in_use_;
  is_forking = is_in_use_ = false;
  forks_ = 0;
  std::construct_at(&mutex_);
  return was_free;
}

}  // namespace wattline::probe
