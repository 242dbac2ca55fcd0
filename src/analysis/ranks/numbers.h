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

}  // namespace wattline::analysis::ranks
