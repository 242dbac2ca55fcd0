#include "channel/cell_reader.h"

#include <algorithm>
#include <cmath>
#include <thread>

namespace wattline::channel {
namespace {

double amount_in(const std::atomic<double>& place) {
  const double value = place;
  return value > 0 && std::isfinite(value) ? value : 0;
}

std::int64_t bytes_in(const std::atomic<std::int64_t>& place) {
  return std::max<std::int64_t>(place, 0);
}

Sum sum_in(const Cell& cell) {
  const std::uint64_t whole = cell.whole;
  Sum sum{0, amount_in(cell.real)};
  sum.merge({static_cast<std::int64_t>(whole / 2)});
  sum.merge({static_cast<std::int64_t>(whole - whole / 2 - (whole == UINT64_MAX ? 1 : 0))});
  return sum;
}

// Empty too if it is being changed at every try.
std::optional<std::string> text_in(const InfoText& info) {
  for (int attempt = 0; attempt < 64; ++attempt) {
    const std::uint32_t version = info.version;
    if (version == 0) break;
    std::string text;
    for (const char each : info.bytes) {
      if (each == '\0') break;
      text += each;
    }
    if (version % 2 == 0 && info.version == version) return text;
    std::this_thread::yield();
  }
  return std::nullopt;
}

// A value that came while a period was beginning may be in the counts and not in the extremes, or
// the other way round. The nearest value that its bucket and the other extremes allow stands for
// it.
void fit_extremes(InstrumentState& state) {
  Measurement& measurement = state.measurement;
  std::optional<int> lowest;
  int highest = 0;
  measurement.buckets.for_each([&](int index, std::uint64_t) {
    lowest = lowest.value_or(index);
    highest = index;
  });
  const auto within = [&](double value, int bucket) {
    value = std::min(std::max(value, state.lowest_ever), state.highest_ever);
    if (value > 0 &&
        std::clamp(exponential_bucket(value), lowest_bucket, highest_bucket) == bucket) {
      return value;
    }
    const auto edge = [](int index) { return std::exp2(double(index) / buckets_per_doubling); };
    return std::clamp(value, edge(bucket), edge(bucket + 1));
  };
  measurement.max = lowest ? within(measurement.max, highest) : 0;
  measurement.min = lowest && measurement.buckets.zeros() == 0
                        ? std::min(within(measurement.min, *lowest), measurement.max)
                        : 0;
}

// A sum is written before its count and read after it, so it may hold values that are not counted
// yet. It is cut to the most that the counted ones can add up to.
void fit_sum(InstrumentState& state) {
  if (state.kind != InstrumentKind::histogram && state.kind != InstrumentKind::kernel) return;
  Measurement& measurement = state.measurement;
  const double highest = std::min(1.025 * measurement.max, state.highest_ever);
  const double most = static_cast<double>(measurement.buckets.count()) * highest;
  if (most < 0x1p53) {
    measurement.sum.whole = std::min(measurement.sum.whole, static_cast<std::int64_t>(most));
  }
}

}  // namespace

void InstrumentState::subtract(const InstrumentState& earlier) {
  measurement.subtract(earlier.measurement);
  fit_extremes(*this);
  fit_sum(*this);
  for (const auto& [ranges, before] : earlier.by_ranges) {
    const auto found = by_ranges.find(ranges);
    if (found == by_ranges.end()) continue;
    auto& [count, total_ns] = found->second;
    count -= std::min(count, before.count);
    total_ns -= std::min(total_ns, before.total_ns);
    if (count == 0) by_ranges.erase(found);
  }
}

// Sound blocks never overlap, so reading more bytes than there are shows a loop.
template <typename Block>
const Block* CellReader::take(Offset offset) {
  const Block* block = view_.locate<Block>(offset);
  if (!block) return nullptr;
  bytes_read_ += sizeof(Block);
  if (bytes_read_ <= view_.size()) return block;
  view_.mark_damaged();
  return nullptr;
}

void CellReader::add_spread(const Root& root, const SpreadCell& cell, InstrumentState& state) {
  Measurement& sum = state.measurement;
  const std::uint64_t count_before = sum.buckets.count();
  sum.buckets.add_zeros(cell.zeros);
  for (int row = 0; row < static_cast<int>(bucket_rows); ++row) {
    const auto* buckets = take<BucketRow>(published(cell.rows[row]));
    for (int at = 0; buckets && at < buckets_per_doubling; ++at) {
      sum.buckets.add_to_bucket(lowest_bucket + row * buckets_per_doubling + at,
                                buckets->counts[at]);
    }
  }
  sum.sum.merge(sum_in(cell.sum));
  if (const Extremes& seen = cell.extremes[since_];
      published(seen.period) == root.periods[since_]) {
    sum.min = std::min(sum.min, amount_in(seen.min));
    sum.max = std::max(sum.max, amount_in(seen.max));
  }
  if (const Extremes& ever = cell.extremes[index_of(Since::start)]; published(ever.period) != 0) {
    state.lowest_ever = std::min(state.lowest_ever, amount_in(ever.min));
    state.highest_ever = std::max(state.highest_ever, amount_in(ever.max));
  }
  if (root.kind != InstrumentKind::kernel) return;
  KernelUse& use = sum.kernel;
  if (cell.holds_failures != 0) use.failed += sum.buckets.count() - count_before;
  accumulate<std::uint64_t>(use.messages, cell.messages);
  if (cell.has_joules != 0) {
    Sum joules{0, use.joules.value_or(0)};
    joules.merge({0, amount_in(cell.joules)});
    use.joules = joules.real;
  }
}

void CellReader::add_paths(const Root& root, InstrumentState& state) {
  for (const auto* cell = take<PathCell>(published(root.paths)); cell;
       cell = take<PathCell>(cell->next)) {
    const std::uint64_t count = published(cell->total.count);
    const std::size_t depth = std::min<std::size_t>(cell->depth, PathCell::most_ranges);
    if (count == 0 || depth == 0) continue;
    auto& sum = state.by_ranges[{cell->ranges.begin(), cell->ranges.begin() + depth}];
    accumulate(sum.count, count);
    accumulate(sum.total_ns, std::max<Nanos>(cell->total.total_ns, 0));
  }
}

InstrumentState CellReader::read(const Root& root) {
  InstrumentState state{root.kind, root.id};
  Measurement& sum = state.measurement;
  if (state.kind == InstrumentKind::gauge) {
    if (const double value = root.gauge; std::isfinite(value)) sum.gauge = value;
  } else if (state.kind == InstrumentKind::info) {
    sum.info = text_in(root.info);
  } else if (state.kind == InstrumentKind::counter) {
    for (const auto* cell = take<Cell>(published(root.cells)); cell;
         cell = take<Cell>(cell->next)) {
      sum.sum.merge(sum_in(*cell));
    }
  } else {
    // First, so that every execution in a range is in the counts too.
    if (state.kind == InstrumentKind::kernel) add_paths(root, state);
    sum.min = std::numeric_limits<double>::max();
    for (const auto* cell = take<SpreadCell>(published(root.cells)); cell;
         cell = take<SpreadCell>(cell->sum.next)) {
      add_spread(root, *cell, state);
    }
    // The extremes of a later period fit the counts only once `subtract` has cut those to it.
    if (since_ == index_of(Since::start)) {
      fit_extremes(state);
      fit_sum(state);
    }
  }
  if (state.kind == InstrumentKind::kernel) {
    sum.kernel.freed_bytes = bytes_in(root.freed_bytes);
    sum.kernel.allocated_bytes = bytes_in(root.allocated_bytes);
    sum.kernel.held_bytes = bytes_in(root.held_bytes[since_]);
    sum.kernel.peak_bytes = std::max(bytes_in(root.peak_bytes[since_]), sum.kernel.held_bytes);
  }
  return state;
}

void CellReader::read_all(const std::function<void(InstrumentState&&)>& visit) {
  const Header* header = view_.header();
  if (!header) return;
  for (const auto* root = take<Root>(published(header->roots)); root;
       root = take<Root>(root->next)) {
    InstrumentState state = read(*root);
    if (static_cast<std::size_t>(state.kind) < instrument_kinds) {
      visit(std::move(state));
    } else {
      view_.mark_damaged();
    }
  }
}

}  // namespace wattline::channel
