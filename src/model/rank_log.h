// What is kept of each rank of one source, so that ranks can be compared once all are read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/collectives.h"
#include "model/dimension.h"
#include "model/shared_text.h"

namespace wattline {

// A rank's part in one collective, on its source's clock.
struct Arrival {
  Nanos start = 0;
  Nanos duration_ns = 0;
  // These two are of the time from the start of the rank's previous arrival to this start.
  float kernel_ns = 0;  // Of the other kernels that began then.
  float untraced_ns = 0;
  float beside_ns = 0;  // How much of its duration the rank also ran other kernels.
  std::uint32_t sequence = 0;
  std::uint16_t kind = 0;  // An index into `RankLog::kinds`.

  [[nodiscard]] Nanos end() const { return start + duration_ns; }
};

struct ArrivalKind {
  std::string group;  // Empty if unknown.
  std::string operation;
  bool is_kernel = false;   // Otherwise the host timed it.
  std::int32_t stream = 0;  // Only of a kernel whose group is unknown.
};

// The whole run's total of a kernel, or of a host thread's range or operator.
struct NamedTotal {
  SharedText name;
  std::uint64_t count = 0;
  Nanos total_ns = 0;
  double blocks = 0;  // A kernel's, over all its launches. 0 if unknown.
};

inline constexpr std::size_t most_named_totals = 48;

struct RankStep {
  Nanos start = 0;
  Nanos duration_ns = 0;
};

// One process that has a rank.
struct RankLog {
  std::int64_t rank = 0;
  std::int64_t pid = 0;
  std::string machine;
  std::string job;  // Empty if unknown.
  std::optional<std::uint32_t> world_size;
  std::string device_uuid;  // Of the GPU that did most of its work; empty if unknown.
  std::optional<std::int64_t> device_index;
  Nanos first_seen = 0;
  Nanos last_seen = 0;
  std::vector<ArrivalKind> kinds;
  std::vector<Arrival> arrivals;  // The newest, by their start.
  std::uint64_t arrivals_left_out = 0;
  std::vector<RankStep> steps;  // The newest.
  std::uint64_t steps_left_out = 0;
  // Of each, those with the most time.
  std::vector<NamedTotal> kernels;
  std::vector<NamedTotal> host_spans;

  void keep_newest(std::size_t most) {
    const auto cut = [&](auto& all, std::uint64_t& left_out) {
      if (all.size() <= most) return;
      left_out += all.size() - most;
      all = {all.end() - static_cast<std::ptrdiff_t>(most), all.end()};
    };
    cut(arrivals, arrivals_left_out);
    cut(steps, steps_left_out);
  }
};

struct RankLogs {
  std::vector<RankLog> ranks;
};

}  // namespace wattline
