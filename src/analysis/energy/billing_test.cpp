#include <gtest/gtest.h>

#include "support/served.h"
#include "support/simulated_server.h"

namespace wattline {
namespace {

constexpr TokenCosts flat_costs{.step_j = 1.2, .prefill_token_j = 0.015, .decode_token_j = 0.06};

ServerDesign at_flat_costs(Traffic traffic = {}) {
  traffic.costs = flat_costs;
  return {.engines = {traffic}, .length = 30 * second};
}

ServerDesign brief(ServerDesign design = {}) {
  design.length = 15 * second;
  return design;
}

// Of the requests that `is_chosen`: what the report charges them, and what they truly cost.
template <typename Test>
std::pair<double, double> charged_and_true(const SimulatedServer& server, Test is_chosen) {
  const RequestJoules joules = server.joules_in(server.report());
  std::pair<double, double> sums;
  for (const SimulatedRequest& request : server.engines[0].requests) {
    if (!is_chosen(request)) continue;
    sums.first += joules[0][request.number - 1].value();
    sums.second += request.true_j;
  }
  return sums;
}

double billed_joules(const Summary& summary) {
  double joules = 0;
  for (const auto& [key, row] : summary.bill) joules += row.energy.value().joules;
  return joules;
}

void expect_to_add_up(const SimulatedServer& server, const Summary& summary) {
  const ServingEnergy energy = summary.serving_energy.value();
  EXPECT_NEAR(energy.requests_j + energy.idle_j + energy.unattributed_j, energy.total_j, 1e-6);
  EXPECT_NEAR(billed_joules(summary), energy.requests_j, 1e-6);
  EXPECT_NEAR(SimulatedServer::total_of(server.joules_in(summary)), energy.requests_j, 1e-3);
}

TEST(RequestEnergy, ErrsByUnderATenthWhereTokensAndTimeErrByFarMore) {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const SimulatedServer server(seed, {.length = 30 * second});
    EXPECT_LT(server.error_of(server.joules_in(server.report())), 0.1) << seed;
    EXPECT_GT(server.error_of(server.split_by(SimulatedServer::tokens)), 0.2) << seed;
    EXPECT_GT(server.error_of(server.split_by(SimulatedServer::time)), 0.2) << seed;
  }
}

TEST(RequestEnergy, HoldsOverSeveralStretches) {
  const SimulatedServer server(
      1, {.engines = {{.per_second = 1, .model_size = 9}}, .length = 400 * second});
  const Summary summary = server.report();
  EXPECT_LT(server.error_of(server.joules_in(summary)), 0.1);
  expect_to_add_up(server, summary);
}

TEST(RequestEnergy, LearnsWhatAStepAndEachTokenCostAndNoCostOfContextThatIsNotThere) {
  const TokenCosts costs = SimulatedServer(1, at_flat_costs()).report().engines[0].costs.value();
  EXPECT_NEAR(costs.step_j / flat_costs.step_j, 1, 0.1);
  EXPECT_NEAR(costs.prefill_token_j / flat_costs.prefill_token_j, 1, 0.1);
  EXPECT_NEAR(costs.decode_token_j / flat_costs.decode_token_j, 1, 0.1);
  EXPECT_EQ(costs.prefill_context_j, 0);
  EXPECT_EQ(costs.decode_context_j, 0);
}

TEST(RequestEnergy, LearnsTheCostOfContextWhereThereIsOne) {
  ServerDesign design = at_flat_costs();
  design.engines[0].costs->prefill_context_j = 5e-6;
  design.engines[0].costs->decode_context_j = 5e-5;
  const TokenCosts costs = SimulatedServer(1, design).report().engines[0].costs.value();
  EXPECT_NEAR(costs.prefill_context_j / 5e-6, 1, 0.2);
  EXPECT_NEAR(costs.decode_context_j / 5e-5, 1, 0.2);
}

TEST(RequestEnergy, StatesNoCostsWhereStepsAreAllAlike) {
  const SimulatedServer server(1, brief(at_flat_costs({.per_second = 0,
                                                       .shortest_prompt = 100,
                                                       .longest_prompt = 100,
                                                       .shortest_output = 1,
                                                       .longest_output = 1,
                                                       .largest_batch = 2})));
  const Summary summary = server.report();
  EXPECT_FALSE(summary.engines[0].costs);
  EXPECT_LT(server.error_of(server.joules_in(summary)), 0.05);
}

// The load of bench/serving_workload.py: a step runs a pass for prompts, for decoding, or for each.
TEST(RequestEnergy, PrefillAndDecodeCostInAMixWhatTheyDoAlone) {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    SimulatedGpu gpu(seed, 0);
    gpu.watts = {550, 160};
    Served served;
    const auto reader = served.engine.begin("reader", 0, 0, "prefill");
    std::vector<ScriptedEngine::Part> writers;
    while (writers.size() < 64) writers.push_back({served.engine.begin("writer", 0, 0, "decode")});
    gpu.rest(4 * second);
    while (gpu.now < 34 * second) {
      const auto weight = [&] { return std::pow(gpu.between(0, 1), 4); };
      const double prefill = weight();
      const double both = prefill + weight();
      const double all = both + weight();
      for (auto left = std::lround(gpu.between(10, 100)); left > 0; --left) {
        const Nanos start = gpu.now;
        const double pick = gpu.between(0, all);
        std::vector<ScriptedEngine::Part> parts;
        if (pick >= prefill) {
          parts = writers;
          gpu.run(1, gpu.time_between(5 * millisecond, 7 * millisecond));
        }
        if (pick < both) {
          parts.push_back({reader, 2'048});
          gpu.run(0, gpu.time_between(10 * millisecond, 12 * millisecond));
        }
        served.engine.step(start, gpu.now, parts);
        gpu.rest(20 * microsecond);
      }
    }
    gpu.rest(4 * second);
    Scene& scene = served.scene;
    const TrackId meter = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::energy);
    for (const auto& [time, joules] : gpu.poll({})) scene.sink.add(Sample{meter, time, joules});
    served.finish(gpu.now);
    const std::vector<double> alone_j = gpu.true_joules();
    EXPECT_NEAR(served.row("prefill").energy.value().joules / alone_j[0], 1, 0.1) << seed;
    EXPECT_NEAR(served.row("decode").energy.value().joules / alone_j[1], 1, 0.1) << seed;
  }
}

TEST(RequestEnergy, CachedTokensAreFree) {
  const SimulatedServer server(1, at_flat_costs({.with_cached_prefix = 0.5}));
  double if_computed_j = 0;
  const auto [charged_j, true_j] = charged_and_true(server, [&](const SimulatedRequest& request) {
    if_computed_j += static_cast<double>(request.tokens.cached) * flat_costs.prefill_token_j;
    return request.tokens.cached > 0;
  });
  ASSERT_GT(if_computed_j, 0.25 * true_j);
  EXPECT_NEAR(charged_j / true_j, 1, 0.05);
}

TEST(RequestEnergy, RejectedDraftsAreCharged) {
  const SimulatedServer server(1, at_flat_costs({.drafts = 4}));
  double drafts_j = 0;
  const auto [charged_j, true_j] = charged_and_true(server, [&](const SimulatedRequest& request) {
    if (request.acceptance > 0.3) return false;
    drafts_j += static_cast<double>(request.tokens.rejected) * flat_costs.decode_token_j;
    return true;
  });
  ASSERT_GT(drafts_j, 0.25 * true_j);
  EXPECT_NEAR(charged_j / true_j, 1, 0.05);
}

TEST(RequestEnergy, WorkRedoneAfterAPreemptionIsCharged) {
  const SimulatedServer server(1, at_flat_costs({.longest_prompt = 1'000, .cache_tokens = 2'000}));
  double redone_j = 0;
  const auto [charged_j, true_j] = charged_and_true(server, [&](const SimulatedRequest& request) {
    redone_j += static_cast<double>(request.tokens.redone) * flat_costs.prefill_token_j;
    return request.tokens.redone > 0;
  });
  ASSERT_GT(redone_j, 0.1 * true_j);
  EXPECT_NEAR(charged_j / true_j, 1, 0.03);
}

TEST(RequestEnergy, IdleIsApartAndAllAddsUpToTheMeter) {
  const SimulatedServer server(1, brief());
  const Summary summary = server.report({.group_by = {"tenant"}});
  ASSERT_EQ(summary.bill.size(), 2);
  expect_to_add_up(server, summary);

  const ServingEnergy energy = summary.serving_energy.value();
  const double idle_j = server.gpus[0].floor_watts * static_cast<double>(server.end) / second;
  EXPECT_NEAR(energy.total_j / server.counted_joules(), 1, 0.01);
  EXPECT_NEAR(energy.idle_j / idle_j, 1, 0.03);
  EXPECT_NEAR(energy.requests_j / server.true_joules(), 1, 0.03);
}

TEST(RequestEnergy, StartingUpAtTheLevelOfTheStepsIsNotIdling) {
  for (const double starting_watts : {60.0, 200.0, 230.0}) {
    Served served;
    Scene& scene = served.scene;
    const TrackId meter = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::power);
    const auto request = served.engine.begin("r", 30 * second, 0);
    for (Nanos time = 0; time <= 32 * second; time += 20 * millisecond) {
      const bool is_serving = time > 30 * second;
      if (is_serving) served.engine.step(time - 20 * millisecond, time, {{request}});
      if (time % (100 * millisecond) == 0) {
        scene.sample(meter, time, is_serving ? 200 : starting_watts);
      }
    }
    served.finish(32 * second);
    const double floor_watts = starting_watts == 60 ? 60 : 200 / 4;
    EXPECT_NEAR(served.row("acme").energy.value().joules, 2 * (200 - floor_watts), 20);
  }
}

