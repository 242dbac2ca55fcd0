// The one record model. Live data, recordings and imported traces all become these records, and
// every analysis and writer consumes them through `RecordSink`.
//
// A producer guarantees that times are valid (`is_valid_interval`), that ids exist in the
// catalog, that no span ends before it begins, that spans nest on each track, and that a
// thread's spans come before the calls made inside them. GPU work may come in any order.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/collectives.h"
#include "model/health.h"
#include "model/level.h"
#include "model/losses.h"
#include "model/measurement.h"
#include "model/names.h"
#include "model/nanos.h"
#include "model/reading.h"
#include "model/sampling.h"
#include "model/serving.h"
#include "model/tracks.h"

namespace wattline {

enum class SpanKind : std::uint8_t {
  range,      // Marked by the user: has totals, and owns the kernels launched inside it.
  operation,  // A framework's operator or Python frame: only explains idle gaps.
};

struct SpanBegin {
  TrackId track;
  NameId name;
  NameId domain;
  SpanKind kind;
  Nanos time;
};

// Closes the newest open span of its track.
struct SpanEnd {
  TrackId track;
  Nanos time;
  bool unfinished = false;  // The program never ended it; `time` is when it was last seen open.
  // A range around it ended first, so it goes on as the next range of its track, from `time`.
  bool continues = false;
};

struct Mark {
  TrackId track;
  NameId name;
  NameId domain;  // An event's category.
  Nanos time;
  std::vector<Property> properties{};  // Within `limits::properties` and `property_bytes`.
};

// The marks on a task's track: it runs from then on, or none of its thread's tasks does.
inline constexpr std::string_view task_resumes = "resume";
inline constexpr std::string_view task_suspends = "suspend";

// The exact totals of one range in one process so far, from the probe's instruments. They exceed
// what the timeline shows when records were dropped.
struct SpanTotal {
  TrackId process;
  NameId name;
  NameId domain;
  std::uint64_t count;
  Nanos total_ns;
};

struct RangeName {
  NameId name;
  NameId domain;

  auto operator<=>(const RangeName&) const = default;
};

// The executions that a program recorded of a kernel while these ranges were open on its thread.
struct RecordedIn {
  std::vector<RangeName> ranges;  // Outermost first, and at least one.
  std::uint64_t count = 0;
  Nanos total_ns = 0;

  bool operator==(const RecordedIn&) const = default;
};

// All that an instrument has measured in this source so far. Each replaces the one before.
struct Measure {
  TrackId track;  // An instrument's.
  Nanos time;
  Measurement measurement;
  std::vector<RecordedIn> recorded_in{};  // Within `limits::ranges_per_measure` together.
};

// Links a call to the work that it submitted, within one process. Zero links nothing.
using Correlation = std::uint32_t;

enum class CallKind : std::uint8_t { other, launch, wait };
inline constexpr std::array<std::string_view, 3> call_kind_names{"call", "launch", "wait"};

// A host thread's call into a GPU runtime.
struct Call {
  TrackId track;
  NameId name;
  Nanos start;
  Nanos end;
  Correlation correlation = 0;
  CallKind kind = CallKind::other;
  NameId error = no_name;
  bool device_fault = false;  // The error reports that some earlier kernel crashed.
};

enum class WorkKind : std::uint8_t {
  kernel,
  memset,
  host_to_device,
  device_to_host,
  device_to_device,
  peer_to_peer,
  other_copy,
};
inline constexpr std::array<std::string_view, 7> work_kind_names{
    "kernel",           "memset",       "host_to_device", "device_to_host",
    "device_to_device", "peer_to_peer", "other_copy"};

using Extent = std::array<std::uint32_t, 3>;

// All zeros where unknown. With no `block`, `grid` counts work items rather than blocks.
struct LaunchShape {
  Extent grid{};
  std::uint32_t shared_bytes = 0;
  std::array<std::uint16_t, 3> block{};
  std::uint16_t registers = 0;

