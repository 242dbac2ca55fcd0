#include "model/histogram.h"

#include <algorithm>
#include <cmath>

namespace wattline {

Histogram::Histogram(Buckets buckets, Nanos total, Nanos min, Nanos max) {
  if (buckets.count() == 0) return;
  buckets_ = std::move(buckets);
  total_ = total;
  min_ = min;
  max_ = std::max(min, max);
}

void Histogram::add(Nanos duration) {
  buckets_.add(static_cast<double>(duration));
  accumulate(total_, duration);
  min_ = std::min(min_, duration);
  max_ = std::max(max_, duration);
}

void Histogram::merge(const Histogram& other) {
  buckets_.merge(other.buckets_);
  accumulate(total_, other.total_);
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

Nanos Histogram::percentile(unsigned percent) const {
  const auto min = static_cast<double>(min_);
  const auto max = static_cast<double>(max_);
  const double value = buckets_.quantile(10 * percent, min, max);
  // A double rounds a time of more than 104 days.
  if (value >= max) return max_;
  return value <= min ? min_ : std::llround(value);
}

}  // namespace wattline
