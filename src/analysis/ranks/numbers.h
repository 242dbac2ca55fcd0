#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace wattline::analysis::ranks {

// The value that this share of the others does not exceed. There must be one.
inline double quantile_of(std::vector<double> values, double share) {
  const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

// 0 of none.
inline double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto upper = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, upper);
  return values.size() % 2 == 1 ? *upper : (*upper + *std::max_element(values.begin(), upper)) / 2;
}

// The standard deviation of normal noise, unmoved by outliers.
inline double spread_of(std::vector<double> values) {
  const double middle = median_of(values);
  for (double& value : values) value = std::abs(value - middle);
  return 1.4826 * median_of(std::move(values));
}

// Without each NaN.
inline std::vector<double> known_of(std::vector<double> known) {
  std::erase_if(known, [](double it) { return std::isnan(it); });
  return known;
}

// With the `count` highest and lowest values moved in to the next.
inline std::vector<double> tamed(std::vector<double> values, std::size_t count) {
  std::vector<double> sorted = known_of(values);
  if (sorted.size() <= 2 * count) return values;
  std::ranges::sort(sorted);
  for (double& value : values) {
    if (!std::isnan(value)) value = std::clamp(value, sorted[count], *(sorted.rbegin() + count));
  }
  return values;
}

}  // namespace wattline::analysis::ranks
