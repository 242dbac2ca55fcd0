// The engines of this process. Each is made when it first measures, and is never destroyed. A fork
// abandons its parent's, whatever state they are in, and makes its own.
//
// An engine's lock comes before the set-up lock.
#pragma once

#include "api/serving/identity.h"
#include "model/serving.h"

namespace wattline::api::serving {

class EngineInstruments;
using InstrumentsUse = std::function<void(EngineInstruments&)>;

// Runs `use` under the engine's lock, unless the level is off. A bad handle, and anything that it
// throws, count in `invalid_calls`. Pass a `std::cref`, which takes no allocation.
void change_instruments(wattline_engine engine, const InstrumentsUse& use) noexcept;

// Runs `use` at any level, as the body of a `call`: under the lock or, if the engine has measured
// nothing in this process, on instruments that are made for it.
wattline_status read_instruments(wattline_engine engine, const InstrumentsUse& use) noexcept;

struct EngineTotals {
  const EngineIdentity* identity;
  // With all their dimensions. In that for all past a limit, any that the engine lacks is
  // "(other)".
  std::vector<std::pair<Dimensions, AccountCounts>> accounts;
  std::optional<double> joules;
};

// Exact, with or without a recording. Takes each engine's lock in turn.
std::vector<EngineTotals> engine_totals();

}  // namespace wattline::api::serving