  bool operator==(const LaunchShape&) const = default;
};

inline constexpr std::int64_t unknown_bytes = -1;

// A kernel, copy or memset on a stream.
struct Work {
  TrackId track;
  NameId name;
  Nanos start;
  Nanos end;
  Correlation correlation = 0;
  WorkKind kind = WorkKind::kernel;
  bool pageable = false;   // A copy whose host side is not pinned.
  NameId error = no_name;  // Work that failed has no duration, and `start` is its launch.
  std::int64_t bytes = unknown_bytes;
  LaunchShape shape{};
  // Of a collective's kernel, where the input says so. They are as in `CollectiveEvent`.
  NameId group = no_name;
  std::uint32_t sequence = 0;
};

// Within 64 TiB of zero, so that sums over all tracks cannot overflow.
constexpr bool is_plausible_memory(std::int64_t bytes) {
  return bytes > -(std::int64_t{1} << 46) && bytes < std::int64_t{1} << 46;
}

// An allocation or a free on one of the memory tracks, in time order.
struct MemoryChange {
  TrackId track;
  Nanos time;
  std::int64_t level_bytes;
  std::int64_t change_bytes;
};

// Within 10^18 of zero, so that sums and squares stay finite.
constexpr bool is_plausible_sample(double value) { return value > -1e18 && value < 1e18; }

// A reading on a sensor's track, in time order. It holds until the next. Energy and power are
// sampled even when they have not moved, since that shows when the meter updates.
struct Sample {
  TrackId track;
  Nanos time;
  double value;  // To be ignored when unavailable.
  std::optional<Unavailable> unavailable{};
};

// On a track that holds sensors, in time order.
struct HealthChange {
  TrackId track;
  Nanos time;
  Health health;
};

struct Catalog {
  Names names;
  Tracks tracks;
};

// One run of a program, or one imported trace.
struct Source {
  std::string origin;  // "wattline", "pytorch", "perfetto", or one of those below
  std::string machine;
  std::vector<std::string> command;
  Nanos start = 0;
  bool knows_outcomes = false;    // Whether work without an error is known to have succeeded.
  std::uint64_t fingerprint = 0;  // The same in every file that holds this source; 0 if unknown.
};

// Stands for a power log that is reported alone.
inline constexpr std::string_view meter_origin = "meter";

// Stands for a file that could not be read. It has no records, only a loss and a note.
inline constexpr std::string_view unreadable_origin = "unreadable";

// Something that a reader of the figures should know. Scripts can match on `code`.
struct Note {
  std::string code;
  std::string text;

  bool operator==(const Note&) const = default;
};

// A source's state so far. Each replaces the one before.
struct SourceStatus {
  Nanos end = 0;
  Losses losses;
  std::vector<Note> notes;
  bool truncated = false;
  std::optional<Level> level;
  std::optional<int> exit_status;
  std::optional<Nanos> collector_cpu_ns;
  std::optional<Nanos> wall_clock_ahead_ns;  // How far the wall clock has moved from ours.
  std::optional<Overhead> overhead;

  // Ignores a repeat, and any note past the limit.
  void add_note(Note note);
};

struct Summary;

// The totals of one source so far, by every dimension, in a recording that has lost its start. Each
// replaces the one before. The first comes before all other records, and its summary has no source.
struct CarriedTotals {
  const Summary& summary;
  Nanos timeline_start;  // Records from before this may be gone.
};

class RecordSink {
 public:
  virtual ~RecordSink() = default;

  // The catalog grows as records arrive, and lives until `end_source` returns.
  virtual void begin_source(const Source& source, const Catalog& catalog) = 0;
  virtual void add(const SpanBegin& record) = 0;
  virtual void add(const SpanEnd& record) = 0;
  virtual void add(const Mark& record) = 0;
  virtual void add(const SpanTotal& record) = 0;
  virtual void add(const Measure& record) = 0;
  virtual void add(const Call& record) = 0;
  virtual void add(const Work& record) = 0;
  virtual void add(const MemoryChange& record) = 0;
  virtual void add(const Sample& record) = 0;
  virtual void add(const HealthChange& record) = 0;
  virtual void add(const ServingRecord& record) = 0;
  virtual void add(const Coverage& record) = 0;
  virtual void add(const CollectiveRecord& record) = 0;
  virtual void add(const CarriedTotals& record) = 0;
  virtual void end_source(const SourceStatus& status) = 0;
};

}  // namespace wattline
