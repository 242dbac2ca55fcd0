// Steps that no usual server makes.
#include <gtest/gtest.h>

#include <cmath>

#include "analysis/energy/live_billing.h"
#include "analysis/energy/step_log.h"
#include "support/dice.h"
#include "support/served.h"

namespace wattline {
namespace {

// As likely in any power of two, up to that many.
std::int64_t of_any_size(Dice& dice, int bits) {
  return dice.between(0, (std::int64_t{1} << dice.between(0, bits)) - 1);
}

TEST(OddSteps, OfAnySizeAndTimeGiveJoulesThatAddUp) {
  Dice dice;
  int metered = 0;
  int answers = 0;
  for (int round = 0; round < 100; ++round) {
    Served served;
    Scene& scene = served.scene;
    const SensorUse use = dice.one_in(2) ? SensorUse::energy : SensorUse::power;
    const TrackId sensor = scene.add_sensor(scene.add_sensors("GPU-a"), use);
    energy::LiveBilling live([&](auto, auto, double joules) {
      EXPECT_TRUE(std::isfinite(joules) && joules >= 0) << round;
      ++answers;
    });
    const auto engine = live.add_engine({});
    DeviceSnapshot snapshot;
    snapshot.kind = TrackKind::gpu_sensors;
    Reading& reading = snapshot.readings.emplace_back();
    reading.use = use;
    reading.value = 0;

    const auto token_bits = static_cast<int>(dice.between(0, 30));
    const auto tokens = [&] { return static_cast<std::uint32_t>(of_any_size(dice, token_bits)); };
    Nanos now = second;
    std::uint64_t steps = 0;
    for (auto left = dice.between(1, 100); left > 0; --left) {
      now += of_any_size(dice, 33);
      if (dice.one_in(2)) {
        const auto drawn = static_cast<double>(of_any_size(dice, 20));
        reading.value = use == SensorUse::energy ? reading.value + drawn : drawn;
        reading.timestamp = Scene::origin + now;
        scene.sample(sensor, now, reading.value);
        live.add(snapshot);
        live.settle(reading.timestamp);
        continue;
      }
      const Nanos start = std::max<Nanos>(now - of_any_size(dice, 33), 0);
      const auto request = served.engine.begin("r", start, tokens(), dice.one_in(2) ? "a" : "b");
      const StepPart part{request.number, request.account, tokens(), tokens(), 0, tokens()};
      const std::size_t parts = dice.one_in(5) ? 0 : 1;
      steps += dice.one_in(10) ? 2 : 1;
      const EngineStep step{scene.catalog.tracks[request.account].parent, steps,
                            Scene::origin + start, Scene::origin + now, std::span(&part, parts)};
      scene.sink.add(step);
      served.engine.finish(request, now);
      live.add(engine, step);
      live.add(engine, RequestEnd{.number = request.number, .steps = parts});
    }
    live.flush(Scene::origin + now);
    const std::optional<ServingEnergy> energy = served.finish(now).serving_energy;
    if (!energy) continue;
    ++metered;
    const double error_j = 1e-9 * energy->total_j;
    EXPECT_GE(std::min({energy->requests_j, energy->idle_j, energy->unattributed_j}), 0) << round;
    EXPECT_NEAR(energy->requests_j + energy->idle_j + energy->unattributed_j, energy->total_j,
                error_j);
    EXPECT_NEAR(served.all_rows().energy.value_or(RequestEnergy{}).joules, energy->requests_j,
                error_j);
  }
  EXPECT_GT(metered, 50);
  EXPECT_GT(answers, 500);
}

// A tenant with a quarter of each batch, for twice the steps that are held, at 200 W above idle.
void expect_the_bill_to_outlast_a_full_log(Nanos step_ns, bool are_requests_whole) {
  Served served;
  Scene& scene = served.scene;
  const TrackId sensors = scene.add_sensors("GPU-a");
  const TrackId meter = scene.add_sensor(sensors, SensorUse::energy);
  std::vector<StepPart> parts;
  for (int at = 0; at < 1'024; ++at) {
    const auto request = served.engine.begin(std::to_string(at), 0, 0, at % 4 ? "most" : "quarter");
    parts.push_back({.request = request.number, .account = request.account, .decode_tokens = 1});
  }
  const TrackId engine = scene.catalog.tracks[parts[0].account].parent;
  const auto steps = static_cast<Nanos>(2 * energy::StepLog::capacity / parts.size());
  const energy::Period busy{3 * second, 3 * second + steps * step_ns};
  Nanos polled = 0;
  const auto poll_until = [&](Nanos time) {
    for (; polled <= time; polled += 100 * millisecond) {
      scene.sample(
          meter, polled,
          50 * energy::seconds(polled) + 200 * energy::seconds(busy.within({0, polled}).length()));
    }
  };
  for (Nanos step = 1; step <= steps; ++step) {
    const Nanos end = busy.from + step * step_ns;
    poll_until(end);
    scene.sink.add(EngineStep{engine, static_cast<std::uint64_t>(step),
                              Scene::origin + end - step_ns, Scene::origin + end, parts});
  }
  poll_until(busy.to + 3 * second);
  served.finish(busy.to + 3 * second);

  const double true_j = 200 * energy::seconds(busy.length());
  const RequestEnergy quarter = served.row("quarter").energy.value();
  EXPECT_NEAR(quarter.joules / true_j, 0.25, 0.01);
  EXPECT_FALSE(quarter.is_partial);
  EXPECT_EQ(served.request("0").energy.value().is_partial, !are_requests_whole);
}

TEST(OddSteps, ThatFillTheLogAreChargedEarly) {
  expect_the_bill_to_outlast_a_full_log(40 * millisecond, true);
}

TEST(OddSteps, ThatFillItBeforeTheirReadingsAreChargedToTenantsAlone) {
  expect_the_bill_to_outlast_a_full_log(2 * millisecond, false);
}

}  // namespace
}  // namespace wattline
