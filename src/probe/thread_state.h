#pragma once

#include <array>
#include <bit>
#include <span>
#include <vector>

#include "channel/ring_writer.h"
#include "probe/free_ranges.h"
#include "probe/gate.h"
#include "probe/recent_labels.h"
#include "probe/thread_cells.h"

namespace wattline::probe {

// One thread's ranges: its stack, its ring and its exact totals. Nothing here takes a lock,
// allocates or calls the system, except the first use of a page of totals.
//
// The ring always keeps room to end every open range, so a range is recorded whole or not at all.
// Totals count it either way.
class ThreadState : public wattline_thread {
 public:
  // Names an open span. Its high bits are its state's number, which is never 0 and never reused.
  using Token = std::uint64_t;

  explicit ThreadState(Process& process) : wattline_thread{}, cells_(process, *this) {}

  // The state behind a thread's `wattline_this_thread`, unless it needs `get` first.
  [[gnu::always_inline]] static ThreadState* if_ready(wattline_thread* thread,
                                                      std::uint32_t epoch) noexcept {
    // Relaxed: a thread that sees a change takes the set-up lock before it reads anything else.
    const bool is_ready =
        thread && std::atomic_ref(thread->epoch).load(std::memory_order_relaxed) == epoch;
    return is_ready ? static_cast<ThreadState*>(thread) : nullptr;
  }

  // The calling thread's state for a nonzero epoch; null if it cannot record.
  static ThreadState* get(std::uint32_t epoch) noexcept {
    if (ThreadState* state = if_ready(wattline_this_thread, epoch)) [[likely]] {
      return state;
    }
    return prepare(epoch);
  }

  // For the end of something that began before the level went off.
  static ThreadState* get_even_if_off() noexcept;

  // Closes those of this thread's spans that others have ended. Every hot call does so too.
  static void catch_up() noexcept;
  // Sends this thread's next hot call the long way.
  static void look_again() noexcept;

  // NVTX's ranges. Both return the range's depth in its domain, from zero; `pop` returns -1 if none
  // is open.
  [[gnu::always_inline]] int push(Domain domain, Label label) noexcept {
    Nesting& nesting = nesting_[domain];
    if (nesting.skipped > 0 || !try_open(domain, label, domain)) [[unlikely]] {
      push_unusual(domain, label);
    }
    return static_cast<int>(nesting.depth++);
  }

  [[gnu::always_inline]] int pop(Domain domain) noexcept {
    Nesting& nesting = nesting_[domain];
    if (nesting.skipped > 0 || !try_close(domain)) [[unlikely]] {
      return pop_unusual(domain, now());
    }
    return static_cast<int>(--nesting.depth);
  }

  // The library's spans, which may end in any order and on any thread. 0 if it is too deep.
  Token begin(Label label, const void* engine = nullptr) noexcept;
  void end(Token token) noexcept;

  // The usual case of each. If the result is 0 or false, nothing was done.
  [[gnu::always_inline]] Token try_begin(Label label) noexcept {
    return try_open(channel::default_domain, label, last_token_ + 1) ? ++last_token_ : 0;
  }
  [[gnu::always_inline]] bool try_end(Token token) noexcept {
    return token >= channel::most_domains && try_close(token);
  }

  // Writes records that need no later one, all or none. False, and counted, if the ring is full.
  bool write(std::span<const channel::ThreadRecord> records) noexcept;
  bool write(const channel::ThreadRecord& record) noexcept { return write(std::span(&record, 1)); }
  // The same for an end, which may use the spare room.
  bool write_end(std::span<const channel::ThreadRecord> records) noexcept;

  // Changes `label` to "(other)" if there is no room for its totals.
  channel::RangeTotal* total_of(Label& label) noexcept {
    channel::TotalsPage* page = totals_[label / channel::labels_per_page];
    if (!page) [[unlikely]] {
      page = add_totals_page(label);
    }
    return &(*page)[label % channel::labels_per_page];
  }

