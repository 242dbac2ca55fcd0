#include "model/energy_counter.h"

#include <gtest/gtest.h>

namespace wattline {
namespace {

TEST(EnergyCounter, CountsAcrossAWrapAndAReset) {
  EnergyCounter counter;
  EXPECT_EQ(counter.advance(UINT64_MAX - 500), 0U);
  EXPECT_EQ(counter.advance(700), 1'201U);
  EXPECT_EQ(counter.resets(), 0U);
  EXPECT_EQ(counter.advance(5'000'000), 5'000'501U);
  EXPECT_EQ(counter.advance(3'000), 5'003'501U);
  EXPECT_EQ(counter.wraps(), 1U);
  EXPECT_EQ(counter.resets(), 1U);
}

TEST(EnergyCounter, WrapsAtItsOwnRange) {
  EnergyCounter counter(1'000);
  counter.advance(900);
  EXPECT_EQ(counter.advance(50), 150U);
}

TEST(EnergyCounter, TakesAFallFarFromTheEndOfTheRangeForAReset) {
  EnergyCounter counter(1'000);
  counter.advance(300);
  EXPECT_EQ(counter.advance(20), 20U);
}

TEST(EnergyCounter, StaysPositiveWhenTheCounterPassesItsStatedRange) {
  EnergyCounter counter(1'000);
  counter.advance(5'000);
  EXPECT_EQ(counter.advance(20), 20U);
}

}  // namespace
}  // namespace wattline
