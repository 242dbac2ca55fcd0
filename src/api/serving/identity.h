// What an engine is. Like names, identities are never forgotten and outlive a fork.
#pragma once

#include "api/boundary.h"

namespace wattline::api::serving {

struct EngineIdentity {
  std::string model;
  Dimensions dimensions;             // As the program gave them.
  std::vector<std::string> devices;  // Sorted.
  Dimensions with_model;             // Those, and `model` unless they have that name.
  std::uint32_t id = 0;              // Its handle's, up to `channel::most_engines`.
};

// Throws as `call` expects.
const EngineIdentity& identity_for(const wattline_engine_options* options);

// Takes no lock. Null for a handle that was never given.
const EngineIdentity* find_identity(wattline_engine engine) noexcept;
// The same, but throws a Refusal.
const EngineIdentity& known_identity(wattline_engine engine);

// How many of an engine's open requests are in each state.
struct RequestStates {
  std::uint64_t pending = 0;
  std::uint64_t active = 0;
  std::uint64_t prefilling = 0;
  std::uint64_t swapped = 0;

  bool operator==(const RequestStates&) const = default;
};

}  // namespace wattline::api::serving
