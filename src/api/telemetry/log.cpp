#include "api/telemetry/log.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <unwind.h>

#include <cstdlib>

#include "api/telemetry/bounds.h"
#include "channel/clock.h"
#include "channel/system.h"
#include "probe/guard.h"

namespace wattline::api::telemetry {
namespace {

// A thread's exceptions in a C++ runtime, as the Itanium ABI lays them out.
struct ExceptionState {
  void* caught;
  unsigned uncaught;
};
// That of the program's runtime, if it has one. Ours is linked statically and is not found.
ExceptionState* (*hosts_exceptions)() = nullptr;

constinit std::atomic<bool> has_exit_handler{false};
constinit std::atomic<bool> is_exiting{false};
constinit std::atomic<std::uint32_t> periodic_calls{0};  // Those in progress.
constinit thread_local bool is_in_periodic_call = false;

Nanos steady_now() { return channel::read_system_clock(CLOCK_MONOTONIC); }

// False if the program's function threw.
template <typename Call>
bool survive(Call call) {
  // Our unwinder sets up its tables when it first runs, and aborts if the program's runs our
  // handlers before that.
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
  ExceptionState* state = hosts_exceptions ? hosts_exceptions() : nullptr;
  const unsigned uncaught = state ? state->uncaught : 0;
  try {
    call();
    return true;
  } catch (const abi::__forced_unwind&) {
    throw;  // It called pthread_exit.
  } catch (...) {
    // The program's runtime saw the throw and not the catch, and would take this thread to be
    // unwinding for ever.
    if (state) state->uncaught = uncaught;
    return false;
  }
}

// The callback of an object that was never closed may use what exit is about to destroy.
void stop_periodic_calls() {
  is_exiting = true;
  const Nanos deadline = steady_now() + limits::telemetry::wait_for_log;
  while (periodic_calls > (is_in_periodic_call ? 1 : 0) && steady_now() < deadline) {
    channel::sleep_for(millisecond);
  }
}

[[gnu::constructor]] void prepare_logs() {
  hosts_exceptions =
      reinterpret_cast<decltype(hosts_exceptions)>(dlsym(RTLD_DEFAULT, "__cxa_get_globals"));
  dlerror();  // Or the program would find our failure there.
  pthread_atfork(nullptr, nullptr, [] { periodic_calls = is_in_periodic_call ? 1 : 0; });
}

}  // namespace

template <typename Done>
bool Log::wait_for(Done done, Nanos deadline) {
  for (;;) {
    const std::uint32_t seen = changes_;
    if (done()) return true;
    const Nanos left = deadline - steady_now();
    if (left <= 0) return false;
    channel::wait_for_change(changes_, seen, left);
  }
}

// A fork has none of the threads that it might wait for.
template <typename Done>
bool Log::wait_for_other_thread(Done done) {
  return wait_for(done, getpid() == process_ ? steady_now() + limits::telemetry::wait_for_log : 0);
}

std::optional<std::string> Log::summary_from(const Summarize& summarize) {
  std::optional<std::string> summary;
  if (log_) probe::guarded([&] { summary = summarize(); });
  if (log_ && !summary) ++failures_;
  return summary;
}

void Log::deliver(const std::string& summary) {
  bool logged = false;
  caller_ = pthread_self();
  survive([&] { logged = log_(user_data_, summary.c_str()); });
  caller_ = pthread_t{};
  if (!logged) ++failures_;
}

void Log::finish() {
  caller_ = pthread_self();
  if (release_) survive([&] { release_(user_data_); });
  state_ |= finished;
  channel::change_and_wake(changes_);
}

void Log::repeat(Nanos interval, const Summarize& summarize) {
  if (!log_) return;
  if (!has_exit_handler.exchange(true)) std::atexit(stop_periodic_calls);
  const auto body = [self = shared_from_this(), interval, summarize] {
    self->run(std::min(interval, end_of_time), summarize);
  };
  if (!channel::start_quiet_thread("wattline-log", body)) {
    throw Refusal(WATTLINE_SYSTEM_ERROR, "cannot start the thread that logs summaries", EAGAIN);
  }
}

void Log::run(Nanos interval, const Summarize& summarize) {
  Nanos next = steady_now() + interval;
  while (!wait_for([&] { return (state_ & closed) != 0; }, next)) {
    const std::optional<std::string> summary = summary_from(summarize);
    std::uint32_t idle = 0;
    if (!state_.compare_exchange_strong(idle, calling)) return;
    ++periodic_calls;
    is_in_periodic_call = true;
    if (summary && !is_exiting) deliver(*summary);
    if (state_.fetch_and(~std::uint32_t{calling}) & abandoned) finish();
    is_in_periodic_call = false;
    --periodic_calls;
    channel::change_and_wake(changes_);
    if (is_exiting || getpid() != process_) return;

    // Summaries that fell due while the callback was blocked are skipped.
    const Nanos now = steady_now();
    next += interval;
    if (next <= now) next = now + interval;
  }
}

bool Log::close(const Summarize& summarize) {
  const bool is_inside = caller_ == pthread_self();
  const bool was_closed = (state_.fetch_or(closed) & closed) != 0;
  channel::change_and_wake(changes_);
  if (was_closed)
    return is_inside || wait_for_other_thread([&] { return (state_ & finished) != 0; });

  if (!is_inside) wait_for_other_thread([&] { return (state_ & calling) == 0; });
  if (state_.fetch_or(abandoned) & calling) {
    if (!is_inside) ++failures_;
    return is_inside;
  }
  if (const auto summary = summary_from(summarize)) deliver(*summary);
  finish();
  return true;
}

}  // namespace wattline::api::telemetry
