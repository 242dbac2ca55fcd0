// Steps of one engine that run at once.
#include <gtest/gtest.h>

#include "analysis/energy/live_billing.h"
#include "analysis/energy/period.h"
#include "support/served.h"

namespace wattline {
namespace {

constexpr Nanos ms = millisecond;

class Overlap : public testing::Test, protected Served {
 protected:
  using Parts = std::map<std::string_view, Nanos>;

  // Without those that are 0.
  Parts parts_of(const std::string& id) {
    Parts parts;
    for (std::size_t at = 0; at < cause_keys.size(); ++at) {
      if (const Nanos time = request(id).by_cause_ns[at]) parts[cause_keys[at]] = time;
    }
    return parts;
  }
  std::vector<std::string> notes() {
    std::vector<std::string> codes;
    for (const Note& note : analysis.summary().sources[0].status.notes) codes.push_back(note.code);
    return codes;
  }
  // A prefill from the start of the first of so many steps of 1 ms to the end of the last.
  const Summary& prefill_beside(Nanos steps) {
    const auto chat = engine.begin("chat", 0, 0, "chat");
    const auto big = engine.begin("big", 0, 4'000, "big");
    for (Nanos at = 0; at < steps; ++at) engine.step(at * ms, (at + 1) * ms, {{chat}});
    engine.step(0, steps * ms, {{big, 4'000}});
    for (const auto each : {chat, big}) engine.finish(each, steps * ms);
    return finish();
  }
};

TEST_F(Overlap, SharesGpuTimeAndIsNotQueueing) {
  EXPECT_EQ(prefill_beside(8'000).engines[0].busy_ns, 8 * second);
  EXPECT_EQ(parts_of("big"), (Parts{{"prefill", 8 * second}}));
  EXPECT_EQ(parts_of("chat"), (Parts{{"decoding", 8 * second}}));
  EXPECT_EQ(row("big").gpu_ns, 4 * second);
  EXPECT_EQ(row("chat").gpu_ns, 4 * second);
  EXPECT_FALSE(all_rows().lacks_steps);
  EXPECT_TRUE(notes().empty());
}

TEST_F(Overlap, WithMoreStepsThanAreHeldIsFlagged) {
  EXPECT_EQ(prefill_beside(20'000).engines[0].busy_ns, 20 * second);
  EXPECT_EQ(parts_of("big"), (Parts{{"prefill", 20 * second}}));
  EXPECT_EQ(all_rows().gpu_ns, 20 * second);
  EXPECT_TRUE(row("big").lacks_steps);
  EXPECT_EQ(notes(), std::vector<std::string>{"overlap_outlasted_time"});
}

TEST_F(Overlap, OfThreeThreadsIsSharedThroughoutALongRun) {
  constexpr Nanos each = 10'000;
  const std::array requests{engine.begin("0", 0, 0), engine.begin("1", ms, 0),
                            engine.begin("2", 2 * ms, 0)};
  for (Nanos at = 0; at < 3 * each; ++at) engine.step(at * ms, (at + 3) * ms, {{requests[at % 3]}});
  for (const auto request : requests) engine.finish(request, 0);
  EXPECT_EQ(finish().engines[0].busy_ns, (3 * each + 2) * ms);
  EXPECT_EQ(all_rows().gpu_ns, (3 * each + 2) * ms);
  for (const char* id : {"0", "1", "2"}) {
    EXPECT_EQ(parts_of(id), (Parts{{"decoding", 3 * each * ms}}));
    EXPECT_LT(std::abs(request(id).gpu_ns - each * ms), ms);
  }
}

TEST_F(Overlap, MakesAWaitBesideALongPrefillAStallAndNoHostGap) {
  const auto chat = engine.begin("chat", 0, 0);
  const auto big = engine.begin("big", 0, 4'000);
  engine.step(0, 10 * ms, {{chat}});
  engine.step(100 * ms, 110 * ms, {{chat}});
  engine.finish(chat, 110 * ms);
  engine.step(30 * ms, 200 * ms, {{big, 4'000}});
  engine.finish(big, 200 * ms);
  EXPECT_EQ(finish().engines[0].busy_ns, 180 * ms);
  EXPECT_EQ(parts_of("chat"),
            (Parts{{"decoding", 20 * ms}, {"host_gap", 20 * ms}, {"stall", 70 * ms}}));
  EXPECT_EQ(request("chat").stalled_behind, "big");
  EXPECT_EQ(request("chat").gpu_ns, 15 * ms);
  EXPECT_EQ(parts_of("big"), (Parts{{"queueing", 30 * ms}, {"prefill", 170 * ms}}));
  EXPECT_EQ(request("big").gpu_ns, 165 * ms);
}

TEST_F(Overlap, OfARequestsOwnStepsLeavesItNoWait) {
  const auto nested = engine.begin("nested", 0, 0);
  engine.step(20 * ms, 30 * ms, {{nested}});
  engine.step(60 * ms, 70 * ms, {{nested}});
  engine.step(5 * ms, 100 * ms, {{nested}});
  engine.finish(nested, 100 * ms);
  finish();
  EXPECT_EQ(parts_of("nested"), (Parts{{"queueing", 5 * ms}, {"decoding", 95 * ms}}));
  EXPECT_EQ(request("nested").gpu_ns, 95 * ms);
}

TEST_F(Overlap, WithDroppedStepsLeavesTheirTimeUnknown) {
  const auto chat = engine.begin("chat", 0, 0);
  const auto big = engine.begin("big", 0, 4'000);
  engine.step(0, 10 * ms, {{chat}});
  engine.drops = [] { return true; };
  engine.step(10 * ms, 90 * ms, {{chat}});
  engine.drops = nullptr;
  engine.step(0, 100 * ms, {{big, 4'000}});
  engine.step(100 * ms, 110 * ms, {{chat}});
  for (const auto each : {chat, big}) engine.finish(each, 100 * ms);
  finish();
  EXPECT_EQ(parts_of("chat"), (Parts{{"decoding", 20 * ms}, {"unknown", 90 * ms}}));
  EXPECT_EQ(parts_of("big"), (Parts{{"prefill", 100 * ms}}));
}

// Steps of 20 ms draw 100 W above idle, and a prefill 300 W. While both run, each has the GPU for
// half of the time. A request that is `brief` has the steps of the prefill's first second.
class OverlapJoules : public Overlap {
 protected:
  static constexpr Nanos pace = 20 * ms;
  enum Number : std::uint8_t { chat = 1, brief, big };

  void run(Nanos prefill_ns, bool tells_of_open_steps) {
    const energy::Period prefill{6 * second, 6 * second + prefill_ns};
    const energy::Period busy = prefill.widened(3 * second);
    const TrackId meter = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::energy);
    energy::LiveBilling live([&](auto, RequestNumber number, double j) { live_j[number] = j; });
    const auto id = live.add_engine({});
    DeviceSnapshot snapshot;
    snapshot.kind = TrackKind::gpu_sensors;
    Reading& reading = snapshot.readings.emplace_back();
    reading.use = SensorUse::energy;

    const std::array requests{engine.begin("chat", 0, 0, "chat"),
                              engine.begin("brief", 0, 0, "brief"),
                              engine.begin("big", 0, 4'000, "big")};
    std::array<std::uint64_t, 4> steps{};  // All, and then by request.
    const auto step = [&](Number number, Nanos start, Nanos end, bool is_last) {
      const std::uint32_t prompt = number == big ? 4'000 : 0;
      engine.step(start, end, {{requests[number - 1], prompt}});
      const StepPart part{number, no_track, 0, prompt, 0, prompt == 0, 1};
      live.add(id,
               EngineStep{id, ++steps[0], Scene::origin + start, Scene::origin + end, {&part, 1}});
      ++steps[number];
      if (!is_last) return;
      engine.finish(requests[number - 1], end);
      live.add(id, RequestEnd{.number = number, .steps = steps[number]});
    };
    for (Nanos now = 0; now <= busy.to + 3 * second; now += pace) {
      if (now > prefill.from && now <= prefill.to) {
        const Number whose = now <= prefill.from + second ? brief : chat;
        if (now % (2 * pace) == 0) step(whose, now - 2 * pace, now, now == prefill.from + second);
      } else if (now > busy.from && now <= busy.to) {
        step(chat, now - pace, now, now == busy.to);
      }
      if (now == prefill.to) step(big, prefill.from, now, true);
      if (now % (100 * ms) != 0) continue;
      reading.timestamp = Scene::origin + now;
      reading.value = 50 * energy::seconds(now) +
                      100 * energy::seconds(busy.within({0, now}).length()) +
                      100 * energy::seconds(prefill.within({0, now}).length());
      scene.sample(meter, now, reading.value);
      live.add(snapshot);
      const bool is_open = tells_of_open_steps && now >= prefill.from && now < prefill.to;
      live.await_step(id, is_open ? Scene::origin + prefill.from : 0);
      live.settle(reading.timestamp);
    }
    live_total_j = live.figures(id).value().joules;
    finish(busy.to + 3 * second);
  }
  void expect_right_joules(double prefill_seconds) {
    const std::map<Number, std::pair<std::string, double>> truth{
        {chat, {"chat", 600 + 50 * (prefill_seconds - 1)}},
        {brief, {"brief", 50}},
        {big, {"big", 150 * prefill_seconds}}};
    for (const auto& [number, its] : truth) {
      const auto& [id, true_j] = its;
      const RequestEnergy reported = request(id).energy.value();
      EXPECT_NEAR(reported.joules / true_j, 1, 0.1) << id;
      EXPECT_FALSE(reported.is_partial) << id;
      EXPECT_NEAR(live_j.at(number) / true_j, 1, 0.1) << id;
    }
    const double all_j = 100 * (2 * prefill_seconds + 6);
    EXPECT_NEAR(analysis.summary().serving_energy.value().requests_j / all_j, 1, 0.03);
    EXPECT_NEAR(live_total_j / all_j, 1, 0.05);
  }

  std::map<RequestNumber, double> live_j;
  double live_total_j = 0;
};

TEST_F(OverlapJoules, AreSharedInTheReportAndLive) {
  run(2 * second, true);
  expect_right_joules(2);
}

TEST_F(OverlapJoules, AreSharedOverSeveralLiveStretches) {
  run(20 * second, true);
  expect_right_joules(20);
}

TEST_F(OverlapJoules, AreNotGivenLiveWhereAStepWasNotKnownToBeOpen) {
  run(4 * second, false);
  EXPECT_FALSE(live_j.contains(big) || live_j.contains(chat));
  EXPECT_NEAR(live_total_j / 1'400, 1, 0.1);
}

TEST_F(OverlapJoules, AreFlaggedWhereAStepOutlastsThePatienceOfTheReport) {
  run(300 * second, true);
  EXPECT_TRUE(request("big").energy.value().is_partial);
  EXPECT_EQ(std::ranges::count(notes(), "overlap_outlasted_joules"), 1);
  EXPECT_FALSE(live_j.contains(big) || live_j.contains(chat));
}

}  // namespace
}  // namespace wattline
