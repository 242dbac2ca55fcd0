#include "model/job.h"

namespace wattline {

std::string rank_list(const std::vector<std::int64_t>& ranks, std::size_t most_parts) {
  std::string text;
  for (std::size_t first = 0, parts = 0; first < ranks.size(); ++parts) {
    if (parts == most_parts) return text + " and " + std::to_string(ranks.size() - first) + " more";
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] - 1 == ranks[last]) ++last;
    if (last == first + 1) last = first;
    text += (first == 0 ? "" : ", ") + std::to_string(ranks[first]);
    if (last > first) text += "-" + std::to_string(ranks[last]);
    first = last + 1;
  }
  return text;
}

}  // namespace wattline
