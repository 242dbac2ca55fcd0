#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "model/nanos.h"

namespace wattline {

// Turns a meter's raw counter into energy used since the first reading, in the counter's own unit.
// The total never decreases, whatever the driver returns.
class EnergyCounter {
 public:
  // The counter reads zero again at `wraps_at`. Zero stands for 2^64.
  explicit EnergyCounter(std::uint64_t wraps_at = 0) : wraps_at_(wraps_at) {}

  // A fall is a wrap if that makes it a step of less than half the range, and otherwise a reset,
  // after which the counter holds all that was used since.
  std::uint64_t advance(std::uint64_t raw) {
    const std::uint64_t before = std::exchange(last_, raw).value_or(raw);
    std::uint64_t step = raw - before;
    if (raw < before) {
      step += wraps_at_;
      const bool is_reset = step > (wraps_at_ - 1) / 2;
      if (is_reset) step = raw;
      ++(is_reset ? resets_ : wraps_);
    }
    accumulate(total_, step);
    return total_;
  }

  [[nodiscard]] std::uint64_t wraps() const { return wraps_; }
  [[nodiscard]] std::uint64_t resets() const { return resets_; }

 private:
  std::uint64_t wraps_at_;
  std::optional<std::uint64_t> last_;
  std::uint64_t total_ = 0;
  std::uint64_t wraps_ = 0;
  std::uint64_t resets_ = 0;
};

}  // namespace wattline
