// What requests cost, and where their time went.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/histogram.h"
#include "model/serving.h"

namespace wattline {

enum class Cause : std::uint8_t {
  queueing,
  prefill,
  decoding,
  stall,  // Behind other requests' prefill.
  preemption,
  host_gap,
  throttling,
  unknown,  // Its steps of that time are not in the recording.
};
inline constexpr std::array<std::string_view, 8> cause_keys{
    "queueing", "prefill", "decoding", "stall", "preemption", "host_gap", "throttling", "unknown"};

// A share of what the meters read above idle.
struct RequestEnergy {
  double joules = 0;
  double spread_idle_j = 0;  // Of those, what `--spread-idle` added.
  bool is_partial = false;   // Some of its steps were not metered, or are missing.
};

struct RequestSummary {
  std::size_t source = 0;  // An index into `Summary::sources`.
  std::string id;
  Dimensions dimensions;  // Its own and its process's.
  Outcome outcome = Outcome::unfinished;
  TokenCounts tokens;
  std::uint64_t steps = 0;
  Nanos arrival = 0;
  Nanos e2e_ns = 0;  // Up to the end of its source, if it never finished.
  std::optional<Nanos> queue_ns;
  std::optional<Nanos> ttft_ns;
  std::optional<Nanos> tpot_ns;
  std::array<Nanos, cause_keys.size()> by_cause_ns{};  // They add up to `e2e_ns`.
  std::optional<std::string> stalled_behind;  // The id of the request whose prefill held it most.
  Nanos gpu_ns = 0;                           // Its share of its steps' time.
  std::optional<RequestEnergy> energy;
  bool is_sought = false;  // By `--request`.

  [[nodiscard]] Cause largest_cause() const;
};

// One row of the bill.
struct BillTotals {
  AccountCounts counts;  // With none open: those are unfinished.
  Nanos gpu_ns = 0;
  bool lacks_steps = false;  // Then `gpu_ns` is a lower bound.
  std::optional<RequestEnergy> energy;
  Histogram ttft;  // These two are of the requests whose ends are in the recording.
  Histogram e2e;

  [[nodiscard]] std::uint64_t requests() const;
  void merge(const BillTotals& other);
};

// What work costs above idle, by the fit.
struct TokenCosts {
  double step_j = 0;
  double prefill_token_j = 0;
  double decode_token_j = 0;
  // More for each token of context that such a token attends to; 0 unless the readings show it.
  double prefill_context_j = 0;
  double decode_context_j = 0;

  bool operator==(const TokenCosts&) const = default;
};

struct EngineSummary {
  std::size_t source = 0;
  std::string model;
  Dimensions dimensions;
  std::uint64_t steps = 0;
  std::uint64_t missing_steps = 0;
  Nanos busy_ns = 0;                // Overlap counts once.
  std::optional<TokenCosts> costs;  // Empty unless the readings told them apart.
};

// Of the meters that count, in the sources that have an engine. The first is the sum of the others.
struct ServingEnergy {
  double total_j = 0;
  double requests_j = 0;  // The sum of the bill's rows.
  double idle_j = 0;      // 0 where it was spread.
  double unattributed_j = 0;
};

}  // namespace wattline
