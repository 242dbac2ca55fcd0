#include "model/trends.h"

#include <gtest/gtest.h>

#include "analysis/analysis.h"
#include "analysis/trends/keeper.h"
#include "support/scene.h"

namespace wattline {
namespace {

using Figure = std::optional<TrendValue> TrendBin::*;

double joules_of(const DeviceTrend& trend) {
  double joules = 0;
  for (const TrendBin& bin : trend.bins) {
    if (bin.watts) joules += double{bin.watts->mean} * bin.watts->known_share;
  }
  return joules * static_cast<double>(trend.bin_ns) / second;
}

float peak_of(const DeviceTrend& trend, Figure figure) {
  float peak = 0;
  for (const TrendBin& bin : trend.bins) {
    peak = std::max(peak, (bin.*figure).value_or(TrendValue{}).high);
  }
  return peak;
}

const TrendBin& bin_at(const DeviceTrend& trend, Nanos time) {
  return trend.bins.at(
      static_cast<std::size_t>((Scene::origin + time - trend.start) / trend.bin_ns));
}

class OverTime : public testing::Test {
 protected:
  const DeviceTrend& finish(Nanos end) {
    scene.finish(end);
    return analysis.summary().sources.at(0).trends->devices.at(0);
  }
  void cover(Nanos time, bool traced, std::uint32_t every) {
    analysis.add(Coverage{scene.process, Scene::origin + time, traced, SamplingUnit::step,
                          static_cast<std::uint64_t>(time / (100 * millisecond)), every});
  }

