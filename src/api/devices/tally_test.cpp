#include "api/devices/tally.h"

#include <gtest/gtest.h>

#include "sensors/sensor.h"

namespace wattline::api::devices {
namespace {

using sensors::Answer;

const Answer lacking{.unavailable = Unavailable::unsupported};

// A device that is polled every 100 ms, and at the edges of a window.
struct Polled {
  std::function<Answer(Nanos)> joules = [](Nanos) { return lacking; };
  std::function<Answer(Nanos)> watts = [](Nanos) { return lacking; };
  Tally tally{100 * millisecond};
  Nanos next = 7 * millisecond;

  Mark at(Nanos time) {
    for (; next < time; next += 100 * millisecond) poll(next);
    poll(time);
    return tally.mark();
  }
  wattline_device_energy window(Nanos start, Nanos duration) {
    const Mark begin = at(start);
    return energy_between(begin, at(start + duration), duration);
  }
  void poll(Nanos time) {
    const auto timed = [&](const Answer& it) { return Answer{it.value, it.unavailable, time}; };
    using sensors::reading_of;
    tally.add(
        {.readings = {
             reading_of({SensorType::energy, "", SensorUse::energy}, timed(joules(time))),
             reading_of({SensorType::power_draw, "", SensorUse::power}, timed(watts(time)))}});
  }
};

auto steady(double watts) {
  return [=](Nanos) { return Answer{watts}; };
}

auto counting(double watts, Nanos period = 100 * millisecond) {
  return [=](Nanos time) { return Answer{1.0L * watts * (time - time % period) / second}; };
}

TEST(Tally, GivesTheCountersRiseOverALongWindow) {
  const auto energy = Polled{counting(300), steady(290)}.window(second, 5 * second);
  EXPECT_EQ(energy.method, WATTLINE_ENERGY_COUNTER);
  EXPECT_DOUBLE_EQ(energy.energy_j, 1'500);
  EXPECT_EQ(energy.update_period_ns, 100 * millisecond);
  EXPECT_FALSE(energy.shorter_than_meter || energy.missed_readings || energy.meters_disagree);
}

TEST(Tally, EstimatesAShortWindowWhetherOrNotAnUpdateFallsInIt) {
  for (const bool has_power : {true, false}) {
    for (const Nanos start : {2'050 * millisecond, 2'095 * millisecond}) {
      Polled gpu{counting(300)};
      if (has_power) gpu.watts = steady(300);
      const auto energy = gpu.window(start, 10 * millisecond);
      EXPECT_EQ(energy.method, WATTLINE_ENERGY_ESTIMATED);
      EXPECT_TRUE(energy.shorter_than_meter);
      EXPECT_NEAR(energy.energy_j, 3, has_power ? 1e-9 : 0.1);
    }
  }
}

TEST(Tally, ResolvesAWindowFromThreeUpdates) {
  Polled gpu{counting(300), steady(300)};
  EXPECT_TRUE(gpu.window(second, 299 * millisecond).shorter_than_meter);
  EXPECT_FALSE(gpu.window(2 * second, 300 * millisecond).shorter_than_meter);
}

TEST(Tally, LearnsThatAMeterIsSlowButNotFromOneStall) {
  const auto slow = Polled{counting(300, second), steady(300)}.window(5 * second, 2 * second);
  EXPECT_LE(std::abs(slow.update_period_ns - second), 10 * millisecond);
  EXPECT_TRUE(slow.shorter_than_meter);

  Polled stalled{[](Nanos time) { return counting(300)(time < 5 * second ? 0 : time); }};
  EXPECT_EQ(stalled.at(5 * second).period, 100 * millisecond);
}

TEST(Tally, IntegratesThePowerOfADeviceWithoutACounter) {
  Polled gpu{.watts = [](Nanos time) { return Answer{100 + 50.0L * time / second}; }};
  const auto energy = gpu.window(2 * second, 2 * second);  // From 200 W to 300 W.
  EXPECT_EQ(energy.method, WATTLINE_ENERGY_INTEGRATED);
  EXPECT_NEAR(energy.energy_j, 500, 1e-6);
}

TEST(Tally, NeverTakesACounterThatStandsStillForZero) {
  const auto stuck = [](Nanos time) { return counting(300)(std::min(time, second)); };
  for (const Nanos duration : {millisecond, second}) {
    const auto alone = Polled{stuck}.window(3 * second, duration);
    EXPECT_EQ(alone.method, WATTLINE_ENERGY_NONE);
    EXPECT_EQ(alone.reason, WATTLINE_REASON_NOT_UPDATED);
  }
  const auto helped = Polled{stuck, steady(80)}.window(3 * second, second);
  EXPECT_NEAR(helped.energy_j, 80, 1e-9);
  EXPECT_TRUE(helped.meters_disagree);
}

// On a real card, five idle seconds gave 187 J by counter and 327 J by power.
TEST(Tally, SaysWhenTheCounterAndThePowerDisagree) {
  const auto energy = Polled{counting(37.4), steady(65.4)}.window(second, 5 * second);
  EXPECT_NEAR(energy.energy_j, 187, 1e-9);
  EXPECT_TRUE(energy.meters_disagree);
}

TEST(Tally, MarksOnlyTheWindowsInWhichReadingsFailedOrPaused) {
  Polled gpu{[](Nanos time) {
    return time / second == 2 ? Answer{.unavailable = Unavailable::read_failed}
                              : counting(300)(time);
  }};
  const auto across = gpu.window(second, 3 * second);
  EXPECT_DOUBLE_EQ(across.energy_j, 900);
  EXPECT_TRUE(across.missed_readings);
  EXPECT_FALSE(gpu.window(4 * second, second).missed_readings);

  const Mark before = gpu.at(6 * second);
  gpu.next = 10 * second;  // The process was suspended.
  EXPECT_TRUE(energy_between(before, gpu.at(10 * second), 4 * second).missed_readings);
}

TEST(Tally, GivesTheCauseOfAFailureAtEitherEdge) {
  for (const Nanos lost_at : {second, 2 * second}) {
    Polled gpu{.watts = [=](Nanos time) {
      return time == lost_at ? Answer{.unavailable = Unavailable::device_lost} : Answer{100};
    }};
    const auto energy = gpu.window(second, second);
    EXPECT_EQ(energy.method, WATTLINE_ENERGY_NONE);
    EXPECT_EQ(energy.reason, WATTLINE_REASON_DEVICE_LOST);
  }
}

}  // namespace
}  // namespace wattline::api::devices
