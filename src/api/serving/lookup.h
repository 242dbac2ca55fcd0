// How the C functions reach the engines of engines.h.
#pragma once

#include "api/serving/engine.h"
#include "probe/guard.h"

namespace wattline::api::serving {

// Null unless it has measured in this process.
Engine* own_engine(std::uint32_t id) noexcept;

// Makes it at its first use. Null at level off, and counted if there is no room. Throws a Refusal
// for a bad handle.
Engine* measuring_engine(wattline_engine engine);

// That of a request's or a step's handle. Null if that is null, or was given before a fork. Throws
// a Refusal if it names no engine.
Engine* engine_of(std::uint64_t handle);

// The body of a function that returns no status.
template <typename Body>
void count_if_refused(const Body& body) noexcept {
  if (!probe::guarded(body)) count(Loss::invalid_calls);
}

}  // namespace wattline::api::serving