  analysis::Analysis analysis{{.keeps_trends = true}};
  Scene scene{analysis};
  TrackId gpu = scene.add_sensors("GPU-a");
};

TEST_F(OverTime, ReadsACounterThatMovesMoreSlowlyThanItIsPolled) {
  const TrackId counter = scene.add_sensor(gpu, SensorUse::energy);
  for (Nanos time = 0; time <= 200 * second; time += 30 * millisecond) {
    const Nanos updates = time / (100 * millisecond);
    scene.sample(counter, time,
                 static_cast<double>(10 * updates + 20 * std::max<Nanos>(updates - 1'000, 0)));
  }
  scene.kernel("gemm", 100 * second, 200 * second);
  const DeviceTrend& trend = finish(200 * second);
  EXPECT_NEAR(joules_of(trend), 40'000, 40);
  EXPECT_NEAR(joules_of(trend), total_energy(analysis.summary().sensed)->total_j, 30);
  for (Nanos time = second; time < 99 * second; time += 100 * millisecond) {
    ASSERT_NEAR(bin_at(trend, time).watts->mean, 100, 10) << time;
    ASSERT_NEAR(bin_at(trend, time + 100 * second).watts->mean, 300, 30) << time;
  }
}

TEST_F(OverTime, KeepsOnePeakOfAnHourAndLeavesAPauseEmpty) {
  const TrackId power = scene.add_sensor(gpu, SensorUse::power);
  for (Nanos time = 0; time <= 3'600 * second; time += 500 * millisecond) {
    if (time > 1'000 * second && time < 1'100 * second) continue;
    scene.sample(power, time, time == 2'000 * second ? 700 : 100);
  }
  DeviceTrend trend = finish(3'600 * second);
  EXPECT_LE(trend.bins.size(), 1'024);
  EXPECT_GT(trend.bins.size(), 512);
  EXPECT_FALSE(bin_at(trend, 1'050 * second).watts);
  EXPECT_EQ(bin_at(trend, 2'000 * second).watts->high, 700);
  EXPECT_NEAR(joules_of(trend), 350'300, 1);
  trend.coarsen(7);
  EXPECT_EQ(trend.bins.size(), 7);
  EXPECT_EQ(peak_of(trend, &TrendBin::watts), 700);
  EXPECT_NEAR(joules_of(trend), 350'300, 1);
}

TEST_F(OverTime, HoldsAReadingUntilItChangesOrIsUnavailable) {
  const TrackId clock = scene.add_sensor(gpu, SensorUse::clock);
  const TrackId reasons = scene.add_sensor(gpu, SensorUse::throttle_reasons);
  scene.sample(clock, 0, 1'900);
  scene.sample(reasons, 0, 0);
  scene.sample(clock, 3 * second, 1'200);
  scene.sample(reasons, 3 * second, 2);
  for (const TrackId sensor : {clock, reasons}) {
    analysis.add(Sample{sensor, Scene::origin + 6 * second, 0, Unavailable::device_lost});
  }
  const DeviceTrend& trend = finish(10 * second);
  EXPECT_EQ(bin_at(trend, second).clock_mhz->mean, 1'900);
  EXPECT_EQ(bin_at(trend, second).throttled_share, 0);
  EXPECT_EQ(bin_at(trend, 3 * second).clock_mhz->low, 1'200);
  EXPECT_EQ(bin_at(trend, 3 * second).clock_mhz->high, 1'900);
  EXPECT_EQ(bin_at(trend, 4 * second).throttled_share, 1);
  EXPECT_EQ(bin_at(trend, 4 * second).throttle_reasons, 2);
  EXPECT_FALSE(bin_at(trend, 7 * second).clock_mhz);
  EXPECT_FALSE(bin_at(trend, 7 * second).throttled_share);
  EXPECT_FALSE(bin_at(trend, second).watts);
}

TEST_F(OverTime, KeepsOnlyTheDevicesThatRanTheWork) {
  for (const TrackId device : {scene.add_sensors("GPU-other"), gpu}) {
    scene.sample(scene.add_sensor(device, SensorUse::temperature), 0, device == gpu ? 70 : 30);
  }
  scene.kernel("gemm", second, 2 * second);
  EXPECT_EQ(bin_at(finish(3 * second), second).celsius->mean, 70);
  EXPECT_EQ(analysis.summary().sources[0].trends->devices.size(), 1);
}

TEST_F(OverTime, CountsOverlapOnceInAnyOrder) {
  const TrackId other = scene.add_stream(scene.device, 8);
  for (const TrackId stream : {other, scene.stream}) {
    const Nanos shift = stream == other ? 100 * microsecond : 0;
    for (Nanos time = second; time < 3 * second; time += millisecond) {
      scene.kernel("gemm", time + shift, time + shift + 300 * microsecond, 0, stream);
    }
  }
  const DeviceTrend& trend = finish(60 * second);
  EXPECT_NEAR(bin_at(trend, 2 * second).busy_share->mean, 0.4, 0.01);
  EXPECT_FALSE(bin_at(trend, 10 * second).busy_share);
}

TEST_F(OverTime, TakesUntracedTimeForUnknownAndNotForIdle) {
  // One step of 100 ms in ten is traced. Its work takes 70 ms, and ends 50 ms after it.
  for (Nanos time = 0; time < 2'000 * second; time += second) {
    cover(time, true, 10);
    cover(time + 100 * millisecond, false, 10);
    scene.kernel("gemm", time + 80 * millisecond, time + 150 * millisecond, 1);
  }
  cover(2'000 * second, false, 1);
  cover(2'100 * second, true, 1);
  scene.kernel("gemm", 2'100 * second, 2'200 * second, 1);
  const DeviceTrend& trend = finish(2'200 * second);
  for (Nanos time = 10 * second; time < 1'990 * second; time += 10 * second) {
    ASSERT_NEAR(bin_at(trend, time).busy_share->mean, 0.7, 0.06) << time;
    ASSERT_NEAR(bin_at(trend, time).busy_share->known_share, 0.1, 0.02) << time;
  }
  EXPECT_FALSE(bin_at(trend, 2'050 * second).busy_share);
  EXPECT_EQ(bin_at(trend, 2'150 * second).busy_share->mean, 1);
}

TEST_F(OverTime, AddsUpTheMemoryOfProcessesAndKeepsAPeakWithoutLength) {
  const TrackId first = scene.add_memory(scene.device);
  const TrackId other = scene.add_memory(scene.add_device(scene.add_process(42), "GPU-a", 5));
  analysis.add(MemoryChange{first, Scene::origin + second, 100, 100});
  analysis.add(MemoryChange{other, Scene::origin + 2 * second, 900, 900});
  analysis.add(MemoryChange{other, Scene::origin + 2 * second, 20, -880});
  const DeviceTrend& trend = finish(4 * second);
  EXPECT_FALSE(bin_at(trend, 0).allocated_bytes);
  EXPECT_EQ(bin_at(trend, 3 * second).allocated_bytes->mean, 120);
  EXPECT_EQ(peak_of(trend, &TrendBin::allocated_bytes), 1'000);
}

TEST(OverTimeOfALog, CoversTheWindowOnTheGpuThatWasNamed) {
  auto log = std::make_shared<MeterLog>();
  for (const int index : {0, 1}) {
    LoggedDevice& device = log->devices.emplace_back(LoggedDevice{.index = index});
    for (Nanos time = -10 * second; time < 20 * second; time += 100 * millisecond) {
      device[SensorUse::power].push_back({Scene::origin + time, index == 0 ? 50.0 : 250.0});
    }
  }
  analysis::Analysis analysis({.from = analysis::parse_moment("2s"),
                               .meter = log,
                               .meter_gpus = {"1"},
                               .keeps_trends = true});
  Scene scene(analysis, "pytorch");
  scene.kernel("gemm", second, 9 * second, 0,
               scene.add_stream(scene.add_device(scene.process, ""), 1));
  scene.finish(10 * second);
  const std::vector<DeviceTrend>& devices = analysis.summary().sources[0].trends->devices;
  ASSERT_EQ(devices.size(), 1);
  EXPECT_EQ(devices[0].index, 1);
  EXPECT_EQ(devices[0].work_index, 0);
  EXPECT_EQ(devices[0].start, Scene::origin + 2 * second);
  EXPECT_NEAR(joules_of(devices[0]), 2'000, 0.01);
  EXPECT_EQ(bin_at(devices[0], 5 * second).busy_share->mean, 1);
}

TEST(TrendsOfManySources, TakeUnder50KilobytesEach) {
  Summary summary;
  const DeviceTrend device{.bin_ns = 1, .bins = std::vector<TrendBin>(1'024)};
  summary.sources.resize(1'024, {.trends = std::make_shared<const Trends>(Trends{{device}})});
  trends::bound_trends(summary);
  const DeviceTrend& bounded = summary.sources.back().trends->devices[0];
  EXPECT_LT(bounded.bins.capacity() * sizeof(TrendBin), 50'000);
  EXPECT_EQ(bounded.bin_ns * std::ssize(bounded.bins), 1'024);
}

}  // namespace
}  // namespace wattline
