// What the functions that a program calls in its loops share.
#pragma once

#include <cmath>

#include "api/boundary.h"
#include "probe/process.h"
#include "probe/thread_state.h"

namespace wattline::api {

using probe::ThreadState;

// Null at level off, and if this thread cannot record.
inline ThreadState* this_thread() noexcept {
  const std::uint32_t epoch = probe::current_epoch();
  return epoch == 0 ? nullptr : ThreadState::get(epoch);
}

// Null too, and counted, if the call's arguments are bad.
inline ThreadState* this_thread_if(bool is_valid) noexcept {
  ThreadState* thread = this_thread();
  if (!thread || is_valid) return thread;
  thread->count(Loss::invalid_calls);
  return nullptr;
}

// For the header's `thread`. It is null whenever the call must take its long way, as it always must
// in a second copy of the library.
[[gnu::always_inline]] inline ThreadState* ready(wattline_thread* thread) noexcept {
  return ThreadState::if_ready(thread, probe::current_epoch());
}

inline bool is_amount(std::int64_t amount) { return amount >= 0; }
inline bool is_amount(double amount) { return amount >= 0 && std::isfinite(amount); }

// The part of an instrument that its threads share. Null at level off, and for a bad call.
inline channel::Root* root_if(bool is_valid, InstrumentKind kind, std::uint32_t id) noexcept {
  probe::Process* process = probe::current_epoch() == 0 ? nullptr : probe::Process::get();
  if (!process || probe::current_epoch() == 0) return nullptr;
  if (is_valid) return process->instruments().root(kind, id);
  process->count(Loss::invalid_calls);
  return nullptr;
}

}  // namespace wattline::api
