// The layout of a channel's serving engines. Each is declared in the log, and has a block only once
// a collector reads the channel. Its accounts are declared there too, and have a cell at once.
#pragma once

#include "channel/layout.h"

namespace wattline::channel {

// The collector writes back the joules of so many of an engine's last finished requests.
inline constexpr std::size_t remembered_requests = 4'096;

// An account's exact totals. Those that are open are the ones begun and not ended, so that a kill
// between two stores cannot lose a request.
struct alignas(cache_line) AccountCell {
  std::atomic<std::uint64_t> begun;
  std::array<std::atomic<std::uint64_t>, token_count_fields.size()> tokens;
  std::array<std::atomic<std::uint64_t>, outcome_names.size()> ended;

  // Valid whatever the bytes are.
  [[nodiscard]] AccountCounts load() const;
};
using AccountPage = std::array<AccountCell, accounts_per_page>;

// An engine's ring counts words. A message is a header, the body of its kind, and then its id or
// its `StepPart`s up to the next whole word. It may wrap around the ring's end.
using Word = std::uint64_t;
constexpr std::size_t words_for(std::size_t bytes) {
  return (bytes + sizeof(Word) - 1) / sizeof(Word);
}

// NOLINTNEXTLINE(performance-enum-size): it fills half of the header's word.
enum class EngineEvent : std::uint32_t { begin, preemption, step, end };

struct MessageHeader {
  EngineEvent event;
  std::uint32_t trailing_bytes;
};
static_assert(sizeof(MessageHeader) == sizeof(Word) && sizeof(StepPart) == 32);

struct BeginBody {
  static constexpr EngineEvent event = EngineEvent::begin;

  RequestNumber number;
  Nanos arrival;
  TrackId account;
  std::uint32_t prompt_tokens;
  std::uint32_t cached_tokens;
  std::uint32_t unused = 0;
};

struct PreemptionBody {
  static constexpr EngineEvent event = EngineEvent::preemption;

  RequestNumber number;
  Nanos time;
  TrackId account;
  std::uint32_t unused = 0;
};

struct StepBody {
  static constexpr EngineEvent event = EngineEvent::step;

  std::uint64_t number;
  Nanos start;
  Nanos end;
};

struct EndBody {
  static constexpr EngineEvent event = EngineEvent::end;

  RequestNumber number;
  Nanos arrival;
  Nanos time;
  TokenCounts tokens;
  std::uint64_t steps;
  Nanos first_step;
  Nanos first_token;
  Nanos last_token;
  TrackId account;
  Outcome outcome;
  std::array<std::uint8_t, 3> unused{};
};

enum class Metering : std::uint8_t { undecided, metered, unmetered };

// What the collector writes back, through the functions of answers.h.
struct Answers {
  using Figures = std::array<std::atomic<Word>, 10>;

  std::atomic<Metering> metering;
  // The figures in force are those at `edition % 2`, so a collector that stops while it writes the
  // others holds nobody up. It is 0 until there are some.
  std::atomic<std::uint64_t> edition;
  std::array<Figures, 2> figures;
  // In the order of their settling, which is far from that of their numbers.
  std::atomic<std::uint64_t> settled;
  std::array<std::atomic<RequestNumber>, remembered_requests> numbers;
  std::array<std::atomic<double>, remembered_requests> joules;
};

struct EngineBlock {
  Answers answers;
  // The start of the oldest, or 0. It moves on only after that step's record is in the ring.
  alignas(cache_line) std::atomic<Nanos> oldest_open_step;
  RingHeader ring;  // Last, since its words follow.
};

}  // namespace wattline::channel