  [[gnu::always_inline]] void add_to_total(channel::RangeTotal& total, Nanos duration) noexcept {
    if (duration < 0) [[unlikely]] {
      return;  // The collector counts the reversed record.
    }
    channel::add_alone(total.total_ns, duration);
    // Release: pairs with the reader's acquire, so a counted range is already in the ring.
    total.count.store(total.count.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  void count(Loss kind) noexcept {
    channel::add_alone(block_->losses[static_cast<std::size_t>(kind)], std::uint64_t{1});
  }

  // Call this before a range with a step's label opens. Returns whether it begins a unit of the
  // sample: it does not inside the step that began the last, unless both are of one engine.
  bool begin_step(Label label, const void* engine = nullptr) noexcept;

  // Gives an execution that the program recorded to the ranges that are open.
  void credit_ranges(std::uint32_t kernel, Nanos time) noexcept {
    if (depth_ > 0 || free_ranges_.running != 0) credit_open_ranges(kernel, time);
  }

  ThreadCells& cells() noexcept { return cells_; }
  RecentLabels& recent_labels() noexcept { return recent_labels_; }
  FreeRanges& free_ranges() noexcept { return free_ranges_; }
  [[nodiscard]] std::uint32_t thread_id() const noexcept { return thread_id_; }

 private:
  // A ThreadRecord as two stores, where its fields would take five.
  struct Words {
    Nanos time;
    std::uint64_t rest;
  };
  static constexpr std::uint64_t word_of(Label label, Domain domain, channel::ThreadEvent event) {
    static_assert(std::endian::native == std::endian::little);
    return std::uint64_t{label} << 32 | std::uint64_t{domain} << 48 |
           std::uint64_t{static_cast<std::uint8_t>(event)} << 56;
  }

  struct Open {
    Nanos start;
    channel::RangeTotal* total;
    Token token;        // An NVTX range's is its domain.
    std::uint64_t pop;  // The `rest` of its end. Its event is `push` if it is not in the ring.

    [[nodiscard]] Label label() const { return static_cast<Label>(pop >> 32); }
    [[nodiscard]] Domain domain() const { return static_cast<Domain>(pop >> 48); }
    [[nodiscard]] bool is_recorded() const { return pop >> 56 != 0; }
  };
  static_assert(static_cast<int>(channel::ThreadEvent::push) == 0);
  struct Nesting {
    std::uint32_t depth;
    std::uint32_t skipped;  // The innermost of them, which are past the limit.
  };

  // Room that only the ends of start/end ranges and of collectives may use.
  static constexpr std::uint32_t spare_records = 128;
  static constexpr int serial_bits = 44;

  bool has_room(std::size_t records) noexcept {
    if (ring_.has_room(depth_ + records + spare_records)) [[likely]] {
      return true;
    }
    // Without a collector there is no timeline to lose anything from. Relaxed: it orders nothing.
    if (header_->is_read.load(std::memory_order_relaxed) != 0) count(Loss::dropped_records);
    return false;
  }

  // These two call nothing, and so save no register.
  [[gnu::always_inline]] bool try_open(Domain domain, Label label, Token token) noexcept {
    const std::uint32_t depth = depth_;
    channel::TotalsPage* page = totals_[label / channel::labels_per_page];
    if (depth == channel::most_depth || !page || is_step[label] || !gate.clock.uses_ticks() ||
        !ring_.is_known_to_have_room(depth + 2 + spare_records)) [[unlikely]] {
      return false;
    }
    Open& range = stack_[depth];
    depth_ = depth + 1;
    range.total = &(*page)[label % channel::labels_per_page];
    range.token = token;
    range.pop = word_of(label, domain, channel::ThreadEvent::pop);
    const Nanos start = range.start = gate.clock.now_from_ticks();
    ring_.push_as(Words{start, word_of(label, domain, channel::ThreadEvent::push)});
    return true;
  }

  [[gnu::always_inline]] bool try_close(Token token) noexcept {
    const std::uint32_t depth = depth_ - 1;
    if (depth >= channel::most_depth || stack_[depth].token != token || !gate.clock.uses_ticks())
        [[unlikely]] {
      return false;
    }
    depth_ = depth;
    close(stack_[depth], gate.clock.now_from_ticks());
    return true;
  }

  [[gnu::always_inline]] void close(const Open range, Nanos end,
                                    std::uint32_t left_open = 0) noexcept {
    if (range.is_recorded()) [[likely]] {
      ring_.push_as(Words{end, range.pop | left_open});
    }
    add_to_total(*range.total, end - range.start);
  }

  static ThreadState* prepare(std::uint32_t epoch) noexcept;
  static ThreadState* acquire(Process& process);
  static ThreadState* make(Process& process);
  static void release(void* state);
  bool close_innermost(Token token, Nanos end) noexcept;
  void open(Domain domain, Label label, Token token, const void* engine = nullptr) noexcept;
  [[gnu::noinline]] void push_unusual(Domain domain, Label label) noexcept;
  [[gnu::noinline]] int pop_unusual(Domain domain, Nanos end) noexcept;
  void end_at(Token token, Nanos end) noexcept;
  void pass_on_end(Token token, Nanos end) noexcept;
  void close_ended_elsewhere() noexcept;
  channel::TotalsPage* add_totals_page(Label& label) noexcept;
  void abandon_open_ranges() noexcept;
  void credit_open_ranges(std::uint32_t kernel, Nanos time) noexcept;

  ThreadCells cells_;
  std::uint32_t depth_ = 0;
  Token last_token_ = 0;
  channel::RingWriter<channel::ThreadRecord> ring_;
  channel::ThreadBlock* block_ = nullptr;
  const channel::Header* header_ = nullptr;
  Process* process_ = nullptr;
  std::uint32_t thread_id_ = 0;
  std::uint32_t prepared_in_ = 0;  // The epoch. Another thread may change `epoch` to call on this.
  Token abandoned_up_to_ = 0;
  Nanos unit_start_ = 0;  // Of the last step on the stack that began a unit.
  const void* unit_engine_ = nullptr;
  bool missed_pushes_ = false;  // Ranges may have begun unseen, so a spare pop is no error.

  // Guarded by the set-up lock.
  ThreadState* next_free_ = nullptr;
  ThreadState* made_before_ = nullptr;
  Token number_ = 0;
  std::vector<std::pair<Token, Nanos>> ended_elsewhere_;

  std::array<channel::TotalsPage*, channel::most_labels / channel::labels_per_page> totals_{};
  std::array<Nesting, channel::most_domains> nesting_{};
  std::array<Open, channel::most_depth> stack_{};
  RecentLabels recent_labels_;
  FreeRanges free_ranges_;
};

}  // namespace wattline::probe
