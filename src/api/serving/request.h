#pragma once

#include <optional>
#include <string>

#include "model/serving.h"

namespace wattline::api::serving {

enum class Stage : std::uint8_t { pending, active, prefilling, swapped, ended };

// What a request's energy is estimated from, beside its prefill tokens.
struct RequestWork {
  double steps = 0;  // Its shares of their fixed parts.
  double decode_tokens = 0;
  double decode_context = 0;
  double prefill_context = 0;

  void add_decoding(const StepPart& part, double share_of_step) {
    const double decode = part.decode_tokens;
    steps += share_of_step;
    decode_tokens += decode;
    decode_context += decode * part.context_tokens;
  }
  // What a part adds to that if it has a prefill.
  void add_prefill(const StepPart& part) {
    const double prefill = part.prefill_tokens;
    decode_context += part.decode_tokens * prefill;
    prefill_context += prefill * (part.context_tokens + prefill / 2);
  }
};

// A step of plain decoding touches only its first two cache lines.
struct alignas(64) Request {
  std::uint64_t handle = 0;
  RequestNumber number = 0;
  TrackId account = no_track;
  std::uint32_t context_tokens = 0;
  std::uint64_t newest_step = 0;    // The serial of the newest step that took it,
  std::uint32_t place_in_step = 0;  // and its index there.
  std::uint16_t open_steps = 0;     // That it is a part of.
  Stage stage = Stage::pending;
  bool is_finished : 1 = false;          // Its end may still wait for its open steps.
  bool has_held_preemption : 1 = false;  // Whose record must follow that of `preempted_in`.
  std::uint64_t steps = 0;
  Nanos last_token = 0;
  Nanos latest = 0;  // No time of its own is later. Once it has ended, that of its end.

  RequestWork work;
  TokenCounts tokens;

  Nanos arrival = 0;
  Nanos first_step = 0;
  Nanos first_token = 0;
  std::uint64_t preempted_in = 0;
  std::uint32_t lost_tokens = 0;  // By a preemption, and not yet brought back.
  Outcome outcome = Outcome::unfinished;
  std::uint32_t slot = 0;
  std::string id;
  std::uint64_t id_hash = 0;  // 0 if others may have its id.
  Request* older = nullptr;   // In the list of the open ones, or of those that are remembered.
  Request* newer = nullptr;

  [[nodiscard]] std::optional<Nanos> time_per_output_token() const {
    if (tokens.output < 2) return std::nullopt;
    return (last_token - first_token) / static_cast<Nanos>(tokens.output - 1);
  }
};

}  // namespace wattline::api::serving
