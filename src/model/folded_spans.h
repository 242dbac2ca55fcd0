#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "model/summary.h"

namespace wattline {

inline constexpr const char* folded_name = "(other)";

// Of the ranges that launched a kernel, keeps the `rows` with the most time and joins the rest.
inline void fold_spans(std::map<SharedText, Tally>& by_span, std::size_t rows, Losses& losses) {
  if (by_span.size() <= rows + 1) return;
  Tally rest = std::exchange(by_span[folded_name], {});
  by_span.erase(folded_name);
  std::vector<std::pair<SharedText, Tally>> all(by_span.begin(), by_span.end());
  std::ranges::stable_sort(all, std::greater{}, [](auto& each) { return each.second.total_ns; });
  for (const auto& [span, tally] : std::span(all).subspan(rows)) {
    rest.merge(tally);
    by_span.erase(span);
    losses.add(Loss::series_over_limit);
  }
  by_span[folded_name] = rest;
}

}  // namespace wattline
