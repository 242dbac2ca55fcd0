#include "probe/thread_cells.h"

#include <algorithm>

#include "probe/process.h"

namespace wattline::probe {
namespace {

using channel::Offset;
using channel::SpreadCell;

constexpr std::size_t most_paths = 4'096;

// Relaxed throughout: each of these has one writer, and a total orders nothing.
constexpr auto relaxed = std::memory_order_relaxed;

void add_to_sum(channel::Cell& cell, double amount) { add_real(cell.real, amount); }

// Half of the word's range stays free for the header's inline additions, which check nothing.
void add_to_sum(channel::Cell& cell, std::int64_t amount) {
  constexpr std::uint64_t most = INT64_MAX;
  const std::uint64_t whole = cell.whole.load(relaxed);
  if (whole > most || whole + amount > most) return add_to_sum(cell, static_cast<double>(amount));
  cell.whole.store(whole + amount, relaxed);
}

void add_to_sum(channel::Cell& cell, double amount, std::uint64_t times) {
  add_to_sum(cell, amount * static_cast<double>(times));
}

void add_to_sum(channel::Cell& cell, std::int64_t amount, std::uint64_t times) {
  std::int64_t all = 0;
  if (!__builtin_mul_overflow(amount, times, &all)) return add_to_sum(cell, all);
  add_to_sum(cell, static_cast<double>(amount), times);
}

void see_extreme(const channel::Root& root, SpreadCell& cell, double value) {
  cell.periods = gate.periods;
  // Outside these, a value has no bucket of its own.
  cell.low = 0x1p-63;
  cell.high = 0x1p63;
  for (std::size_t since = 0; since < cell.extremes.size(); ++since) {
    auto& [period, min, max] = cell.extremes[since];
    const std::uint64_t current = root.periods[since];
    const bool is_new = period.load(relaxed) != current;
    if (is_new || value < min.load(relaxed)) min.store(value, relaxed);
    if (is_new || value > max.load(relaxed)) max.store(value, relaxed);
    // Release: pairs with the reader's acquire of `period`.
    period.store(current, std::memory_order_release);
    cell.low = std::max(cell.low, min.load(relaxed));
    cell.high = std::min(cell.high, max.load(relaxed));
  }
}

template <typename Cell>
bool make_slot(std::vector<Cell*>& cells, std::size_t slot, Process& process) {
  if (slot < cells.size() || guarded([&] { cells.resize(slot + 1); })) return true;
  process.count(Loss::dropped_records);
  return false;
}

}  // namespace

void add_real(std::atomic<double>& total, double amount) noexcept {
  total.store(std::min(total.load(relaxed) + amount, std::numeric_limits<double>::max()), relaxed);
}

ThreadCells::ThreadCells(Process& process, wattline_thread& inline_view)
    : base_(process.writer().at<std::byte>(0)), process_(process), inline_view_(inline_view) {}

channel::Cell* ThreadCells::counter(std::uint32_t id) noexcept {
  if (id < counters_.size() && counters_[id]) return counters_[id];
  Instruments& instruments = process_.instruments();
  channel::Root* root = instruments.root(InstrumentKind::counter, id);
  if (!root || !make_slot(counters_, id, process_) || !make_slot(wholes_, id, process_)) {
    return nullptr;
  }
  inline_view_.counters = wholes_.data();
  inline_view_.counter_count = static_cast<std::uint32_t>(wholes_.size());
  return counters_[id] = instruments.add_block<channel::Cell>([&](auto& cell, Offset offset) {
    link(root->cells, cell.next, offset);
    wholes_[id] = reinterpret_cast<std::uint64_t*>(&cell.whole);
  });
}

template <typename Number>
void ThreadCells::count(std::uint32_t id, Number amount) noexcept {
  if (channel::Cell* cell = counter(id)) add_to_sum(*cell, amount);
}
template void ThreadCells::count(std::uint32_t, std::int64_t) noexcept;
template void ThreadCells::count(std::uint32_t, double) noexcept;

SpreadCell* ThreadCells::spread(Spreads& cells, std::size_t slot, InstrumentKind kind,
                                std::uint32_t id, bool failed) noexcept {
  if (slot < cells.size() && cells[slot]) return cells[slot];
  Instruments& instruments = process_.instruments();
  channel::Root* root = instruments.root(kind, id);
  if (!root || !make_slot(cells, slot, process_)) return nullptr;
  return cells[slot] = instruments.add_block<SpreadCell>([&](auto& cell, Offset offset) {
    cell.holds_failures = failed ? 1 : 0;
    link(root->cells, cell.sum.next, offset);
  });
}

SpreadCell* ThreadCells::histogram(std::uint32_t id) noexcept {
  return spread(histograms_, id, InstrumentKind::histogram, id, false);
}

SpreadCell* ThreadCells::kernel(std::uint32_t id, bool failed) noexcept {
  return spread(kernels_, slot_of(id, failed), InstrumentKind::kernel, id, failed);
}

template <typename Number>
bool ThreadCells::add(InstrumentKind kind, std::uint32_t id, SpreadCell& cell, Number amount,
                      std::uint64_t times) noexcept {
  const double value = std::abs(static_cast<double>(amount));  // Never -0.
  std::atomic<std::uint64_t>* count = &cell.zeros;
  if (value > 0) {
    const int bucket =
        std::clamp(exponential_bucket(value), lowest_bucket, highest_bucket) - lowest_bucket;
    std::atomic<Offset>& row = cell.rows[bucket / buckets_per_doubling];
    const auto publish = [&](auto&, Offset offset) { row = offset; };
    if (row == 0 && !process_.instruments().add_block<channel::BucketRow>(publish)) return false;
    count = &process_.writer().at<channel::BucketRow>(row)->counts[bucket % buckets_per_doubling];
  }
  if (value < cell.low || value > cell.high || cell.periods != gate.periods) {
    see_extreme(*process_.instruments().root(kind, id), cell, value);
  }
  add_to_sum(cell.sum, amount, times);
  count_more(*count, times);
  return true;
}
template bool ThreadCells::add(InstrumentKind, std::uint32_t, SpreadCell&, std::int64_t,
                               std::uint64_t) noexcept;
template bool ThreadCells::add(InstrumentKind, std::uint32_t, SpreadCell&, double,
                               std::uint64_t) noexcept;

void ThreadCells::credit(std::uint32_t kernel, std::span<const channel::Label> ranges,
                         Nanos time) noexcept {
  std::uint64_t key = kernel;
  for (const channel::Label range : ranges) key = mix_bits(key ^ std::uint64_t{range} << 32);
  channel::PathCell* const* known = paths_.find(key);
  channel::PathCell* path = known ? *known : nullptr;
  if (!path) {
    if (paths_.size() == most_paths) return process_.count(Loss::series_over_limit);
    Instruments& instruments = process_.instruments();
    channel::Root* root = instruments.root(InstrumentKind::kernel, kernel);
    path = instruments.add_block<channel::PathCell>([&](auto& cell, Offset offset) {
      cell.depth = static_cast<std::uint32_t>(ranges.size());
      std::ranges::copy(ranges, cell.ranges.begin());
      link(root->paths, cell.next, offset);
      paths_[key] = &cell;
    });
    if (!path) return;
  }
  Nanos total_ns = path->total.total_ns.load(relaxed);
  accumulate(total_ns, time);
  path->total.total_ns.store(total_ns, relaxed);
  // Release: pairs with the reader's acquire, so this execution is already in its kernel's counts.
  path->total.count.store(path->total.count.load(relaxed) + 1, std::memory_order_release);
}

}  // namespace wattline::probe
