#include <gtest/gtest.h>

#include <set>

#include "support/simulated_server.h"

namespace wattline {
namespace {

TEST(LiveBilling, GivesEachRequestItsJoulesOnceWithinATenthAndASecond) {
  const SimulatedServer server(1, {.length = 30 * second});
  const SimulatedServer::Live live = server.bill_live();
  EXPECT_LT(server.error_of(live.joules), 0.1);
  ASSERT_EQ(live.waits.size(), server.engines[0].requests.size());
  EXPECT_LT(std::ranges::max(live.waits), second);

  std::uint64_t tokens = 0;
  for (const SimulatedRequest& request : server.engines[0].requests) tokens += request.wanted;
  const energy::LiveBilling::Figures figures = live.figures[0].value();
  EXPECT_EQ(figures.output_tokens, tokens);
  EXPECT_NEAR(figures.joules, SimulatedServer::total_of(live.joules), 1e-3);
  EXPECT_EQ(figures.last_second_tokens, 0);
  EXPECT_GT(figures.costs.value().prefill_token_j, 0);
}

TEST(LiveBilling, SharesMetersAmongEnginesThatNameNoDevice) {
  SimulatedServer server(1, {.engines = {{.per_second = 4}, {.per_second = 8, .model_size = 0.4}},
                             .gpus = 2,
                             .length = 15 * second});
  server.names_gpus = false;
  EXPECT_LT(server.error_of(server.bill_live().joules), 0.1);
}

TEST(LiveBilling, GivesNothingToARequestThatLacksAStep) {
  SimulatedServer server(1, {.length = 5 * second});
  std::set<RequestNumber> lacking;
  server.is_dropped = [&](const SimulatedStep& step) {
    if (step.number != 200) return false;
    for (const StepPart& part : step.parts) lacking.insert(part.request);
    return true;
  };
  const RequestJoules joules = server.bill_live().joules;
  ASSERT_FALSE(lacking.empty());
  for (const SimulatedRequest& request : server.engines[0].requests) {
    EXPECT_EQ(!joules[0][request.number - 1], lacking.contains(request.number));
  }
}

TEST(LiveBilling, GivesNothingWithoutEveryMeterOfAnEngine) {
  SimulatedServer server(1, {.gpus = 2, .length = 5 * second});
  std::erase_if(server.readings, [](const auto& reading) {
    return reading.gpu == 1 && reading.use == SensorUse::energy;
  });
  const SimulatedServer::Live live = server.bill_live();
  EXPECT_TRUE(live.waits.empty());
  EXPECT_FALSE(live.figures[0]);
}

}  // namespace
}  // namespace wattline
