#pragma once

#include <span>
#include <vector>

#include "channel/cells.h"
#include "model/flat_map.h"
#include "probe/gate.h"
#include "wattline/c/base.h"

namespace wattline::probe {

class Process;

// One thread's cells of the instruments. Only that thread writes them, so nothing here takes a
// locked instruction. The first use of an instrument, or of a doubling of its values, takes the
// set-up lock. Callers have checked the amounts, but not the numbers of instruments.
class ThreadCells {
 public:
  // `inline_view` is kept up to date for the header's own addition to a counter.
  ThreadCells(Process& process, wattline_thread& inline_view);

  template <typename Number>
  void count(std::uint32_t counter, Number amount) noexcept;

  // The usual case, which a bad amount or number never is. If false, nothing was done.
  [[gnu::always_inline]] bool try_histogram(std::uint32_t id, std::int64_t value) noexcept {
    return try_add(histograms_, id, value);
  }
  [[gnu::always_inline]] bool try_kernel(std::uint32_t id, Nanos time, bool failed) noexcept {
    return try_add(kernels_, slot_of(id, failed), time);
  }

  // So many equal values of a histogram.
  void record(std::uint32_t id, std::int64_t value, std::uint64_t times) noexcept {
    if (try_add(histograms_, id, value, times)) [[likely]] {
      return;
    }
    if (channel::SpreadCell* cell = histogram(id)) {
      add(InstrumentKind::histogram, id, *cell, value, times);
    }
  }

  // Null, and counted, for a bad number or if there is no room.
  channel::SpreadCell* histogram(std::uint32_t id) noexcept;
  channel::SpreadCell* kernel(std::uint32_t id, bool failed) noexcept;

  // False, and counted, if there is no room.
  template <typename Number>
  bool add(InstrumentKind kind, std::uint32_t id, channel::SpreadCell& cell, Number value,
           std::uint64_t times = 1) noexcept;

  void credit(std::uint32_t kernel, std::span<const channel::Label> ranges, Nanos time) noexcept;

 private:
  using Spreads = std::vector<channel::SpreadCell*>;

  static std::size_t slot_of(std::size_t kernel, bool failed) { return 2 * kernel + failed; }

  // Release: pairs with the reader's load of the count, so the sum that it reads next has the
  // value.
  [[gnu::always_inline]] static void count_more(std::atomic<std::uint64_t>& count,
                                                std::uint64_t times) noexcept {
    count.store(count.load(std::memory_order_relaxed) + times, std::memory_order_release);
  }

  // Relaxed: this thread wrote all that it reads.
  [[gnu::always_inline]] bool try_add(const Spreads& cells, std::size_t slot, std::int64_t amount,
                                      std::uint64_t times = 1) noexcept {
    constexpr auto relaxed = std::memory_order_relaxed;
    channel::SpreadCell* cell = slot < cells.size() ? cells[slot] : nullptr;
    const auto value = static_cast<double>(amount);
    std::uint64_t total = 0;
    if (!cell || value < cell->low || value > cell->high ||
        cell->periods != gate.periods.load(relaxed) ||
        __builtin_mul_overflow(static_cast<std::uint64_t>(amount), times, &total) ||
        __builtin_add_overflow(cell->sum.whole.load(relaxed), total, &total)) [[unlikely]] {
      return false;
    }
    const auto bucket = static_cast<unsigned>(exponential_bucket(value) - lowest_bucket);
    const channel::Offset row = cell->rows[bucket / buckets_per_doubling].load(relaxed);
    if (row == 0) [[unlikely]] {
      return false;
    }
    auto& counts = reinterpret_cast<channel::BucketRow*>(base_ + row)->counts;
    cell->sum.whole.store(total, relaxed);
    count_more(counts[bucket % buckets_per_doubling], times);
    return true;
  }

  channel::SpreadCell* spread(Spreads& cells, std::size_t slot, InstrumentKind kind,
                              std::uint32_t id, bool failed) noexcept;
  channel::Cell* counter(std::uint32_t id) noexcept;

  std::byte* base_;
  Spreads histograms_;
  Spreads kernels_;
  std::vector<channel::Cell*> counters_;
  std::vector<std::uint64_t*> wholes_;  // Those of `counters_`.
  FlatMap<channel::PathCell*> paths_;
  Process& process_;
  wattline_thread& inline_view_;
};

// Adds to a total with one writer, which stops at the largest finite value.
void add_real(std::atomic<double>& total, double amount) noexcept;

}  // namespace wattline::probe
