#pragma once

#include <cstdint>

namespace wattline::api::serving {

// What the number of a request's or a step's handle holds. It names a slot, and is stale unless
// that slot still has the very same number. None is 0, since no engine is.
struct HandleParts {
  static constexpr int slot_bits = 17;
  static constexpr int generation_bits = 6;
  static constexpr std::uint32_t slots = 1U << slot_bits;
  static constexpr std::uint32_t generations = 1U << generation_bits;

  std::uint32_t engine;
  std::uint32_t generation;  // Differs from that of the parent of a fork.
  std::uint32_t slot;
  std::uint32_t serial;  // The low bits of the request's number, or of the step's.

  static constexpr HandleParts of(std::uint64_t id) {
    const auto high = static_cast<std::uint32_t>(id >> 32);
    return {high >> (slot_bits + generation_bits), (high >> slot_bits) % generations, high % slots,
            static_cast<std::uint32_t>(id)};
  }
  [[nodiscard]] constexpr std::uint64_t id() const {
    return std::uint64_t{(engine << generation_bits | generation) << slot_bits | slot} << 32 |
           serial;
  }
};

}  // namespace wattline::api::serving
