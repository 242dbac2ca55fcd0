#include <gtest/gtest.h>

#include <functional>

#include "analysis/analysis.h"
#include "support/heap.h"
#include "support/scene.h"

namespace wattline {
namespace {

class Sensors : public testing::Test {
 protected:
  using Power = std::function<double(Nanos)>;

  static Power busy_from_3_to_6(double idle_watts, double busy_watts) {
    return [=](Nanos time) {
      return time >= 3 * second && time < 6 * second ? busy_watts : idle_watts;
    };
  }

  // A counter that is exact at each of its polls, every 50 ms for 10 s.
  TrackId add_meter(const std::string& id, const Power& watts,
                    TrackKind kind = TrackKind::gpu_sensors) {
    const TrackId device = scene.add_sensors(id, kind);
    const TrackId counter = scene.add_sensor(device, SensorUse::energy);
    double joules = 0;
    for (Nanos time = 0; time <= 10 * second; time += 50 * millisecond) {
      scene.sample(counter, time, joules);
      joules += watts(time) / 20;
    }
    return device;
  }
  void set(TrackId device, SensorUse use, double value) {
    scene.sample(scene.add_sensor(device, use), 0, value);
  }
  void range(const char* name, Nanos start, Nanos end, TrackId on = no_track) {
    scene.open(name, start, on);
    scene.close(end, on);
  }

  const Summary& finish(Level level = Level::kernel) {
    analysis.end_source({.end = Scene::origin + 10 * second, .level = level});
    return analysis.summary();
  }
  [[nodiscard]] EnergyTotals totals() const {
    return total_energy(analysis.summary().sensed).value();
  }
  [[nodiscard]] std::vector<std::string> codes() const {
    std::vector<std::string> all;
    for (const Note& note : analysis.summary().sources.back().status.notes)
      all.push_back(note.code);
    return all;
  }

