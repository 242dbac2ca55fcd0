// The instruments of a serving engine. They are ordinary ones, with the engine's dimensions and
// `model`, and each exists only once it has been used.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/measurement.h"

namespace wattline {

// The order is that of `serving_metrics`. Recordings store the names, not these numbers.
enum class ServingMetric : std::uint8_t {
  queue_time,
  time_to_first_token,
  time_between_tokens,
  time_per_output_token,
  end_to_end_time,
  step_time,
  batch_size,
  phase_time,
  lane_time,
  stream_syncs,
  blocking_copies,
  graph_captures,
  graph_replays,
  ticks,
  preemptions,
  prefix_hits,
  prefix_misses,
  prefix_hit_tokens,
  verify_steps,
  drafts,
  requests_pending,
  requests_active,
  requests_prefilling,
  requests_swapped,
  kv_blocks_free,
  kv_blocks_capacity,
  state_slots_used,
  state_slots_capacity,
};

struct ServingMetricKind {
  InstrumentKind kind;
  std::string_view name;
  std::string_view unit;
  std::string_view help;
  std::array<std::string_view, 2> extras{};  // The dimensions that tell its series apart.
};

inline constexpr auto serving_metrics = [] {
  using enum InstrumentKind;
  constexpr std::string_view ns = duration_unit;
  // clang-format off
  return std::to_array<ServingMetricKind>({
      {histogram, "serving_queue_time", ns, "From a request's arrival to its first step."},
      {histogram, "serving_time_to_first_token", ns, "From a request's arrival to its first token."},
      {histogram, "serving_time_between_tokens", ns, "From one output token to the next."},
      {histogram, "serving_time_per_output_token", ns, "A request's mean time between tokens."},
      {histogram, "serving_end_to_end_time", ns, "From a request's arrival to its end."},
      {histogram, "serving_step_time", ns, "One pass of the model over a batch."},
      {histogram, "serving_batch_size", "", "The requests of a step."},
      {histogram, "serving_phase_time", ns, "Host time in a phase of the scheduler.", {"phase"}},
      {histogram, "serving_lane_time", ns, "GPU time of a lane.", {"lane"}},
      {counter, "serving_stream_syncs", "", "Waits for a stream."},
      {counter, "serving_blocking_copies", "", "Blocking copies from the device to the host."},
      {counter, "serving_graph_captures", "", "Graphs captured."},
      {counter, "serving_graph_replays", "", "Graphs replayed."},
      {counter, "serving_ticks", "", "Turns of the scheduler's loop."},
      {counter, "serving_preemptions", "", "Times that a request was preempted."},
      {counter, "serving_prefix_hits", "", "Looks into the prefix cache that found a token."},
      {counter, "serving_prefix_misses", "", "Looks into the prefix cache that found none."},
      {counter, "serving_prefix_hit_tokens", "", "Tokens found in the prefix cache."},
      {counter, "serving_verify_steps", "", "Verify steps, by their drafts and those accepted.",
       {"drafts", "accepted"}},
      // Both are integers: 0, 10 and so on to 90, and 0 or 1.
      {counter, "serving_drafts", "", "Draft tokens, by their confidence in percent, rounded down.",
       {"confidence", "accepted"}},
      {gauge, "serving_requests_pending", "", "Requests that wait for a step."},
      {gauge, "serving_requests_active", "", "Requests that are decoding."},
      {gauge, "serving_requests_prefilling", "", "Requests whose prefill is under way."},
      {gauge, "serving_requests_swapped", "", "Requests that are swapped out."},
      {gauge, "serving_kv_blocks_free", "", "Free blocks of the KV cache."},
      {gauge, "serving_kv_blocks_capacity", "", "All blocks of the KV cache."},
      {gauge, "serving_state_slots_used", "", "Used slots of the state-space cache."},
      {gauge, "serving_state_slots_capacity", "", "All slots of the state-space cache."},
  });
  // clang-format on
}();
static_assert(static_cast<std::size_t>(ServingMetric::state_slots_capacity) + 1 ==
              serving_metrics.size());

constexpr const ServingMetricKind& kind_of(ServingMetric metric) {
  return serving_metrics[static_cast<std::size_t>(metric)];
}

// Empty for a program's own instrument.
std::optional<ServingMetric> find_serving_metric(InstrumentKind kind, std::string_view name);

// Puts "serving_" before each name of `own` that `outer` has with another value, so that
// `--dimension phase=warmup` neither hides a scheduler's phases nor conflicts with them.
Dimensions beside(const Dimensions& own, const Dimensions& outer);

// A dimension of one of these instruments, such as "phase" or "model", renamed or not.
const Dimension* find_serving_dimension(const Dimensions& own, std::string_view name);

// What is left without the metric's extras, which is the same for all of an engine's instruments.
Dimensions engine_dimensions(ServingMetric metric, Dimensions own);

struct VerifySteps {
  std::int64_t drafts = 0;
  std::int64_t accepted = 0;
  std::uint64_t count = 0;
};

inline constexpr std::int64_t most_drafts = 32;  // Longer runs count as their first so many.

// For each depth d from 0: of the steps with more than d drafts, the share that accepted more than
// d. It ends with the most drafts of any step.
std::vector<double> acceptance_by_depth(const std::vector<VerifySteps>& steps);

}  // namespace wattline
