#include <gtest/gtest.h>

#include "support/served.h"

namespace wattline {
namespace {

class RequestTime : public testing::Test, protected Served {
 protected:
  using Parts = std::map<std::string_view, Nanos>;
  using Request = ScriptedEngine::Request;
  static constexpr Nanos ms = millisecond;

  // To the nearest millisecond, and without those that are 0.
  Parts parts_of(const std::string& id) {
    Parts parts;
    for (std::size_t at = 0; at < cause_keys.size(); ++at) {
      const Nanos time = (request(id).by_cause_ns[at] + ms / 2) / ms;
      if (time != 0) parts[cause_keys[at]] = time;
    }
    return parts;
  }
  Request begin(std::string id, std::uint32_t prompt = 10) {
    return engine.begin(std::move(id), now, prompt);
  }
  void step(Nanos length_ms, const std::vector<ScriptedEngine::Part>& parts) {
    engine.step(now, now + length_ms * ms, parts);
    now += length_ms * ms;
  }
  void decode(Request request, int steps, Nanos each_ms = 10) {
    for (; steps > 0; --steps) step(each_ms, {{request}});
  }
  void set_clock(const std::string& gpu, double mhz, std::optional<ThrottleReason> reason = {}) {
    if (!clocks.contains(gpu)) {
      const TrackId sensors = scene.add_sensors(gpu);
      clocks[gpu] = {scene.add_sensor(sensors, SensorUse::clock),
                     scene.add_sensor(sensors, SensorUse::throttle_reasons)};
    }
    scene.sample(clocks[gpu].first, now, mhz);
    scene.sample(clocks[gpu].second, now, reason ? 1 << static_cast<int>(*reason) : 0);
  }
  // 50 steps of 10 ms at 2 GHz, and then 10 of `slow_ms`.
  Parts parts_when_slowed(const std::string& gpu, double mhz, std::optional<ThrottleReason> reason,
                          Nanos slow_ms) {
    set_clock(gpu, 2'000);
    const Request slowed = begin("slowed");
    decode(slowed, 50);
    set_clock(gpu, mhz, reason);
    decode(slowed, 10, slow_ms);
    engine.finish(slowed, now);
    finish();
    return parts_of("slowed");
  }

  Nanos now = 0;
  std::map<std::string, std::pair<TrackId, TrackId>> clocks;
};

TEST_F(RequestTime, OfALoneRequestIsItsWaitItsStepsAndTheGapsBetweenThem) {
  const Request lone = begin("lone");
  engine.step(5 * ms, 35 * ms, {{lone, 10}});
  engine.step(37 * ms, 47 * ms, {{lone}});
  engine.step(49 * ms, 59 * ms, {{lone}});
  engine.finish(lone, 62 * ms);
  finish();
  EXPECT_EQ(parts_of("lone"),
            (Parts{{"queueing", 5}, {"prefill", 30}, {"decoding", 20}, {"host_gap", 7}}));
  const RequestSummary& it = request("lone");
  EXPECT_EQ(it.largest_cause(), Cause::prefill);
  EXPECT_EQ(it.queue_ns, 5 * ms);
  EXPECT_EQ(it.ttft_ns, 35 * ms);
  EXPECT_EQ(it.tpot_ns, 12 * ms);
  EXPECT_EQ(it.e2e_ns, 62 * ms);
  EXPECT_EQ(it.gpu_ns, 50 * ms);
  EXPECT_EQ(it.stalled_behind, std::nullopt);
}

TEST_F(RequestTime, OutsideABatchIsAStallIfThatPrefillsAndElseQueueing) {
  const Request held = begin("held");
  const Request small = begin("small", 500);
  const Request large = begin("large", 4'000);
  step(10, {{held, 10}});
  step(200, {{large, 2'000, 0}});
  step(200, {{large, 2'000}});
  step(50, {{small, 500}});
  decode(large, 3);
  decode(held, 1);
  for (const Request each : {held, small, large}) engine.finish(each, now);
  finish();
  EXPECT_EQ(parts_of("held"),
            (Parts{{"prefill", 10}, {"stall", 450}, {"queueing", 30}, {"decoding", 10}}));
  EXPECT_EQ(request("held").stalled_behind, "large");
}

TEST_F(RequestTime, InAMixedStepIsAStallOnlyForWhatThePrefillAdded) {
  const Request held = begin("held");
  decode(held, 30);
  const Request large = begin("large", 1'000);
  step(110, {{held}, {large, 1'000}});
  engine.finish(large, now);
  decode(held, 9);
  engine.finish(held, now);
  finish();
  EXPECT_EQ(parts_of("held"), (Parts{{"stall", 100}, {"decoding", 400}}));
  EXPECT_EQ(request("held").stalled_behind, "large");
  EXPECT_EQ(parts_of("large"), (Parts{{"prefill", 110}}));
  EXPECT_LE(std::abs(request("large").gpu_ns - 105 * ms), ms);
}

TEST_F(RequestTime, AfterAPreemptionIncludesTheWaitAndTheWorkRedone) {
  const Request evicted = begin("evicted", 100);
  const Request other = begin("other");
  step(20, {{evicted, 100}});
  decode(evicted, 2);
  engine.preempt(evicted, now);
  step(30, {{other, 10}});
  decode(other, 5);
  step(21, {{evicted, 103}});
  decode(evicted, 1);
  engine.finish(evicted, now);
  finish();
  EXPECT_EQ(parts_of("evicted"), (Parts{{"prefill", 20}, {"decoding", 30}, {"preemption", 101}}));
}

TEST_F(RequestTime, OfOneCancelledWhileSwappedOutEndsInPreemption) {
  const Request evicted = begin("evicted");
  step(20, {{evicted, 10}});
  engine.preempt(evicted, now, true);
  engine.finish(evicted, 500 * ms, Outcome::cancelled);
  finish();
  EXPECT_EQ(parts_of("evicted"), (Parts{{"prefill", 20}, {"preemption", 480}}));
}

TEST_F(RequestTime, UnderThrottlingIsWhatTheStepsTookOverTheirUsualTime) {
  EXPECT_EQ(parts_when_slowed("GPU-a", 500, ThrottleReason::thermal, 25),
            (Parts{{"decoding", 600}, {"throttling", 150}}));
}

TEST_F(RequestTime, IsThrottledFromBeforeThePollThatShowsIt) {
  set_clock("GPU-a", 2'000);
  const Request slowed = begin("slowed");
  decode(slowed, 50);
  decode(slowed, 4, 25);
  set_clock("GPU-a", 500, ThrottleReason::thermal);
  engine.finish(slowed, now);
  finish();
  EXPECT_EQ(parts_of("slowed"), (Parts{{"decoding", 540}, {"throttling", 60}}));
}

TEST_F(RequestTime, OfAGpuThatIsAlwaysThrottledGoesByItsClock) {
  set_clock("GPU-a", 2'000);
  now = ms;
  set_clock("GPU-a", 500, ThrottleReason::thermal);
  const Request slowed = begin("slowed");
  decode(slowed, 20, 40);
  engine.finish(slowed, now);
  finish();
  EXPECT_EQ(parts_of("slowed"), (Parts{{"decoding", 200}, {"throttling", 600}}));
}

TEST_F(RequestTime, UnderAPowerCapIsNoMoreThrottlingThanTheClockExplains) {
  EXPECT_EQ(parts_when_slowed("GPU-a", 1'500, ThrottleReason::power_cap, 40),
            (Parts{{"decoding", 800}, {"throttling", 100}}));
}

TEST_F(RequestTime, IsNotThrottledByAPowerCapThatLeavesTheClockHigh) {
  EXPECT_EQ(parts_when_slowed("GPU-a", 1'900, ThrottleReason::power_cap, 25),
            (Parts{{"decoding", 750}}));
}

TEST_F(RequestTime, IsNotThrottledByALowClockWithoutAReason) {
  EXPECT_EQ(parts_when_slowed("GPU-a", 500, {}, 25), (Parts{{"decoding", 750}}));
}

TEST_F(RequestTime, IsNotThrottledWithAnotherGpu) {
  EXPECT_EQ(parts_when_slowed("GPU-b", 500, ThrottleReason::thermal, 25),
            (Parts{{"decoding", 750}}));
}

TEST_F(RequestTime, CountsOverlappingStepsOnce) {
  const Request piped = begin("piped");
  engine.step(0, 20 * ms, {{piped, 10}});
  engine.step(5 * ms, 30 * ms, {{piped}});
  engine.step(21 * ms, 40 * ms, {{piped}});
  engine.finish(piped, 40 * ms);
  EXPECT_EQ(finish().engines.at(0).busy_ns, 40 * ms);
  EXPECT_EQ(parts_of("piped"), (Parts{{"prefill", 20}, {"decoding", 20}}));
  EXPECT_EQ(request("piped").gpu_ns, 40 * ms);
}

TEST_F(RequestTime, InDroppedStepsIsUnknown) {
  const Request gappy = begin("gappy");
  step(20, {{gappy, 10}});
  engine.drops = [] { return true; };
  decode(gappy, 7);
  engine.drops = nullptr;
  decode(gappy, 1);
  engine.finish(gappy, now);
  EXPECT_EQ(finish().engines.at(0).missing_steps, 7);
  EXPECT_EQ(parts_of("gappy"), (Parts{{"prefill", 20}, {"unknown", 70}, {"decoding", 10}}));
  EXPECT_EQ(request("gappy").tokens.output, 9);
  EXPECT_TRUE(row("acme").lacks_steps);
}

TEST_F(RequestTime, IsNotQueueingWhereItsFirstStepsWereDropped) {
  engine.drops = [] { return true; };
  const Request gappy = begin("gappy");
  now = 5 * ms;
  step(20, {{gappy, 10}});
  engine.drops = nullptr;
  decode(gappy, 1);
  engine.finish(gappy, now);
  finish();
  EXPECT_EQ(parts_of("gappy"), (Parts{{"queueing", 5}, {"unknown", 20}, {"decoding", 10}}));
}

TEST_F(RequestTime, OfOneInNoStepIsAllQueueing) {
  engine.finish(begin("empty", 0), 70 * ms, Outcome::failed);
  finish();
  EXPECT_EQ(parts_of("empty"), (Parts{{"queueing", 70}}));
  const RequestSummary& it = request("empty");
  EXPECT_FALSE(it.queue_ns || it.ttft_ns || it.tpot_ns);
}

TEST_F(RequestTime, OfOneNeverFinishedRunsToTheEndOfTheRecording) {
  const Request leaked = begin("leaked");
  step(20, {{leaked, 10}});
  decode(leaked, 2);
  finish(second);
  EXPECT_EQ(parts_of("leaked"), (Parts{{"prefill", 20}, {"decoding", 20}, {"unknown", 960}}));
  EXPECT_EQ(request("leaked").outcome, Outcome::unfinished);
  EXPECT_EQ(request("leaked").tpot_ns, 10 * ms);
}

TEST(RequestTimeWithALog, IsThrottledAsTheLogSays) {
  auto log = std::make_shared<MeterLog>();
  LoggedDevice& gpu = log->devices.emplace_back("GPU-a");
  const auto at = [](Nanos time) { return Scene::origin + time * second; };
  for (Nanos time = 0; time < 5; ++time) gpu[SensorUse::power].push_back({at(time), 300});
  gpu[SensorUse::throttle_reasons] = {{at(0), 0}, {at(1), 2}, {at(4), 2}};
  Served served({.meter = log});
  const auto slowed = served.engine.begin("slowed", 0, 0);
  for (Nanos now = 0; now < 2 * second;) {
    const Nanos start = std::exchange(now, now + (now < second ? 10 : 40) * millisecond);
    served.engine.step(start, now, {{slowed}});
  }
  served.engine.finish(slowed, 2 * second);
  served.finish(2 * second);
  const Nanos lost =
      served.request("slowed").by_cause_ns[static_cast<std::size_t>(Cause::throttling)];
  EXPECT_LE(std::abs(lost - 750 * millisecond), 2 * millisecond);
}

}  // namespace
}  // namespace wattline
