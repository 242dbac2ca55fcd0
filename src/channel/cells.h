// The layout of a channel's instruments. Each has one root, and a cell for each thread that has
// used it. Lists run from the newest block to the oldest, and so to ever lower offsets.
#pragma once

#include "channel/layout.h"

namespace wattline::channel {

inline constexpr std::size_t instrument_kinds = instrument_kind_names.size();
// Of each kind: the program's, and then its engines'. Numbered from 1.
inline constexpr std::size_t most_instruments = 4'608 + 4'096 + 1;

// Extremes and peaks cannot be subtracted as sums can, so each is kept from three starts.
enum class Since : std::uint8_t { start, recording, reset };
template <typename Value>
using BySince = std::array<Value, 3>;

constexpr std::size_t index_of(Since since) { return static_cast<std::size_t>(since); }

struct alignas(cache_line) Cell {
  std::atomic<Offset> next;
  std::atomic<std::uint64_t> whole;
  std::atomic<double> real;
};

struct Extremes {
  std::atomic<std::uint64_t> period;  // They hold only while this is the root's.
  std::atomic<double> min;
  std::atomic<double> max;
};

struct alignas(cache_line) BucketRow {
  std::array<std::atomic<std::uint64_t>, buckets_per_doubling> counts;
};
inline constexpr std::size_t bucket_rows =
    (highest_bucket + 1 - lowest_bucket) / buckets_per_doubling;

// The cell of a histogram or a kernel. A kernel's failures have cells of their own, so that no
// reading can catch an execution without its outcome.
struct alignas(cache_line) SpreadCell {
  Cell sum;
  // The writer's own: a value between these changes no extreme, until the gate's `periods` moves.
  double low;
  double high;
  std::uint32_t periods;

  std::atomic<std::uint8_t> holds_failures;
  std::atomic<std::uint8_t> has_joules;
  std::atomic<std::uint64_t> zeros;
  std::atomic<std::uint64_t> messages;
  std::atomic<double> joules;
  BySince<Extremes> extremes;
  std::array<std::atomic<Offset>, bucket_rows> rows;
};

// The executions that one thread recorded of a kernel inside the same ranges.
struct alignas(cache_line) PathCell {
  static constexpr std::size_t most_ranges = 52;

  std::atomic<Offset> next;
  std::uint32_t depth;
  RangeTotal total;
  std::array<Label, most_ranges> ranges;  // Outermost first.
};

struct InfoText {
  std::atomic<std::uint32_t> version;  // 0 until it is set, and odd while it changes.
  std::array<std::atomic<char>, limits::info_bytes> bytes;
};

struct alignas(cache_line) Root {
  std::atomic<Offset> next;
  std::atomic<Offset> cells;
  std::atomic<Offset> paths;
  std::uint32_t id;
  InstrumentKind kind;
  BySince<std::atomic<std::uint64_t>> periods;  // Each counts from 1.

  alignas(cache_line) std::atomic<double> gauge;  // NaN until it is set.
  std::atomic<Nanos> counting_from;               // Its first use, or its last reset.
  std::atomic<std::int64_t> allocated_bytes;
  std::atomic<std::int64_t> freed_bytes;
  BySince<std::atomic<std::int64_t>> held_bytes;  // Only a reset makes them differ.
  BySince<std::atomic<std::int64_t>> peak_bytes;
  InfoText info;
};

}  // namespace wattline::channel
