#include <gtest/gtest.h>

#include <cmath>

#include "formats/perfetto/transcript.h"
#include "formats/perfetto/writer.h"
#include "model/bounds.h"
#include "support/scene.h"

namespace wattline::perfetto {
namespace {

// The writer checks nothing, so it can make what only a faulty or hostile one would.
class FaultySensors : public testing::Test {
 protected:
  // The number of records that are read back, and of those that are counted instead.
  std::pair<std::size_t, std::uint64_t> outcome(Loss loss) {
    scene.finish();
    const Transcript read = replay(file);
    return {read.lines.size() - 1, read.status.losses[loss]};
  }

  std::string file;
  Writer writer{[this](std::string_view packets) { file += packets; }};
  Scene scene{writer};
  TrackId gpu = add_track(scene, {TrackKind::gpu_sensors, no_track, "Card", 0, "GPU-a"});
  TrackId power = add_track(scene, {TrackKind::sensor, gpu, "Power", 1, "power"});
};

TEST_F(FaultySensors, ImplausibleValuesAreCounted) {
  for (const double value : {std::nan(""), HUGE_VAL, -1e18, 70.5})
    writer.add(Sample{power, 5, value});
  for (const double score : {std::nan(""), -0.1, 1.1}) {
    writer.add(HealthChange{gpu, 5, {HealthStatus::warning, score}});
  }
  EXPECT_EQ(outcome(Loss::malformed_records), std::pair(1UL, 6UL));
}

TEST_F(FaultySensors, TimesOutOfOrderAreCounted) {
  for (const Nanos time : {Nanos{0}, Nanos{20}, Nanos{10}, end_of_time}) {
    writer.add(Sample{power, time, 70});
    writer.add(HealthChange{gpu, time, {}});
  }
  writer.add(Sample{power, 15, 0, Unavailable::no_answer});
  EXPECT_EQ(outcome(Loss::invalid_timestamps), std::pair(2UL, 7UL));
}

TEST_F(FaultySensors, RecordsOnTheWrongKindOfTrackAreCounted) {
  writer.add(Sample{gpu, 5, 70});
  writer.add(Sample{scene.thread, 5, 70});
  writer.add(HealthChange{power, 5, {}});
  writer.add(HealthChange{scene.process, 5, {}});
  writer.add(Mark{power, no_name, no_name, 5});
  EXPECT_EQ(outcome(Loss::malformed_records), std::pair(0UL, 5UL));
}

TEST_F(FaultySensors, TracksThatBreakTheRulesTakeNoRecords) {
  writer.add(Sample{power, 5, 70});
  for (const Track& track :
       std::initializer_list<Track>{{TrackKind::sensor, no_track, "No device", 0},
                                    {TrackKind::sensor, scene.device, "Of a process", 0},
                                    {TrackKind::sensor, gpu, "No such type", 19},
                                    {TrackKind::sensor, gpu, "No such use", 0, "luck"},
                                    {TrackKind::sensor, gpu, "A second meter", 1, "power"}}) {
    writer.add(Sample{add_track(scene, track), 5, 70});
  }
  writer.add(HealthChange{add_track(scene, {TrackKind::gpu_sensors, scene.process}), 5, {}});
  writer.add(HealthChange{add_track(scene, {TrackKind::cpu_sensors, gpu}), 5, {}});
  // Each track, and its record.
  EXPECT_EQ(outcome(Loss::malformed_records), std::pair(1UL, 14UL));
}

class FaultyProgram : public FaultySensors {
 protected:
  TrackId add_kernel(const std::string& name) {
    return add_track(scene, {TrackKind::instrument, scene.process, name, 4});
  }
};

TEST_F(FaultyProgram, NumbersOutOfBoundsAreCounted) {
  const TrackId track = add_kernel("gemm");
  for (const Measurement& measured :
       std::initializer_list<Measurement>{{.sum = {-1}},
                                          {.sum = {0, HUGE_VAL}},
                                          {.gauge = NAN},
                                          {.min = -1},
                                          {.max = NAN},
                                          {.kernel = {.peak_bytes = -1}},
                                          {.kernel = {.joules = -0.5}},
                                          {.gauge = -1}}) {
    writer.add(Measure{track, 5, measured});
  }
  writer.add(Measure{track, 5, {}, {{{}, 1, 1}}});
  writer.add(Measure{track, 5, {}, {{{{no_name, no_name}}, 1, -1}}});
  writer.add(Mark{scene.thread, no_name, no_name, 5, {{"ratio", std::nan("")}}});
  EXPECT_EQ(outcome(Loss::malformed_records), std::pair(2UL, 10UL));
}

TEST_F(FaultyProgram, MeasuresNeedAnInstrumentOfAProcess) {
  writer.add(Measure{scene.thread, 5});
  writer.add(Mark{add_kernel("gemm"), no_name, no_name, 5});
  writer.add(Measure{add_track(scene, {TrackKind::instrument, scene.thread, "", 4}), 5});
  writer.add(Measure{add_track(scene, {TrackKind::instrument, scene.process, "", 5}), 5});
  EXPECT_EQ(outcome(Loss::malformed_records), std::pair(0UL, 6UL));
}

TEST_F(FaultyProgram, TextsPastTheirLimitsAreCut) {
  const std::string text(2'000, 'x');
  writer.add(Measure{add_kernel("gemm"), 5, {.info = text}});
  writer.add(Mark{scene.thread, no_name, no_name, 5, {{text, text}}});
  writer.add(Mark{scene.thread, no_name, no_name, 5, {limits::properties + 1, {"n", true}}});
  EXPECT_EQ(outcome(Loss::names_cut), std::pair(3UL, 4UL));
}

TEST_F(FaultyProgram, LongNamesAreWholeUntilTheyFillTheirPool) {
  const std::string name(65'536, 'k');
  writer.add(Measure{add_kernel(name), 5});
  writer.checkpoint({});
  EXPECT_NE(replay(file).lines.back().find(name), std::string::npos);
  for (int more = 0; more < 383; ++more) add_kernel(name);
  EXPECT_EQ(scene.losses, Losses{});
  EXPECT_EQ(scene.catalog.tracks[add_kernel(name)].name, "(other)");
  EXPECT_EQ(scene.losses[Loss::names_over_limit], 1);
}

}  // namespace
}  // namespace wattline::perfetto
