#pragma once

#include <optional>

#include "channel/writer.h"
#include "model/serving_summary.h"

namespace wattline::channel {

inline constexpr std::size_t most_engines = 256;     // Numbered from 1.
inline constexpr std::size_t most_accounts = 4'096;  // Of a process. Numbered from 1.
// The collector writes back the joules of so many of an engine's last finished requests.
inline constexpr std::size_t remembered_requests = 4'096;

// What the collector has found of an engine's energy, above idle.
struct EngineEnergy {
  double joules = 0;
  std::uint64_t output_tokens = 0;
  double last_second_j = 0;
  std::uint64_t last_second_tokens = 0;
  std::optional<TokenCosts> costs;
};

// One engine's part of a channel: a ring for its records, its accounts' exact totals, and what the
// collector writes back. In its records, an `account` is the channel's number, and an `engine` is
// ignored. The caller serialises all calls but the last three.
class EngineWriter {
 public:
  // Both need the set-up lock, and give nothing if there is no room. An account that stands for
  // all past a limit has "(other)" for any dimension that it lacks.
  static std::optional<EngineWriter> add(Writer& writer, std::string_view model,
                                         const Dimensions& dimensions,
                                         const std::vector<std::string>& devices);
  std::optional<TrackId> add_account(const Dimensions& dimensions, bool is_other);

  // None waits. Each counts a record for which the ring has no room, and does nothing unless a
  // collector reads the channel.
  void write(const RequestBegin& record);
  void write(const Preemption& record);
  void write(const EngineStep& record);
  void write(const RequestEnd& record);

  // The exact totals.
  void count_begin(TrackId account);
  void count_end(TrackId account, Outcome outcome);
  void count(TrackId account, const TokenCounts& more);
  [[nodiscard]] AccountCounts counts(TrackId account) const;

  // Whether a collector has a meter for it, so that joules can be expected.
  [[nodiscard]] bool is_metered() const;
  [[nodiscard]] std::optional<EngineEnergy> energy() const;
  [[nodiscard]] std::optional<double> joules_of(RequestNumber finished) const;
};

}  // namespace wattline::channel
