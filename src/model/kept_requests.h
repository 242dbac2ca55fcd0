// Which requests a summary lists. Choosing from parts and then from what is left of them gives
// the same as choosing from all at once.
#pragma once

#include <span>
#include <vector>

#include "model/serving_summary.h"

namespace wattline {

// With one id. The newest are kept.
inline constexpr std::size_t most_sought_requests = 1'000;

struct Standing {
  Outcome outcome;
  Nanos e2e_ns;
  bool is_sought;
};

// `requests` are in the order of their arrival. One that was never finished may only have been
// leaked, so it is among the slowest only where the others leave room.
std::vector<bool> choose_kept(std::span<const Standing> requests);

// Both lists are in the order of arrival, as is the result.
void merge_requests(std::vector<RequestSummary>& into, std::vector<RequestSummary> from);

}  // namespace wattline
