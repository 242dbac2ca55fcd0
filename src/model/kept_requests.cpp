#include "model/kept_requests.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "model/bounds.h"

namespace wattline {

std::vector<bool> choose_kept(std::span<const Standing> requests) {
  std::vector<bool> kept(requests.size(), requests.size() <= limits::newest_requests);
  if (requests.size() <= limits::newest_requests) return kept;
  std::fill(kept.end() - limits::newest_requests, kept.end(), true);

  std::size_t sought = 0;
  for (std::size_t at = requests.size(); at-- > 0;) {
    if (requests[at].is_sought && ++sought <= most_sought_requests) kept[at] = true;
  }

  std::vector<std::size_t> order(requests.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  const auto slowness = [&](std::size_t at) {
    return std::tuple(requests[at].outcome != Outcome::unfinished, requests[at].e2e_ns, at);
  };
  std::ranges::nth_element(order, order.begin() + limits::slowest_requests, std::greater{},
                           slowness);
  for (const std::size_t at : std::span(order).first(limits::slowest_requests)) kept[at] = true;
  return kept;
}

void merge_requests(std::vector<RequestSummary>& into, std::vector<RequestSummary> from) {
  if (from.empty()) return;
  std::vector<RequestSummary> all;
  all.reserve(into.size() + from.size());
  std::merge(std::move_iterator(into.begin()), std::move_iterator(into.end()),
             std::move_iterator(from.begin()), std::move_iterator(from.end()),
             std::back_inserter(all),
             [](const auto& left, const auto& right) { return left.arrival < right.arrival; });
  std::vector<Standing> standings;
  standings.reserve(all.size());
  for (const RequestSummary& each : all) {
    standings.push_back({each.outcome, each.e2e_ns, each.is_sought});
  }
  const std::vector<bool> kept = choose_kept(standings);
  into.clear();
  for (std::size_t at = 0; at < all.size(); ++at) {
    if (kept[at]) into.push_back(std::move(all[at]));
  }
}

}  // namespace wattline
