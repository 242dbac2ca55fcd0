// The layout of a channel: the shared memory through which one process reports to its collector.
//
// A channel starts with a Header. Everything else is a block that the writer appends, fills, and
// then publishes by storing its offset with release order; an offset of zero means "none yet".
// Any change to this file, to cells.h, engines.h or messages.h, or to the order of `Loss`,
// needs a new `layout_version`.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "model/bounds.h"
#include "model/records.h"

namespace wattline::channel {

inline constexpr std::uint64_t channel_magic = 0x656e'696c'7474'6177;  // "wattline"
inline constexpr std::uint32_t layout_version = 6;

inline constexpr std::size_t cache_line = 64;
inline constexpr std::size_t most_channel_bytes = std::size_t{256} << 20;
inline constexpr std::size_t most_threads = 1'024;
inline constexpr std::size_t most_depth = 256;
inline constexpr std::size_t most_domains = 256;
inline constexpr std::size_t most_labels = 16'384;
inline constexpr std::size_t most_texts = 65'536;
inline constexpr std::size_t most_engines = 256;     // Numbered from 1.
inline constexpr std::size_t most_accounts = 4'096;  // Of a process. Numbered from 1.
inline constexpr std::size_t most_groups = 4'096;    // A process's declarations of them.
inline constexpr std::size_t accounts_per_page = 32;
inline constexpr std::size_t most_declaration_bytes = 2 * limits::name_bytes;

using Offset = std::uint32_t;
using Domain = std::uint8_t;
using Label = std::uint16_t;  // A range's or a mark's name within its domain.
using Text = std::uint32_t;   // Any other name: of a kernel, a call, an error.

inline constexpr Domain default_domain = 0;
inline constexpr Label other_label = 1;
inline constexpr Text no_text = 0;
inline constexpr Text other_text = 1;

// Domains, labels and texts are each numbered in the order of their declarations, from here.
inline constexpr std::uint32_t first_declared = 2;

enum class Declared : std::uint8_t {
  domain,
  label,  // `detail` is its domain.
  text,
  device,  // A DeviceDeclaration, then the name.
  note,    // The code, a newline, the text.
  // The rest are encoded as in messages.h.
  instrument,
  track,
  request,
  engine,
  account,
  group,
};

// An entry of the log of declarations, which is never dropped or overwritten. Its bytes follow.
struct Declaration {
  std::uint32_t size;
  Declared kind;
  std::uint8_t detail;
  std::uint16_t unused = 0;
};

enum class Api : std::uint8_t { cuda, opencl, runtime };
inline constexpr std::size_t api_count = 2;  // Those that are traced. A runtime hands its work in.

struct DeviceDeclaration {
  std::uint64_t capacity_bytes;
  std::uint16_t index;
  Api api;
  std::array<char, 69> uuid;
};

enum class ThreadEvent : std::uint8_t {
  push,
  pop,      // `id` is how many ranges of its domain, begun after it, stay open.
  abandon,  // Like `pop`, for a range whose real end will never be seen.
  mark,
  start,  // A range that need not nest and may end on another thread. `id` pairs it with `end`.
  end,
  new_thread,   // The ring now belongs to the thread `id`, named by `label`.
  name_thread,  // The thread `id` is now named by `label`.
  place,        // The next `start` is of the task `id`, on the program's track `label`.
  payload,      // Its other bytes are the next of an encoded Event.
  event,        // Its `id` bytes were in the payloads before it.
  resume,       // The task whose open range is `id` runs from now on. With 0, no task does.
  in_group,     // The next `collective` is of the group `label`, and `id` is its CollectivePhase.
  collective,   // `label` is its operation, and `id` its sequence.
};

struct ThreadRecord {
  Nanos time;
  std::uint32_t id;
  Label label;
  Domain domain;
  ThreadEvent event;
};
static_assert(sizeof(ThreadRecord) == 16);
inline constexpr std::size_t payload_bytes = offsetof(ThreadRecord, event);

enum class DeviceEvent : std::uint8_t { call, work, allocate, free, name_thread, coverage };

struct Region {
  std::int64_t bytes = unknown_bytes;
  std::uint64_t address = 0;
  std::uint64_t unused = 0;
};

struct Covered {
  std::uint64_t number = 0;
  std::uint32_t every = 0;
  std::uint32_t is_traced = 0;
  std::uint64_t unused = 0;
};

struct DeviceRecord {
  Nanos start = 0;
  Nanos end = 0;
  Text name = no_text;
  Text error = no_text;
  Correlation correlation = 0;
  std::uint32_t lane = 0;  // The stream of work, or a runtime's track; the thread of a call.
  std::uint16_t device = 0;
  Api api = Api::cuda;
  DeviceEvent event = DeviceEvent::work;
  std::uint8_t kind = 0;  // A WorkKind, a CallKind or a SamplingUnit.
  std::uint8_t pageable = 0;
  std::uint8_t device_fault = 0;
  std::uint8_t unused = 0;
  // A kernel's LaunchShape or, from a runtime, when it was handed in. Else a Region or Covered.
  std::array<std::uint64_t, 3> payload{};
};
static_assert(sizeof(DeviceRecord) == 64);

// Precedes the `capacity` records of a ring. Cursors count records and never wrap.
struct RingHeader {
  alignas(cache_line) std::atomic<std::uint64_t> head;  // The writer's.
  std::atomic<std::uint32_t> capacity;                  // A power of two.
  alignas(cache_line) std::atomic<std::uint64_t> tail;  // The reader's.
};

// The exact totals of one label on one thread. Only that thread writes them.
struct RangeTotal {
  std::atomic<std::uint64_t> count;
  std::atomic<Nanos> total_ns;
};

inline constexpr std::size_t labels_per_page = 256;
using TotalsPage = std::array<RangeTotal, labels_per_page>;
using LossCounters = std::array<std::atomic<std::uint64_t>, loss_kinds.size()>;

struct ThreadBlock {
  // Those of its last `new_thread`, for a recording that begins later: the id, then the label.
  std::atomic<std::uint64_t> owner;
  LossCounters losses;
  std::array<std::atomic<Offset>, most_labels / labels_per_page> totals;
  RingHeader ring;  // Last, since its records follow.
};

struct LogBlock {
  std::atomic<Offset> offset;
  std::atomic<std::uint32_t> used;
};

enum class ApiState : std::uint8_t {
  unused,   // The process never initialised this API.
  idle,     // It did, and nothing is being traced.
  tracing,  // Records may be inside the driver, and are lost if the process ends now.
};

struct alignas(cache_line) PaddedCounter {
  std::atomic<std::uint64_t> value;
};

// What the probe estimates that GPU tracing has cost the process, and the plan that it follows.
struct alignas(cache_line) CostAccount {
  std::atomic<Nanos> since;
  std::atomic<Nanos> tracing_ns;  // What sampling reduces.
  std::atomic<Nanos> fixed_ns;
  std::atomic<double> budget_percent;
  std::atomic<std::uint32_t> every;
};

struct Identity {
  std::uint64_t magic;
  std::uint32_t version;
  std::uint32_t pid;
  std::array<char, 128> name;
  std::array<char, 32> rank;
  std::array<char, 128> job;
  std::uint64_t recording;  // That of the Recorder inside which the process was forked, or 0.
  std::uint32_t job_size;   // How many ranks the launcher says there are, or 0.
};

struct Header {
  Identity identity;  // Fixed before the channel gets its name.

