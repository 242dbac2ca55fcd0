// The buckets of OpenTelemetry's exponential histogram at scale 5: bucket i is
// (2^(i/32), 2^((i+1)/32)].
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace wattline {

inline constexpr int buckets_per_doubling = 32;
// Values from 2^-64 to 2^64 have buckets of their own.
inline constexpr int lowest_bucket = -64 * buckets_per_doubling;
inline constexpr int highest_bucket = 64 * buckets_per_doubling - 1;

// For each value of a fraction's first six bits: what, added to the fraction, leaves in the bits
// from 52 up the number of the bucket above the lowest that it can be in. Those bits narrow it to
// two candidates, and the carry decides.
extern const std::array<std::uint64_t, 64> bucket_steps __attribute__((visibility("hidden")));

// For a value above zero. It takes no logarithm.
inline int exponential_bucket(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t fraction = bits & ((std::uint64_t{1} << 52) - 1);
  return (static_cast<int>(bits >> 52) - 1'023) * buckets_per_doubling - 1 +
         static_cast<int>((fraction + bucket_steps[fraction >> 46]) >> 52);
}

// Counts of values that are not negative. Merging equals having added everything to one.
class Buckets {
 public:
  void add(double value);
  // An index outside the range counts in the nearest bucket.
  void add_to_bucket(int index, std::uint64_t count);
  void add_zeros(std::uint64_t count);
  void merge(const Buckets& other);
  // Takes away an earlier state of the same counts.
  void subtract(const Buckets& earlier);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t zeros() const { return zeros_; }

  // Visits the index and count of each bucket that is not empty, from the lowest.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (std::size_t at = 0; at < counts_.size(); ++at) {
      if (counts_[at] != 0) visit(first_ + static_cast<int>(at), counts_[at]);
    }
  }

  // By nearest rank, within 1.1%. Needs a count above zero, and the exact extremes.
  [[nodiscard]] double quantile(unsigned per_mille, double min, double max) const;

  bool operator==(const Buckets&) const = default;

 private:
  std::vector<std::uint64_t> counts_;  // From `first_` to the highest in use.
  int first_ = 0;
  std::uint64_t zeros_ = 0;
  std::uint64_t count_ = 0;
};

}  // namespace wattline
