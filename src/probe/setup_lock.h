#pragma once

#include <atomic>
#include <mutex>

namespace wattline::probe {

// Guards everything that is set up once: the channel's blocks, new names, the pool of rings. No
// driver is called while it is held.
//
// A fork waits until it is free, and others keep off it until the fork is done, but only for a
// second: the program's own fork handlers may be waiting for one of them.
class SetupLock {
 public:
  void lock();
  void unlock() {
    is_in_use_ = false;
    mutex_.unlock();
  }

  void before_fork();
  void after_fork_in_parent();
  // False if a thread held it all the same, and so may have left something half done.
  bool after_fork_in_child();

  // Whether the caller is between `before_fork` and one of those two.
  [[nodiscard]] bool is_forking_thread() const;

 private:
  void await_forks();

  std::mutex mutex_;
  bool is_in_use_ = false;  // The mutex is also held just to look at `forks_`.
  std::atomic<std::uint32_t> forks_{0};
};

SetupLock& setup_mutex();

// Lets go of the parent's state. Does nothing in the parent, or a second time.
void start_afresh_in_child();

}  // namespace wattline::probe