TEST(RequestEnergy, IdleIsSpreadOnlyIfAskedFor) {
  const SimulatedServer server(1, brief());
  const ServingEnergy apart = server.report().serving_energy.value();
  const Summary spread = server.report({.spreads_idle = true});
  expect_to_add_up(server, spread);
  EXPECT_EQ(spread.serving_energy.value().idle_j, 0);
  EXPECT_NEAR(billed_joules(spread), apart.requests_j + apart.idle_j, 1e-6);
}

TEST(RequestEnergy, EnginesThatShareGpusShareTheirMeters) {
  const SimulatedServer server(
      1, brief({.engines = {{.per_second = 4}, {.per_second = 8, .model_size = 0.4}}, .gpus = 2}));
  const Summary summary = server.report();
  EXPECT_LT(server.error_of(server.joules_in(summary)), 0.1);
  expect_to_add_up(server, summary);
}

TEST(RequestEnergy, AnEngineThatNamesNoDeviceTakesTheMetersThatCount) {
  SimulatedServer server(1, brief({.meter = {.is_counter = false}}));
  server.names_gpus = false;
  EXPECT_LT(server.error_of(server.joules_in(server.report())), 0.1);
}

TEST(RequestEnergy, DroppedStepsAreChargedToNobody) {
  SimulatedServer server(1, brief());
  double dropped_j = 0;
  server.is_dropped = [&](const SimulatedStep& step) {
    if (step.start < 8 * second || step.start > 12 * second) return false;
    dropped_j += step.joules;
    return true;
  };
  const Summary summary = server.report();
  ASSERT_GT(dropped_j, 0.15 * server.true_joules());
  expect_to_add_up(server, summary);
  EXPECT_NEAR(billed_joules(summary) / (server.true_joules() - dropped_j), 1, 0.05);
}