  // Written by the collector. The probe's thread sleeps on `doorbell`.
  alignas(cache_line) std::atomic<std::uint8_t> level;
  std::atomic<std::uint8_t> is_read;              // Whether a collector drains the rings.
  std::atomic<std::uint8_t> recording_has_ended;  // That of its identity. The probe clears it.
  std::atomic<std::uint32_t> doorbell;
  std::atomic<std::uint32_t> answered;  // The number of the last request that it has served,
  std::atomic<std::int32_t> answer;     // and the errno of that, or 0.

  // The level in force, which the program can set too, and when it last changed.
  alignas(cache_line) std::atomic<std::uint8_t> own_level;
  std::atomic<Nanos> level_changed_at;
  // The status that the process gave to `exit`, plus one. Zero until then.
  std::atomic<std::uint16_t> exited_with;

  alignas(cache_line) LossCounters losses;
  std::array<std::atomic<std::uint8_t>, api_count> api_states;
  std::atomic<Offset> device_ring;
  std::atomic<Offset> roots;  // Of the instruments in cells.h.
  std::array<LogBlock, 64> log;
  std::array<std::atomic<Offset>, most_threads> threads;
  // The blocks and the pages of engines.h.
  std::array<std::atomic<Offset>, most_engines> engines;
  std::array<std::atomic<Offset>, most_accounts / accounts_per_page> accounts;

  // Device records that the probe has taken on, less those that it has written or counted as
  // lost, modulo 2^64. The sum is what a killed process takes with it.
  std::array<PaddedCounter, 32> in_flight;

  PaddedCounter steps;  // How many have begun.
  CostAccount cost;
};

inline void count_loss(LossCounters& counters, Loss kind, std::uint64_t count = 1) {
  // Relaxed: a counter orders nothing.
  counters[static_cast<std::size_t>(kind)].fetch_add(count, std::memory_order_relaxed);
}

// Adds to a counter that has one writer, without a locked instruction.
template <typename Integer>
void add_alone(std::atomic<Integer>& counter, Integer amount) {
  // Relaxed: a counter orders nothing.
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

// Fixed-size text fields: cut to fit, and not terminated when full.
template <std::size_t size>
void store_text(std::array<char, size>& field, std::string_view text) {
  field = {};
  text.copy(field.data(), size);
}

template <std::size_t size>
std::string load_text(const std::array<char, size>& field) {
  const std::string_view text(field.data(), size);
  return std::string(text.substr(0, text.find('\0')));
}

}  // namespace wattline::channel
