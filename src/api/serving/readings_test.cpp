// The C++ interface's joules, with the test in the place of the collector that writes them back.
#include <gtest/gtest.h>

#include <cmath>
#include <thread>

#include "api/serving/lookup.h"
#include "probe/process.h"
#include "wattline/serving.hpp"

namespace {

namespace channel = wattline::channel;
namespace serving = wattline::serving;

class LiveJoules : public testing::Test {
 protected:
  LiveJoules() {
    wattline_set_level(WATTLINE_LEVEL_BASIC);
    channel::Writer& writer = wattline::probe::Process::open().writer();
    writer.set_read(true);
    first = engine.request("first", 110, serving::RequestOptions{.cached_tokens = 10});
    second = engine.request("second", 20);
    engine.step().batch({serving::prefill(first, 100), serving::decode(first)});
    engine.step().batch({serving::verify(first, 3, 1), serving::prefill(second, 20)});
    block = writer.at<channel::EngineBlock>(writer.header().engines[engines++]);
    answers = &block->answers;
  }

  static inline int engines = 0;
  serving::Engine engine{"model " + std::to_string(engines)};
  serving::Request first;
  serving::Request second;
  channel::EngineBlock* block;
  channel::Answers* answers;
};

TEST_F(LiveJoules, CanWaitForTheOldestOpenStep) {
  EXPECT_EQ(block->oldest_open_step, 0);
  auto older = engine.step();
  const wattline::Nanos start = block->oldest_open_step;
  EXPECT_GT(start, 0);
  engine.step().decode(first);
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  auto newer = engine.step();
  EXPECT_EQ(block->oldest_open_step, start);
  older.end();
  EXPECT_GT(block->oldest_open_step, start);
  newer.end();
  EXPECT_EQ(block->oldest_open_step, 0);
}

TEST_F(LiveJoules, OfAnEngineAreGivenPerTokenAndAtAPrice) {
  EXPECT_FALSE(engine.energy());
  channel::store_energy(*answers, {7'200, 2'000, 50, 10});
  const auto energy = engine.energy(0.25).value();
  EXPECT_DOUBLE_EQ(energy.joules_per_output_token, 3.6);
  EXPECT_DOUBLE_EQ(energy.live_joules_per_output_token, 5);
  EXPECT_DOUBLE_EQ(energy.cost_per_million_output_tokens, 0.25);  // They take one kilowatt-hour.
  EXPECT_TRUE(std::isnan(engine.energy().value().cost_per_million_output_tokens));
  EXPECT_FALSE(engine.energy(-1));

  channel::store_energy(*answers, {7'200, 0, 50, 0});
  EXPECT_TRUE(std::isnan(engine.energy().value().joules_per_output_token));
  EXPECT_TRUE(std::isnan(engine.energy().value().live_joules_per_output_token));
}

TEST_F(LiveJoules, OfARequestAreEstimatedFromWhatItsWorkCosts) {
  const auto estimate = [&](wattline::TokenCosts costs) {
    channel::store_energy(*answers, {.costs = costs});
    const auto energy = first.energy().value();
    EXPECT_TRUE(energy.is_estimate);
    return energy.joules;
  };
  EXPECT_FALSE(first.energy());
  EXPECT_EQ(estimate({.step_j = 1}), 1 + 0.5);
  EXPECT_EQ(estimate({.prefill_token_j = 1}), 100);
  EXPECT_EQ(estimate({.decode_token_j = 1}), 2 + 2);
  EXPECT_EQ(estimate({.prefill_context_j = 1}), 100 * (10 + 50));
  EXPECT_EQ(estimate({.decode_context_j = 1}), 4 * 111);
}

TEST_F(LiveJoules, OfAFinishedRequestAreAwaitedAndOutlastTheRecording) {
  channel::store_energy(*answers, {1, 1, 1, 1, wattline::TokenCosts{.step_j = 1}});
  first.finish();
  second.finish();
  EXPECT_TRUE(second.energy(std::chrono::milliseconds(1)).value().is_estimate);
  const std::jthread collector([&] { channel::store_joules(*answers, 2, 12.5); });
  const auto metered = second.energy(std::chrono::minutes(4)).value();
  EXPECT_EQ(std::pair(metered.joules, metered.is_estimate), std::pair(12.5, false));

  wattline::probe::Process::open().writer().set_read(false);
  EXPECT_EQ(second.energy().value().joules, 12.5);
  EXPECT_FALSE(first.energy(std::chrono::nanoseconds::max()));
  EXPECT_TRUE(std::isnan(engine.energy().value().live_joules_per_output_token));
}

}  // namespace
