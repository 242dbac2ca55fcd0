#include "model/buckets.h"

#include <algorithm>
#include <cmath>

#include "model/nanos.h"

namespace wattline {

// With k the number of edges 2^(j/32) below the six bits' first value, each is k * 2^52 plus the
// distance from the next edge's fraction to 2^52 - 1.
constinit const std::array<std::uint64_t, 64> bucket_steps{
    0x00fffffffffffff, 0x01fa64f2cea7a8b, 0x02f4aa7930676f0, 0x03eecfe2feda4af, 0x03eecfe2feda4af,
    0x04e8d47c382ae85, 0x05e2b78ce974655, 0x05e2b78ce974655, 0x06dc785918a9dc7, 0x07d61620ae0211e,
    0x07d61620ae0211e, 0x08cf901f5ce48ea, 0x08cf901f5ce48ea, 0x09c8e58c8c55635, 0x0ac2159b3edcbdd,
    0x0ac2159b3edcbdd, 0x0bbb1f79f9e76d2, 0x0bbb1f79f9e76d2, 0x0cb40252ac9d5d8, 0x0dacbd4a962b07e,
    0x0dacbd4a962b07e, 0x0ea54f822b7abd6, 0x0ea54f822b7abd6, 0x0f9db814fc5aa7b, 0x0f9db814fc5aa7b,
    0x1095f619980c433, 0x1095f619980c433, 0x118e08a1713a08c, 0x118e08a1713a08c, 0x1285eeb8c14fe79,
    0x1285eeb8c14fe79, 0x137da7666b331ed, 0x137da7666b331ed, 0x147531abdd55f24, 0x147531abdd55f24,
    0x156c8c84f323a1b, 0x156c8c84f323a1b, 0x1663b6e7d5c0f6f, 0x1663b6e7d5c0f6f, 0x1663b6e7d5c0f6f,
    0x175aafc4dc1daa3, 0x175aafc4dc1daa3, 0x185176066a52c52, 0x185176066a52c52, 0x19480890d04a1b9,
    0x19480890d04a1b9, 0x1a3e664227aad63, 0x1a3e664227aad63, 0x1a3e664227aad63, 0x1b348df23106f96,
    0x1b348df23106f96, 0x1c2a7e723045b78, 0x1c2a7e723045b78, 0x1c2a7e723045b78, 0x1d20368cc8464a1,
    0x1d20368cc8464a1, 0x1e15b505d5b6f26, 0x1e15b505d5b6f26, 0x1e15b505d5b6f26, 0x1f0af89a491babf,
    0x1f0af89a491babf, 0x1f0af89a491babf, 0x200000000000000, 0x200000000000000};

void Buckets::add(double value) {
  if (value == 0) return add_zeros(1);
  add_to_bucket(exponential_bucket(value), 1);
}

void Buckets::add_to_bucket(int index, std::uint64_t count) {
  if (count == 0) return;
  index = std::clamp(index, lowest_bucket, highest_bucket);
  if (counts_.empty()) first_ = index;
  if (index < first_) {
    counts_.insert(counts_.begin(), first_ - index, 0);
    first_ = index;
  }
  const std::size_t at = index - first_;
  if (at >= counts_.size()) counts_.resize(at + 1);
  accumulate(counts_[at], count);
  accumulate(count_, count);
}

void Buckets::add_zeros(std::uint64_t count) {
  accumulate(zeros_, count);
  accumulate(count_, count);
}

void Buckets::merge(const Buckets& other) {
  add_zeros(other.zeros_);
  other.for_each([&](int index, std::uint64_t count) { add_to_bucket(index, count); });
}

void Buckets::subtract(const Buckets& earlier) {
  Buckets rest;
  rest.add_zeros(zeros_ - std::min(zeros_, earlier.zeros_));
  for_each([&](int index, std::uint64_t count) {
    const auto at = static_cast<std::size_t>(index - earlier.first_);
    const std::uint64_t before = at < earlier.counts_.size() ? earlier.counts_[at] : 0;
    rest.add_to_bucket(index, count - std::min(count, before));
  });
  *this = std::move(rest);
}

double Buckets::quantile(unsigned per_mille, double min, double max) const {
  const auto rank = static_cast<std::uint64_t>((__uint128_t{count_} * per_mille + 999) / 1'000);
  if (rank >= count_) return max;
  if (rank <= std::max<std::uint64_t>(zeros_, 1)) return min;
  std::uint64_t seen = zeros_;
  int index = first_;
  for (const std::uint64_t count : counts_) {
    accumulate(seen, count);
    if (seen >= rank) break;
    ++index;
  }
  return std::max(min, std::min(std::exp2((index + 0.5) / buckets_per_doubling), max));
}

}  // namespace wattline
