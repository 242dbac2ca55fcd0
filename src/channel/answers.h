// Both ends of what a collector writes back for an engine. There is one writer. Readers never wait,
// see no figure half written, and get only figures that are finite and not negative.
#pragma once

#include <optional>

#include "channel/engines.h"
#include "model/serving_summary.h"

namespace wattline::channel {

// What the collector has found of an engine's energy, above idle.
struct EngineEnergy {
  double joules = 0;
  std::uint64_t output_tokens = 0;
  double last_second_j = 0;
  std::uint64_t last_second_tokens = 0;
  std::optional<TokenCosts> costs;

  bool operator==(const EngineEnergy&) const = default;
};

void store_energy(Answers& answers, const EngineEnergy& energy);
std::optional<EngineEnergy> load_energy(const Answers& answers);

void store_joules(Answers& answers, RequestNumber finished, double joules);
std::optional<double> load_joules(const Answers& answers, RequestNumber finished);

}  // namespace wattline::channel
