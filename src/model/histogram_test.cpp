#include "model/histogram.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/dice.h"

namespace wattline {
namespace {

Nanos any_duration(Dice& dice) { return dice.between(0, Nanos{1} << dice.between(0, 45)); }

TEST(Histogram, HasOpenTelemetrysBuckets) {
  EXPECT_EQ(exponential_bucket(1), -1);
  EXPECT_EQ(exponential_bucket(1'024), 319);
  EXPECT_EQ(exponential_bucket(1'025), 320);
  Dice dice;
  for (int round = 0; round < 20'000; ++round) {
    const Nanos value = any_duration(dice) + 1;
    const long double exponent = std::log2(static_cast<long double>(value)) * 32;
    ASSERT_EQ(exponential_bucket(static_cast<double>(value)),
              static_cast<int>(std::ceil(exponent)) - 1)
        << value;
  }
}

TEST(Histogram, GivesExactTotalsAndClosePercentiles) {
  Dice dice;
  for (int round = 0; round < 200; ++round) {
    std::vector<Nanos> values(dice.between(1, 300));
    Histogram histogram;
    for (Nanos& value : values) histogram.add(value = any_duration(dice));
    std::ranges::sort(values);
    ASSERT_EQ(histogram.total(), std::accumulate(values.begin(), values.end(), Nanos{0}));
    ASSERT_EQ(histogram.min(), values.front());
    ASSERT_EQ(histogram.max(), values.back());
    for (const unsigned percent : {1, 50, 99}) {
      const auto exact = static_cast<double>(values[(values.size() * percent + 99) / 100 - 1]);
      ASSERT_NEAR(static_cast<double>(histogram.percentile(percent)), exact, exact * 0.011 + 0.5);
    }
  }
}

TEST(Histogram, MergesToWhatOneWouldHold) {
  Dice dice;
  for (int round = 0; round < 200; ++round) {
    Histogram left;
    Histogram right;
    Histogram both;
    for (auto count = dice.between(0, 20); count > 0; --count) {
      const Nanos value = any_duration(dice);
      (dice.one_in(2) ? left : right).add(value);
      both.add(value);
    }
    left.merge(right);
    ASSERT_EQ(left, both);
  }
}

TEST(Histogram, StopsItsTotalAtTheMaximum) {
  Histogram histogram;
  for (int count = 0; count < 3; ++count) histogram.add(end_of_time - 1);
  EXPECT_EQ(histogram.total(), INT64_MAX);
}

}  // namespace
}  // namespace wattline