  analysis::Analysis analysis;
  Scene scene{analysis};
};

TEST_F(Sensors, CountOnlyTheGpuWhoseUuidRanTheWork) {
  add_meter("GPU-other", [](Nanos) { return 500; });
  add_meter("GPU-a", busy_from_3_to_6(50, 250));
  add_meter("package-0", [](Nanos) { return 90; }, TrackKind::cpu_sensors);
  scene.kernel("gemm", 3 * second, 6 * second);
  EXPECT_NEAR(finish().kernels.at({"gemm"}).energy->joules, 600, 1);
  EXPECT_NEAR(totals().total_j, 1'100, 1e-6);
  EXPECT_EQ(codes(), std::vector<std::string>{});
}

TEST_F(Sensors, FindTheGpuOfWorkThatTheProgramHandsIn) {
  add_meter("GPU-other", [](Nanos) { return 500; });
  add_meter("GPU-b", busy_from_3_to_6(50, 250));
  TrackId track = scene.process;
  for (Track own : std::initializer_list<Track>{
           {.name = "Engine", .dimensions = {{"stage", "decode"}}},
           {.kind = TrackKind::device,
            .name = "Mine",
            .identity = "GPU-b",
            .dimensions = {{"slot", 2}}},
           {.kind = TrackKind::stream, .name = "Queues"},
           {.kind = TrackKind::stream, .name = "Compute", .dimensions = {{"queue", 1}}}}) {
    own.parent = track;
    track = scene.catalog.tracks.add(own, scene.losses);
  }
  scene.kernel("gemm", 3 * second, 6 * second, 0, track);
  const Summary& summary = finish();
  EXPECT_NEAR(summary.kernels.at({"gemm"}).energy->joules, 600, 1);
  EXPECT_EQ(summary.devices.at(0).name, "Mine");
  EXPECT_EQ(summary.devices[0].busy_ns, 3 * second);
  EXPECT_EQ(summary.devices[0].dimensions,
            (Dimensions{{"rank", 3}, {"slot", 2}, {"stage", "decode"}}));
}

TEST_F(Sensors, DoNotSayThatARangeOfRecordedKernelsTookNothing) {
  set(add_meter("GPU-a", busy_from_3_to_6(50, 250)), SensorUse::throttle_reasons, 1);
  range("empty", 0, second);
  range("recorded", second, 2 * second);
  scene.launch(1, 3 * second);
  scene.kernel("gemm", 3 * second, 6 * second, 1);
  const TrackId relu =
      scene.catalog.tracks.add({TrackKind::instrument, scene.process, "relu", 4}, scene.losses);
  scene.sink.add(Measure{relu, Scene::origin, {}, {{{{scene.name("recorded"), no_name}}, 1, 5}}});
  const Table<SpanTotals>& spans = finish().spans;
  EXPECT_EQ(spans.at({"empty"}).energy.value().joules, 0);
  EXPECT_EQ(spans.at({"empty"}).throttled_ns, 0);
  EXPECT_FALSE(spans.at({"recorded"}).energy);
  EXPECT_FALSE(spans.at({"recorded"}).throttled_ns);
}

TEST_F(Sensors, CountTheTimeOfOverlappingTasksOnce) {
  add_meter("package-0", busy_from_3_to_6(50, 250), TrackKind::cpu_sensors);
  for (int task = 0; task < 3; ++task) {
    range("request", 3 * second, 6 * second,
          scene.catalog.tracks.add({TrackKind::task, scene.thread, "Tasks"}, scene.losses));
  }
  const TrackId gemm =
      scene.catalog.tracks.add({TrackKind::instrument, scene.process, "gemm", 4}, scene.losses);
  scene.sink.add(Measure{gemm, Scene::origin, {.kernel = {.joules = 5'000}}});
  EXPECT_NEAR(finish(Level::basic).spans.at({"request"}).energy->joules, 600, 10);
  // What the program reports is no part of the meter's sums.
  EXPECT_NEAR(totals().attributed_j, 600, 10);
  EXPECT_NEAR(totals().total_j, 1'100, 1e-6);
}

TEST_F(Sensors, GiveNoJoulesToKernelsOfAGpuWithoutAMeter) {
  add_meter("GPU-other", [](Nanos) { return 500; });
  const TrackId own = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::energy);
  scene.sink.add(Sample{own, Scene::origin, 0, Unavailable::no_permission});
  scene.kernel("gemm", 3 * second, 6 * second);
  const Summary& summary = finish();
  EXPECT_FALSE(summary.kernels.at({"gemm"}).energy);
  EXPECT_FALSE(total_energy(summary.sensed));
  EXPECT_EQ(summary.sensed.at(0).why_no_meter, "no permission");
}

TEST_F(Sensors, LetNoProcessorStandInForAGpuThatWasUsed) {
  add_meter("package-0", [](Nanos) { return 90; }, TrackKind::cpu_sensors);
  const TrackId own = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::energy);
  scene.sink.add(Sample{own, Scene::origin, 0, Unavailable::no_permission});
  scene.kernel("gemm", 3 * second, 6 * second);
  EXPECT_FALSE(total_energy(finish().sensed));
}

TEST_F(Sensors, LetNothingStandInForAGpuThatCouldNotBeOpened) {
  add_meter("package-0", [](Nanos) { return 90; }, TrackKind::cpu_sensors);
  add_meter("GPU-other", [](Nanos) { return 500; });
  scene.kernel("gemm", 3 * second, 6 * second);
  EXPECT_FALSE(total_energy(finish().sensed));
}

TEST_F(Sensors, NameEachUsedDeviceThatTheTotalLeavesOut) {
  add_meter("GPU-a", busy_from_3_to_6(50, 250));
  const TrackId broken = scene.add_sensor(scene.add_sensors("GPU-b"), SensorUse::energy);
  scene.sink.add(Sample{broken, Scene::origin, 0, Unavailable::no_permission});
  scene.kernel("gemm", 3 * second, 6 * second);
  for (const auto& [uuid, index] : {std::pair("GPU-b", 1), std::pair("GPU-c", 2)}) {
    const TrackId stream = scene.add_stream(scene.add_device(scene.process, uuid, index), 1);
    scene.kernel("gemm", 3 * second, 6 * second, 0, stream);
  }
  const Summary& summary = finish();
  EXPECT_TRUE(summary.kernels.at({"gemm"}).is_partly_metered());
  ASSERT_EQ(codes(), std::vector<std::string>{"device_unmetered"});
  const std::string& text = summary.sources[0].status.notes[0].text;
  EXPECT_NE(text.find("GPU 0 (no permission), device 2 of the trace"), std::string::npos) << text;
}

TEST_F(Sensors, GiveACounterThatNeverMovedAsUnknown) {
  add_meter("GPU-a", [](Nanos) { return 0; });
  scene.kernel("gemm", 3 * second, 6 * second);
  EXPECT_FALSE(total_energy(finish().sensed));
  EXPECT_NE(analysis.summary().sensed.at(0).why_no_meter, "");
}

TEST_F(Sensors, LeaveCopiesUnattributed) {
  add_meter("GPU-a", [](Nanos time) {
    return busy_from_3_to_6(50, 250)(time) + (time >= 6 * second && time < 8 * second ? 30 : 0);
  });
  scene.kernel("gemm", 3 * second, 6 * second);
  scene.sink.add(Work{scene.stream, scene.name("copy"), Scene::origin + 6 * second,
                      Scene::origin + 8 * second, 0, WorkKind::host_to_device});
  finish();
  EXPECT_NEAR(totals().attributed_j, 600, 2);
  EXPECT_NEAR(totals().unattributed_j, 60, 2);
  EXPECT_NEAR(totals().copies_j, 60, 2);
}

TEST_F(Sensors, ChargeARangeWithTheKernelsThatItLaunchedEvenIfTheLaunchComesLate) {
  add_meter("GPU-a", busy_from_3_to_6(50, 250));
  scene.open("step", second);
  range("forward", second + 1, second + 10);
  scene.close(second + 11);
  range("log", 4 * second, 5 * second);
  scene.kernel("gemm", 3 * second, 6 * second, 7);
  scene.launch(7, second + 5);
  const Summary& summary = finish();
  EXPECT_NEAR(summary.spans.at({"step"}).energy->joules, 600, 1);
  EXPECT_NEAR(summary.spans.at({"forward"}).energy->joules, 600, 1);
  EXPECT_EQ(summary.spans.at({"log"}).energy.value().joules, 0);
}

TEST_F(Sensors, GiveThePackagesEnergyToTheRangesThatWereOpen) {
  add_meter("package-0", busy_from_3_to_6(10, 60), TrackKind::cpu_sensors);
  add_meter("package-1", busy_from_3_to_6(20, 30), TrackKind::cpu_sensors);
  add_meter("psys", busy_from_3_to_6(100, 900), TrackKind::other_sensors);
  scene.open("step", 3 * second);
  range("inner", 4 * second, 5 * second);
  range("blink", 5 * second, 5 * second + millisecond);
  scene.close(6 * second);
  range("step", 3 * second, 5 * second, scene.add_thread(42));
  const Summary& summary = finish();
  EXPECT_NEAR(totals().total_j, 480, 1e-6);
  EXPECT_NEAR(totals().attributed_j, 180, 1e-3);
  EXPECT_NEAR(summary.spans.at({"step"}).energy->joules, 180, 1e-3);
  EXPECT_NEAR(summary.spans.at({"inner"}).energy->joules, 60, 1e-3);
  EXPECT_EQ(summary.spans.at({"inner"}).energy->method(), "metered");
  EXPECT_NEAR(summary.spans.at({"blink"}).energy->joules, 0.06, 1e-3);
  EXPECT_EQ(summary.spans.at({"blink"}).energy->method(), "time_share");
  EXPECT_EQ(codes(), std::vector<std::string>{"energy_of_processors"});
}

TEST_F(Sensors, HoldNoOldRangesWhereKernelsCarryAllJoules) {
  const TrackId counter = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::energy);
  const TrackId lane = scene.catalog.tracks.add({.parent = scene.process}, scene.losses);
  scene.launch(1, 1);
  scene.kernel("gemm", 2, 3, 1);
  const auto heap_after = [&](int from_s, int to_s) {
    for (int at = from_s; at < to_s; ++at) {
      scene.sample(counter, at * second, 50.0 * at);
      for (Nanos time = at * second; time < (at + 1) * second; time += 2 * millisecond) {
        range("brief", time, time + millisecond, lane);
      }
    }
    return heap_bytes();
  };
  // By then what explains idle gaps has all of its memory.
  const std::int64_t settled = heap_after(0, 70);
  EXPECT_LT(heap_after(70, 200) - settled, 50'000);
}

TEST_F(Sensors, HoldRangesForAProcessorsMeterThatAnswersLate) {
  const TrackId load =
      scene.add_sensor(scene.add_sensors("host", TrackKind::other_sensors), SensorUse::utilization);
  const TrackId counter =
      scene.add_sensor(scene.add_sensors("package-0", TrackKind::cpu_sensors), SensorUse::energy);
  scene.launch(1, 1);
  scene.kernel("gemm", 2, 3, 1, scene.add_stream(scene.add_device(scene.process, "CPU"), 1));
  for (int at = 0; at <= 100; ++at) {
    const bool is_busy = at >= 40 && at < 50;
    if (at == 50) range("step", 40 * second, 50 * second);
    scene.sample(load, at * second, is_busy ? 100 : 0);
    if (at >= 30) scene.sample(counter, at * second, 10.0 * at + 50 * std::clamp(at - 40, 0, 10));
  }
  scene.finish();
  EXPECT_NEAR(analysis.summary().spans.at({"step"}).energy.value().joules, 500, 1);
}

TEST_F(Sensors, HoldRangesForTheThrottlingOfAGpuWhoseKernelsAreNotTraced) {
  const TrackId device = scene.add_sensors("GPU-a");
  const TrackId reasons = scene.add_sensor(device, SensorUse::throttle_reasons);
  set(device, SensorUse::own_processes, 1);
  range("step", 3 * second, 6 * second);
  for (int at = 0; at <= 100; ++at) scene.sample(reasons, at * second, at == 4 ? 1 : 0);
  scene.finish();
  EXPECT_EQ(analysis.summary().spans.at({"step"}).throttled_ns, second);
}

TEST_F(Sensors, ShareByTimeWhatACounterHeldBack) {
  const Power catches_up = [](Nanos time) {
    if (time < 3 * second || time > 7 * second) return 10.0;
    return time < 7 * second ? 0 : 20 * 440.5;
  };
  add_meter("package-0", catches_up, TrackKind::cpu_sensors);
  range("busy", 3 * second, 5 * second);
  const EnergyShare share = finish().spans.at({"busy"}).energy.value();
  EXPECT_EQ(share.method(), "time_share");
  EXPECT_GT(share.margin_j, 0.9 * share.joules);
  EXPECT_EQ(codes(), (std::vector<std::string>{"energy_of_processors", "meter_stalled"}));
}

TEST_F(Sensors, LeaveAnUnfinishedRangeOutOfItsRow) {
  add_meter("package-0", busy_from_3_to_6(10, 60), TrackKind::cpu_sensors);
  range("step", 3 * second, 4 * second);
  scene.open("step", 4 * second);
  const SpanTotals& step = finish().spans.at({"step"});
  EXPECT_NEAR(step.energy.value().joules, 50, 1e-3);
  EXPECT_FALSE(step.is_partly_metered());
  EXPECT_NEAR(totals().attributed_j, 150, 1e-3);
}

TEST_F(Sensors, MarkARangeThatOneOfTwoMetersCoveredInPart) {
  add_meter("package-0", busy_from_3_to_6(10, 60), TrackKind::cpu_sensors);
  add_meter(
      "package-1", [](Nanos time) { return time < 5 * second ? 10 : 0; }, TrackKind::cpu_sensors);
  range("early", 3 * second, 4 * second);
  range("late", 4 * second, 6 * second);
  const Summary& summary = finish();
  EXPECT_FALSE(summary.spans.at({"early"}).is_partly_metered());
  EXPECT_TRUE(summary.spans.at({"late"}).is_partly_metered());
}

TEST_F(Sensors, ChargeRangesOnTheGpuThatTheProgramHeldWhenKernelsAreNotTraced) {
  set(add_meter("GPU-other", [](Nanos) { return 500; }), SensorUse::own_processes, 0);
  set(add_meter("GPU-a", busy_from_3_to_6(50, 250)), SensorUse::own_processes, 1);
  range("step", 3 * second, 6 * second);
  EXPECT_NEAR(finish(Level::basic).spans.at({"step"}).energy->joules, 600, 1);
  EXPECT_NEAR(totals().total_j, 1'100, 1e-6);
}

TEST_F(Sensors, SaySoWhenTheyCountGpusThatTheProgramMayNotHaveUsed) {
  add_meter("GPU-a", [](Nanos) { return 50; });
  finish();
  EXPECT_EQ(codes(), std::vector<std::string>{"energy_of_all_gpus"});
}

TEST_F(Sensors, FlagASharedGpu) {
  set(add_meter("GPU-a", busy_from_3_to_6(50, 250)), SensorUse::other_processes, 1);
  scene.kernel("gemm", 3 * second, 6 * second);
  EXPECT_EQ(finish().sensed.at(0).is_shared, true);
  EXPECT_EQ(codes(), std::vector<std::string>{"gpu_shared"});
}

TEST_F(Sensors, MeterAMigInstanceOnItsGpuAndFlagThat) {
  const TrackId whole = add_meter("GPU-b", busy_from_3_to_6(50, 250));
  set(scene.add_sensors("MIG-c", TrackKind::gpu_sensors, whole), SensorUse::own_processes, 1);
  const TrackId stream = scene.add_stream(scene.add_device(scene.process, "MIG-c"), 1);
  scene.kernel("gemm", 3 * second, 6 * second, 0, stream);
  EXPECT_NEAR(finish().kernels.at({"gemm"}).energy->joules, 600, 1);
  EXPECT_EQ(codes(), std::vector<std::string>{"gpu_shared"});
}

class CounterAndPower : public Sensors, public testing::WithParamInterface<double> {};

TEST_P(CounterAndPower, AreComparedAndTheCounterIsUsed) {
  const TrackId device = add_meter("GPU-a", [](Nanos) { return 37.4; });
  const TrackId power = scene.add_sensor(device, SensorUse::power);
  for (Nanos time = 0; time <= 10 * second; time += second / 10)
    scene.sample(power, time, GetParam());
  scene.kernel("gemm", 3 * second, 6 * second);
  finish();
  EXPECT_NEAR(totals().total_j, 374, 1e-6);
  EXPECT_EQ(std::ranges::count(codes(), "meters_disagree"), GetParam() > 60 ? 1 : 0);
}
INSTANTIATE_TEST_SUITE_P(Watts, CounterAndPower, testing::Values(39.0, 65.4));

TEST_F(Sensors, CompareNoCounterWithPowerThatWasNotRead) {
  const TrackId power =
      scene.add_sensor(add_meter("GPU-a", busy_from_3_to_6(50, 250)), SensorUse::power);
  for (Nanos time = 0; time <= 10 * second; time += second / 10) {
    if (time < 3 * second || time > 6 * second) scene.sample(power, time, 50);
  }
  scene.kernel("gemm", 3 * second, 6 * second);
  finish();
  EXPECT_EQ(codes(), std::vector<std::string>{});
}

TEST_F(Sensors, SayWhenARunIsShorterThanTheMeterResolves) {
  const TrackId counter = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::energy);
  scene.sample(counter, 0, 100);
  scene.sample(counter, 90 * millisecond, 120);
  scene.kernel("gemm", 10 * millisecond, 60 * millisecond);
  scene.finish(90 * millisecond);
  const EnergyShare share = analysis.summary().kernels.at({"gemm"}).energy.value();
  EXPECT_GT(share.margin_j, 0.3 * share.joules);
  EXPECT_EQ(codes(), std::vector<std::string>{"shorter_than_meter"});
}

TEST_F(Sensors, CountAMeterOnceThoughTwoRanksRecordedIt) {
  add_meter("GPU-a", busy_from_3_to_6(50, 250));
  scene.kernel("gemm", 3 * second, 6 * second);
  finish();
  Scene other(analysis);
  const TrackId counter = other.add_sensor(other.add_sensors("GPU-a"), SensorUse::energy);
  other.sample(counter, 0, 0);
  other.sample(counter, 10 * second, 1'100);
  other.kernel("gemm", 3 * second, 6 * second);
  other.finish(10 * second);
  EXPECT_NEAR(totals().total_j, 1'100, 1e-6);
  EXPECT_EQ(codes(), std::vector<std::string>{"meter_in_several_sources"});
}

TEST(SensorsOfSeveralSources, CountEachMomentOnceInAnyOrder) {
  using Span = std::pair<Nanos, Nanos>;
  std::vector<Span> spans{{0, 10}, {4, 6}, {8, 30}, {40, 45}};
  do {
    analysis::Analysis analysis;
    for (const auto& [start, end] : spans) {
      Scene scene(analysis, "wattline", start * second);
      const TrackId counter = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::energy);
      for (Nanos tenth = 10 * start; tenth <= 10 * end; ++tenth) {
        scene.sample(counter, tenth * second / 10, 10 * static_cast<double>(tenth));
      }
      scene.finish(end * second);
    }
    EXPECT_NEAR(total_energy(analysis.summary().sensed).value().total_j, 3'500, 1e-6);
  } while (std::ranges::next_permutation(spans).found);
}

TEST_F(Sensors, SayWhenAndWhyAGpuWasThrottledAndWhichRangesItSlowed) {
  const TrackId device = scene.add_sensors("GPU-a");
  const TrackId reasons = scene.add_sensor(device, SensorUse::throttle_reasons);
  const TrackId clock = scene.add_sensor(device, SensorUse::clock);
  for (const auto& [time, bits, mhz] : std::vector<std::tuple<Nanos, int, int>>{
           {0, 0, 1'980}, {4, 2, 1'400}, {5, 3, 1'200}, {6, 0, 1'980}, {9, 1, 1'700}}) {
    scene.sample(reasons, time * second, bits);
    scene.sample(clock, time * second, mhz);
  }
  for (const auto& [name, start] : {std::pair("cool", 1), std::pair("hot", 3)}) {
    scene.open(name, start * second);
    scene.launch(start, start * second);
    scene.close(start * second + 5);
    scene.kernel("gemm", start * second, (start + 2) * second, start);
  }
  const Summary& summary = finish();
  const ThrottleSummary throttling = summary.sensed.at(0).throttling.value();
  EXPECT_EQ(throttling.throttled_ns, 3 * second);
  EXPECT_EQ(throttling.by_reason_ns[static_cast<int>(ThrottleReason::thermal)], 2 * second);
  EXPECT_EQ(throttling.episodes, 2U);
  EXPECT_EQ(throttling.longest.at(0).start, Scene::origin + 4 * second);
  EXPECT_EQ(throttling.longest.at(0).lowest_clock_mhz, 1'200);
  EXPECT_EQ(throttling.top_clock_mhz, 1'980);
  EXPECT_EQ(summary.spans.at({"hot"}).throttled_ns, second);
  EXPECT_EQ(summary.spans.at({"cool"}).throttled_ns, 0);
}

TEST_F(Sensors, KeepTheWorstHealthAndTheLast) {
  const TrackId device = scene.add_sensors("GPU-a");
  const Health hot{HealthStatus::critical, 0.2, {"too hot"}};
  const Health well{HealthStatus::healthy, 1};
  scene.sink.add(HealthChange{device, Scene::origin + second, well});
  scene.sink.add(HealthChange{device, Scene::origin + 2 * second, hot});
  scene.sink.add(HealthChange{device, Scene::origin + 3 * second, well});
  const SensedDevice& sensed = finish().sensed.at(0);
  EXPECT_EQ(sensed.worst_health, hot);
  EXPECT_EQ(sensed.worst_health_since, Scene::origin + 2 * second);
  EXPECT_EQ(sensed.last_health, well);
}

}  // namespace
}  // namespace wattline
