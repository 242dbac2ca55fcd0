#include "collector/sensor_tracks.h"

#include <gtest/gtest.h>

#include "collector/sensor_log.h"
#include "formats/perfetto/reader.h"

namespace wattline::collector {
namespace {

class SensorTracksTest : public testing::Test {
 protected:
  SensorTracksTest() {
    outputs.analysis->begin_source({}, outputs.catalog);
    outputs.writer.begin_source({}, outputs.catalog);
  }

  void poll(Nanos time, std::vector<Reading> readings, DeviceSnapshot device = card()) {
    for (Reading& each : readings) each.timestamp = each.timestamp != 0 ? each.timestamp : time;
    device.time = time;
    device.readings = std::move(readings);
    tracks.add(device);
  }

  SensorLog recorded() {
    outputs.writer.end_source(outputs.status);
    MemoryInput input(file);
    SensorLog log;
    perfetto::read_trace(input, log);
    return log;
  }

  static DeviceSnapshot card() { return {"GPU-a", "Card", "nvml", TrackKind::gpu_sensors, 0}; }
  static Reading watts(double value) {
    return {.type = SensorType::power_draw, .use = SensorUse::power, .unit = "W", .value = value};
  }
  static Reading joules(double value) {
    return {.type = SensorType::energy, .use = SensorUse::energy, .unit = "J", .value = value};
  }
  static Reading fan(double value) { return {.name = "fan1", .unit = "RPM", .value = value}; }
  static Reading without(Reading reading, Unavailable cause) {
    reading.unavailable = cause;
    return reading;
  }

  std::string file;
  Outputs outputs{[this](std::string_view packets) { file += packets; }};
  SensorTracks tracks{outputs, {}, 10};
};

TEST_F(SensorTracksTest, SamplesAMeterAtEveryPollAndTheRestOnAChange) {
  poll(10, {watts(70), fan(0)});
  poll(20, {watts(70), fan(0)});
  poll(30, {watts(70), fan(900)});
  Reading old = watts(70);
  old.timestamp = 30;
  poll(40, {old, fan(900)});
  EXPECT_EQ(recorded().samples, (SensorLog::Lines{{"/Card/Power draw (W)", "10=70 20=70 30=70 "},
                                                  {"/Card/fan1 (RPM)", "10=0 30=900 "}}));
}

TEST_F(SensorTracksTest, LeavesOutAMetersReadingFromBeforeTheStart) {
  poll(9, {joules(500), fan(900)});
  poll(11, {joules(500), fan(900)});
  EXPECT_EQ(recorded().samples,
            (SensorLog::Lines{{"/Card/Energy (J)", "11=500 "}, {"/Card/fan1 (RPM)", "9=900 "}}));
}

TEST_F(SensorTracksTest, GivesOnlyAMeterATrackBeforeItHasAValue) {
  for (const Nanos time : {10, 20}) {
    poll(time, {without(joules(0), Unavailable::no_permission),
                without(fan(0), Unavailable::unsupported)});
  }
  EXPECT_EQ(recorded().samples, (SensorLog::Lines{{"/Card/Energy (J)", "10=no permission "}}));
}

TEST_F(SensorTracksTest, SaysWhenAReadingGoesAndComesBack) {
  poll(10, {fan(900)});
  poll(20, {without(fan(900), Unavailable::read_failed)});
  poll(30, {fan(1e30)});
  poll(40, {fan(900)});
  EXPECT_EQ(recorded().samples.at("/Card/fan1 (RPM)"),
            "10=900 20=read failed 30=implausible value 40=900 ");
}

TEST_F(SensorTracksTest, RecordsHealthOnlyWhenItChanges) {
  poll(10, {without(watts(0), Unavailable::unsupported)});
  poll(20, {watts(70)});
  poll(30, {watts(71)});
  EXPECT_EQ(recorded().health, (SensorLog::Lines{{"/Card", "10=unknown 20=healthy "}}));
}

TEST_F(SensorTracksTest, PutsAnInstanceUnderItsGpuAndNowhereElse) {
  const DeviceSnapshot instance{"MIG-b", "1g", "nvml", TrackKind::gpu_sensors, {}, "GPU-a"};
  poll(10, {fan(1)}, instance);
  poll(20, {});
  poll(30, {fan(2)}, instance);
  const SensorLog log = recorded();
  EXPECT_EQ(log.samples, (SensorLog::Lines{{"/Card/1g/fan1 (RPM)", "30=2 "}}));
  EXPECT_EQ(log.losses[Loss::late_records], 1U);
}

TEST_F(SensorTracksTest, MarksAPauseAndKeepsEnergyFromFallingAfterIt) {
  poll(10, {joules(500), fan(900)});
  tracks.interrupt(15);
  poll(20, {joules(3), fan(900)});
  poll(30, {joules(10), fan(900)});
  EXPECT_EQ(recorded().samples,
            (SensorLog::Lines{{"/Card/Energy (J)", "10=500 15=no answer 20=500 30=507 "},
                              {"/Card/fan1 (RPM)", "10=900 15=no answer 20=900 "}}));
}

}  // namespace
}  // namespace wattline::collector
