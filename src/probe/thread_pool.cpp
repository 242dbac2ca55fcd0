// The parts of ThreadState that take the set-up lock: how a thread gets its state, hands it on when
// it ends, and hears from other threads.
#include <memory>

#include "channel/system.h"
#include "probe/guard.h"
#include "probe/process.h"
#include "probe/thread_state.h"

__thread wattline_thread* wattline_this_thread = nullptr;

namespace wattline::probe {
namespace {

// Guarded by the set-up lock. A state of a thread that has ended is free, with its ring and cells.
constinit ThreadState* free_states = nullptr;
constinit ThreadState* newest_state = nullptr;
constinit std::uint32_t states_made = 0;

// The epoch in which this thread was refused a ring, so that it does not ask on every call.
constinit thread_local std::uint32_t refused_in = 0;

// Is no epoch, so it sends a thread's next call to `prepare`.
constexpr std::uint32_t has_news = UINT32_MAX - 1;

ThreadState* own_state() { return static_cast<ThreadState*>(wattline_this_thread); }

// The thread that calls `exit` runs no destructor of a key.
[[gnu::destructor]] void catch_up_at_exit() { ThreadState::catch_up(); }

}  // namespace

void ThreadState::catch_up() noexcept {
  const std::uint32_t epoch = current_epoch();
  if (epoch != 0 && own_state() && own_state()->process_ == Process::current()) get(epoch);
}

void ThreadState::look_again() noexcept {
  if (ThreadState* state = own_state()) std::atomic_ref(state->epoch).store(has_news);
}

ThreadState* ThreadState::prepare(std::uint32_t epoch) noexcept {
  Process* process = Process::get();
  epoch = current_epoch();
  if (!process || epoch == 0) return nullptr;
  ThreadState* state = own_state();
  if (!state || state->process_ != process) {
    state = nullptr;
    if (refused_in != epoch) guarded([&] { state = acquire(*process); });
    wattline_this_thread = state;
    if (!state) {
      refused_in = epoch;
      process->count(Loss::dropped_records);
      return nullptr;
    }
  }
  const std::lock_guard lock(setup_mutex());
  state->close_ended_elsewhere();
  if (std::exchange(state->prepared_in_, epoch) != epoch) state->abandon_open_ranges();
  state->missed_pushes_ = epoch > 1;
  if (!setup_mutex().is_forking_thread()) std::atomic_ref(state->epoch).store(epoch);
  return state;
}

ThreadState* ThreadState::get_even_if_off() noexcept {
  if (const std::uint32_t epoch = current_epoch()) return get(epoch);
  Process* process = Process::current();
  if (!process) return nullptr;
  if (own_state() && own_state()->process_ == process) return own_state();
  wattline_this_thread = nullptr;
  guarded([&] { wattline_this_thread = acquire(*process); });
  if (!own_state()) process->count(Loss::dropped_records);
  look_again();  // A new state's epoch is 0, as is that of level off.
  return own_state();
}

ThreadState* ThreadState::make(Process& process) {
  auto made = std::make_unique<ThreadState>(process);
  made->block_ = process.writer().add_thread();
  if (!made->block_) return nullptr;
  made->totals_[0] = process.writer().add_totals_page(*made->block_, 0);
  if (!made->totals_[0]) return nullptr;
  made->ring_ = channel::RingWriter<channel::ThreadRecord>(made->block_->ring);
  made->header_ = &process.writer().header();
  made->process_ = &process;
  made->free_ranges_.slot_hint = 64 * states_made;
  made->number_ = ++states_made;
  made->abandoned_up_to_ = made->last_token_ = made->number_ << serial_bits;
  made->made_before_ = std::exchange(newest_state, made.get());
  return made.release();
}

ThreadState* ThreadState::acquire(Process& process) {
  const std::uint32_t thread_id = channel::this_thread_id();
  const Label name = label_of(channel::default_domain, channel::thread_name(thread_id));

  const std::lock_guard lock(setup_mutex());
  static const pthread_key_t on_thread_end = [] {
    pthread_key_t key{};
    if (pthread_key_create(&key, release) != 0) throw std::bad_alloc();
    return key;
  }();
  if (free_states && free_states->process_ != &process) free_states = nullptr;  // The parent's.

  // A ring that nobody reads serves however full it is.
  const bool is_read = process.writer().header().is_read != 0;
  ThreadState** link = &free_states;
  while (*link && is_read && !(*link)->ring_.has_room(2 * channel::most_depth)) {
    link = &(*link)->next_free_;
  }
  ThreadState* state = *link ? std::exchange(*link, (*link)->next_free_) : make(process);
  if (!state) return nullptr;
  state->thread_id_ = thread_id;
  state->block_->owner = pair_key(thread_id, name);
  if (state->ring_.has_room(1)) {
    state->ring_.push(
        {now(), thread_id, name, channel::default_domain, channel::ThreadEvent::new_thread});
  }
  pthread_setspecific(on_thread_end, state);
  return state;
}

void ThreadState::release(void* state) {
  auto* ended = static_cast<ThreadState*>(state);
  wattline_this_thread = nullptr;
  if (ended->process_ != Process::current()) return;
  const std::lock_guard lock(setup_mutex());
  ended->close_ended_elsewhere();
  ended->abandon_open_ranges();
  ended->next_free_ = std::exchange(free_states, ended);
}

// Only its own thread may touch a stack, so that one closes the span before its next record.
void ThreadState::pass_on_end(Token token, Nanos end) noexcept {
  bool is_known = false;
  guarded([&] {
    const std::lock_guard lock(setup_mutex());
    ThreadState* owner = newest_state;
    while (owner && owner->number_ != token >> serial_bits) owner = owner->made_before_;
    is_known = owner && owner->ended_elsewhere_.size() < channel::most_depth;
    if (!is_known || owner->process_ != process_) return;  // It may have begun before a fork.
    owner->ended_elsewhere_.emplace_back(token, end);
    std::atomic_ref(owner->epoch).store(has_news);
  });
  if (!is_known) count(Loss::unbalanced_spans);
}

void ThreadState::close_ended_elsewhere() noexcept {
  for (const auto& [token, end] : ended_elsewhere_) end_at(token, end);
  ended_elsewhere_.clear();
}

channel::TotalsPage* ThreadState::add_totals_page(Label& label) noexcept {
  const std::size_t page = label / channel::labels_per_page;
  if (refused_in != prepared_in_) {
    guarded([&] {
      const std::lock_guard lock(setup_mutex());
      totals_[page] = process_->writer().add_totals_page(*block_, page);
    });
  }
  if (totals_[page]) return totals_[page];
  refused_in = prepared_in_;
  count(Loss::names_over_limit);
  label = channel::other_label;
  return totals_[0];
}

}  // namespace wattline::probe