TEST(RequestEnergy, AMeterThatStopsLeavesLaterRequestsPartialOrUnknown) {
  SimulatedServer server(1, brief());
  std::erase_if(server.readings, [](const auto& reading) { return reading.time > 10 * second; });
  const Summary summary = server.report();
  std::array<int, 3> whole_partial_unknown{};
  for (const RequestSummary& request : summary.requests) {
    const Nanos arrival = request.arrival - Scene::origin;
    const int kind = !request.energy ? 2 : request.energy->is_partial ? 1 : 0;
    ++whole_partial_unknown.at(kind);
    EXPECT_TRUE(kind == 0 || arrival + request.e2e_ns > 9'500 * millisecond) << request.id;
    EXPECT_TRUE(kind == 2 || arrival < 10 * second) << request.id;
  }
  EXPECT_GT(std::ranges::min(whole_partial_unknown), 0);
  EXPECT_TRUE(summary.bill.begin()->second.energy.value().is_partial);
}

TEST(RequestEnergy, WithoutAMeterJoulesAreUnknownAndTheRestIsKnown) {
  SimulatedServer server(1, brief());
  server.readings.clear();
  const Summary summary = server.report();
  EXPECT_FALSE(summary.serving_energy);
  EXPECT_FALSE(summary.engines[0].costs);
  EXPECT_FALSE(summary.bill.begin()->second.energy);
  ASSERT_EQ(summary.requests.size(), server.engines[0].requests.size());
  for (const RequestSummary& request : summary.requests) {
    EXPECT_FALSE(request.energy);
    EXPECT_GT(request.gpu_ns, 0);
  }
}

}  // namespace
}  // namespace wattline
