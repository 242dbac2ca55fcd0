// The records of an inference server. An engine's track holds a track for each account: the
// requests that have the same dimensions.
//
// A producer guarantees that times are valid, that tracks are of the kinds named here, that a step
// has each request once, and that an engine's steps come in the order of their numbers and ends.
// Any record may be missing, since a full ring drops it and a recording can begin late.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "model/tracks.h"

namespace wattline {

// Counts an engine's requests from 1. Ids are the users', and may repeat.
using RequestNumber = std::uint64_t;

// Recordings store these numbers.
enum class Outcome : std::uint8_t { completed, cancelled, failed, unfinished };
inline constexpr std::array<std::string_view, 4> outcome_names{"completed", "cancelled", "failed",
                                                               "unfinished"};

// Of one request, or of many.
struct TokenCounts {
  std::uint64_t prompt = 0;   // With those that were cached.
  std::uint64_t cached = 0;   // At most `prompt`.
  std::uint64_t prefill = 0;  // Computed, with those that were redone.
  std::uint64_t output = 0;
  std::uint64_t rejected = 0;  // Drafts, and what a step gave a request that had already ended.
  std::uint64_t redone = 0;
  std::uint64_t preemptions = 0;

  void merge(const TokenCounts& other);
  bool operator==(const TokenCounts&) const = default;
};

inline constexpr std::array token_count_fields{
    &TokenCounts::prompt,   &TokenCounts::cached, &TokenCounts::prefill,    &TokenCounts::output,
    &TokenCounts::rejected, &TokenCounts::redone, &TokenCounts::preemptions};

inline void TokenCounts::merge(const TokenCounts& other) {
  for (const auto field : token_count_fields) accumulate(this->*field, other.*field);
}

// Its text and spans hold only during the call that passes a record on.
struct RequestBegin {
  TrackId account;
  RequestNumber number;
  Nanos arrival;
  std::string_view id;  // Within `limits::request_id_bytes`.
  std::uint32_t prompt_tokens = 0;
  std::uint32_t cached_tokens = 0;
};

// The request waits from then until a step takes it again.
struct Preemption {
  TrackId account;
  RequestNumber number;
  Nanos time;
};

// What one step did for one request.
struct StepPart {
  RequestNumber request;
  TrackId account;
  std::uint32_t context_tokens = 0;  // That the request held before the step.
  std::uint32_t prefill_tokens = 0;
  std::uint32_t redone_tokens = 0;  // Of those, how many a preemption had lost.
  // Computed beside the prefill: the output and rejected drafts, less a token that the prefill
  // gave.
  std::uint32_t decode_tokens = 0;
  std::uint32_t output_tokens = 0;

  bool operator==(const StepPart&) const = default;
};

// One pass of the model over a batch. It may start before the one before it has ended.
struct EngineStep {
  TrackId engine;
  std::uint64_t number;  // Counts the engine's steps from 1, so a gap shows that some are missing.
  Nanos start;
  Nanos end;
  std::span<const StepPart> parts;  // Within `limits::requests_per_step`, and maybe none.
};

// It is whole by itself. A step that was under way may still have a part of the request after it.
struct RequestEnd {
  TrackId account;
  RequestNumber number;
  Nanos arrival;
  Nanos time;
  std::string_view id;
  Outcome outcome = Outcome::completed;
  TokenCounts tokens{};
  std::uint64_t steps = 0;
  // In this order between `arrival` and `time`; 0 where there was none.
  Nanos first_step = 0;
  Nanos first_token = 0;
  Nanos last_token = 0;
};

struct AccountCounts {
  std::array<std::uint64_t, outcome_names.size()> ended{};  // By `Outcome`.
  std::uint64_t open = 0;
  TokenCounts tokens{};  // Those of open requests too.

  bool operator==(const AccountCounts&) const = default;
};

// The exact totals of an account so far, which exceed what the other records show when some were
// dropped. Each replaces the one before.
struct AccountTotal {
  TrackId account;
  AccountCounts counts;
};

using ServingRecord = std::variant<RequestBegin, Preemption, EngineStep, RequestEnd, AccountTotal>;

}  // namespace wattline
