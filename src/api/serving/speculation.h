// What an engine has seen of speculative decoding. The counts are exact, also of the series for
// which there was no room.
#pragma once

#include <optional>

#include "api/boundary.h"

namespace wattline::api::serving {

// The number of a series. Empty until its first use, and 0 if there was no room.
using SeriesSlot = std::optional<std::uint32_t>;

struct Speculation {
  struct Count {
    std::uint64_t times = 0;
    SeriesSlot series;
  };
  template <std::size_t rows, std::size_t columns>
  using Counts = std::array<std::array<Count, columns>, rows>;

  Counts<WATTLINE_MOST_DRAFTS + 1, WATTLINE_MOST_DRAFTS + 1> verify_steps{};  // [drafts][accepted]
  Counts<WATTLINE_CONFIDENCE_BINS, 2> drafts{};  // [tenths of confidence][accepted]
};

wattline_speculation_metrics metrics_of(const Speculation& speculation);

}  // namespace wattline::api::serving
