#include "model/measurement.h"

#include <algorithm>
#include <limits>

namespace wattline {
namespace {

double finite_sum(double one, double other) {
  return std::min(one + other, std::numeric_limits<double>::max());
}

template <typename Number>
void take_away(Number& total, Number earlier) {
  total -= std::min(total, earlier);
}

Nanos as_nanos(double time) {
  return time < static_cast<double>(end_of_time) ? static_cast<Nanos>(time) : end_of_time;
}

}  // namespace

void Sum::merge(const Sum& other) {
  real = finite_sum(real, other.real);
  if (other.whole > std::numeric_limits<std::int64_t>::max() - whole) {
    real = finite_sum(real, static_cast<double>(other.whole));
  } else {
    whole += other.whole;
  }
}

void Measurement::merge(const Measurement& other) {
  sum.merge(other.sum);
  if (other.gauge) gauge = other.gauge;
  if (other.info) info = other.info;
  if (other.buckets.count() > 0) {
    min = buckets.count() == 0 ? other.min : std::min(min, other.min);
    max = std::max(max, other.max);
  }
  buckets.merge(other.buckets);

  const KernelUse& more = other.kernel;
  accumulate(kernel.failed, more.failed);
  accumulate(kernel.messages, more.messages);
  accumulate(kernel.allocated_bytes, more.allocated_bytes);
  accumulate(kernel.freed_bytes, more.freed_bytes);
  accumulate(kernel.held_bytes, more.held_bytes);
  kernel.peak_bytes = std::max(kernel.peak_bytes, more.peak_bytes);
  if (more.joules) kernel.joules = finite_sum(kernel.joules.value_or(0), *more.joules);
}

void Measurement::subtract(const Measurement& earlier) {
  take_away(sum.whole, earlier.sum.whole);
  take_away(sum.real, earlier.sum.real);
  buckets.subtract(earlier.buckets);
  if (buckets.count() == 0) min = max = 0;

  const KernelUse& before = earlier.kernel;
  take_away(kernel.failed, before.failed);
  kernel.failed = std::min(kernel.failed, buckets.count());
  take_away(kernel.messages, before.messages);
  take_away(kernel.allocated_bytes, before.allocated_bytes);
  take_away(kernel.freed_bytes, before.freed_bytes);
  if (kernel.joules == before.joules) kernel.joules.reset();
  if (kernel.joules) take_away(*kernel.joules, before.joules.value_or(0));
}

Histogram Measurement::times() const {
  Nanos total = sum.whole;
  accumulate(total, as_nanos(sum.real));
  return {buckets, total, as_nanos(min), as_nanos(max)};
}

}  // namespace wattline
