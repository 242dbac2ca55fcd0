#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "formats/perfetto/transcript.h"
#include "formats/perfetto/writer.h"
#include "model/bounds.h"
#include "model/error.h"
#include "support/dice.h"
#include "support/scene.h"

namespace wattline::perfetto {
namespace {

// A GPU with a MIG instance, and a processor.
class Sensors {
 public:
  explicit Sensors(Scene& scene) : sink_(scene.sink) {
    const TrackId gpu = add_track(scene, {TrackKind::gpu_sensors, no_track, "Card", 0, "GPU-a"});
    devices_ = {gpu, add_track(scene, {TrackKind::gpu_sensors, gpu, "1g.10gb", -1, "MIG-b"}),
                add_track(scene, {TrackKind::cpu_sensors, no_track, "package-0", -1, "rapl:0"})};
    for (const TrackId device : devices_) {
      sensors_.push_back(add_track(scene, {TrackKind::sensor, device, "Energy", 2, "energy"}));
      sensors_.push_back(add_track(scene, {TrackKind::sensor, device, "Fan (RPM)", 18}));
    }
  }

  void play(Dice& dice, Nanos time) {
    constexpr std::array values{0.0, -0.0, -40.0, 1410.0, 0.1, 5e-324, 9.9e17, 0x1p53 + 2};
    const TrackId sensor = sensors_[dice.between(0, 5)];
    sink_.add(Sample{sensor, time, values[dice.between(0, values.size() - 1)]});
    if (!dice.one_in(4)) return;
    sink_.add(Sample{sensor, time + 1, 0, static_cast<Unavailable>(dice.between(0, 6))});
    Health health{static_cast<HealthStatus>(dice.between(0, 5))};
    if (health.status != HealthStatus::unknown)
      health.score = 1.0 / static_cast<double>(dice.between(1, 9));
    for (auto count = dice.between(0, 3); count > 0; --count) {
      health.reasons.push_back("\xff, " + std::to_string(dice.between(0, 99)));
    }
    sink_.add(HealthChange{devices_[dice.between(0, 2)], time, health});
  }

 private:
  RecordSink& sink_;
  std::vector<TrackId> devices_;
  std::vector<TrackId> sensors_;
};

Measure any_measure(Dice& dice, TrackId track, Nanos time, NameId name) {
  const auto whole = [&] { return dice.between(0, 1) << dice.between(0, 62); };
  const auto real = [&] { return static_cast<double>(whole()) / 1e9; };
  Measure measure{track, time, {{whole(), real()}}};
  Measurement& measured = measure.measurement;
  if (dice.one_in(2)) measured.gauge = -real();
  if (dice.one_in(2)) measured.info = dice.one_in(2) ? "" : "\xff\n";
  for (auto count = dice.between(0, 3); count > 0; --count) {
    measured.buckets.add(real());
    measured.min = real();
    measured.max = measured.min + real();
    measure.recorded_in.push_back({{{name, no_name}, {no_name, name}}, 1, whole()});
  }
  measured.kernel = {measured.buckets.count() / 2, 7, whole(), whole(), whole(), whole()};
  if (dice.one_in(2)) measured.kernel.joules = real();
  return measure;
}

// Some have the names of our own arguments.
std::vector<Property> any_properties(Dice& dice) {
  std::vector<Property> properties{{"error", std::string("\0\xff", 2)},
                                   {"status", INT64_MIN},
                                   {"cause", 0.1},
                                   {"unfinished", true},
                                   {"", std::string()},
                                   {"cause", false},
                                   {"long", std::string(limits::property_bytes, 'x')}};
  properties.resize(dice.between(0, 7));
  return properties;
}

// The same records each time. `pause` is called between some of them.
void play_records(RecordSink& sink, int count, const std::function<void()>& pause) {
  Dice dice;
  Scene scene(sink);
  const TrackId memory = scene.add_memory(scene.device);
  Sensors sensors(scene);
  std::vector<TrackId> instruments;
  for (const std::int64_t kind : {0, 1, 2, 3, 4}) {
    instruments.push_back(add_track(scene, {TrackKind::instrument,
                                            scene.process,
                                            std::string(100 * kind, 'n'),
                                            kind,
                                            "ns",
                                            0,
                                            {{"k", kind}}}));
  }
  const auto any_name = [&] { return scene.name("\"\xff\n" + std::to_string(dice.between(0, 9))); };
  const auto any_size = [&] { return static_cast<std::uint32_t>(1 << dice.between(0, 30)); };
  for (Nanos time = Scene::origin + 100; count > 0; --count, time += 100) {
    const Nanos start = time + dice.between(-90, 90);
    const Nanos end = start + dice.between(0, 300);
    const auto correlation = static_cast<Correlation>(dice.between(0, UINT32_MAX));
    const NameId error = dice.one_in(5) ? any_name() : no_name;
    sink.add(SpanBegin{scene.thread, any_name(), dice.one_in(2) ? any_name() : no_name,
                       dice.one_in(2) ? SpanKind::range : SpanKind::operation, time});
    sink.add(Mark{scene.thread, any_name(), no_name, start, any_properties(dice)});
    const TrackId instrument = instruments[dice.between(0, 4)];
    sink.add(any_measure(dice, instrument, time, any_name()));
    sink.add(Call{scene.calls_of(scene.thread), any_name(), start, end, correlation,
                  static_cast<CallKind>(dice.between(0, 2)), error, error != no_name});
    if (dice.one_in(10)) pause();
    Work work{scene.stream, any_name(), start, end, correlation};
    if (dice.one_in(2)) {
      work.shape = {{any_size(), any_size(), any_size()}, any_size(), {128, 2, 1}, 255};
      work.group = error;
      work.sequence = correlation;
    } else {
      work.kind = static_cast<WorkKind>(dice.between(1, 6));
      work.bytes = dice.between(unknown_bytes, 2);
      work.pageable = dice.one_in(2);
    }
    sink.add(work);
    sink.add(MemoryChange{memory, time, any_size(), dice.between(-9, 9)});
    sensors.play(dice, time);
    sink.add(CollectiveEvent{scene.thread, any_name(), error, dice.one_in(2) ? correlation : 0,
                             static_cast<CollectivePhase>(dice.between(0, 3)), start});
    sink.add(dice.one_in(2) ? GroupMembers{scene.process, no_name, 1}
                            : GroupMembers{scene.process, any_name(), 2, 0, {70'000, 0}});
    sink.add(Coverage{scene.process, time, dice.one_in(3),
                      static_cast<SamplingUnit>(dice.between(0, 1)), any_size(), any_size()});
    sink.add(SpanEnd{scene.thread, time + 50, dice.one_in(9), dice.one_in(9)});
    sink.add(SpanTotal{scene.process, any_name(), no_name, any_size(), any_size()});
  }
  scene.losses.add(Loss::dropped_records, 7);
  scene.finish();
}

class RoundTrip : public testing::Test {
 protected:
  void record(int count) {
    Writer writer([&](std::string_view packets) { file += packets; });
    play_records(writer, count, [&] { writer.checkpoint({}); });
    play_records(written, count, [] {});
  }

  std::string file;
  Transcript written;
};

TEST_F(RoundTrip, KeepsEveryFieldOfEveryRecord) {
  record(500);
  const Transcript read = replay(file);
  ASSERT_EQ(read.lines.size(), written.lines.size());
  for (std::size_t at = 0; at < read.lines.size(); ++at) {
    ASSERT_EQ(read.lines[at], written.lines[at]);
  }
  EXPECT_EQ(read.status.losses, written.status.losses);
  EXPECT_FALSE(read.status.truncated);
}

TEST_F(RoundTrip, KeepsTheOverheadAndRefusesWhatCannotBe) {
  Writer writer([&](std::string_view packets) { file += packets; });
  const Overhead cost{{0.5, 16}, 0.75, 0.25};
  const Scene sound(writer);
  writer.end_source({.overhead = cost});
  EXPECT_EQ(replay(std::exchange(file, {})).status.overhead, cost);

  const Scene odd(writer);
  writer.add(Coverage{odd.process, Scene::origin + 2, true, SamplingUnit::step, 1, 1});
  writer.add(Coverage{odd.process, Scene::origin + 1, true, SamplingUnit::step, 2, 1});
  writer.add(Coverage{odd.process, Scene::origin + 3, true, SamplingUnit::step, 3, 0});
  writer.add(Coverage{odd.thread, Scene::origin + 4, true, SamplingUnit::step, 4, 1});
  writer.end_source({.overhead = Overhead{.percent = NAN}});
  const Transcript read = replay(file);
  EXPECT_EQ(read.lines.size(), 2);
  EXPECT_FALSE(read.status.overhead);
  EXPECT_EQ(read.status.losses[Loss::invalid_timestamps], 1);
  EXPECT_EQ(read.status.losses[Loss::malformed_records], 3);
}

TEST_F(RoundTrip, RefusesCollectivesThatCannotBe) {
  Writer writer([&](std::string_view packets) { file += packets; });
  Scene odd(writer);
  const NameId name = odd.name("x");
  writer.add(CollectiveEvent{odd.thread, name, name, 1, CollectivePhase{4}, Scene::origin});
  writer.add(CollectiveEvent{odd.stream, name, name, 1, CollectivePhase::entered, Scene::origin});
  writer.add(CollectiveEvent{odd.thread, name, name, 1, CollectivePhase::failed, 0});
  writer.add(GroupMembers{odd.thread, name, 2});
  writer.add(GroupMembers{odd.process, name, 0});
  writer.add(GroupMembers{odd.process, no_name, 2, 2});
  writer.add(GroupMembers{odd.process, name, 2, 0, {0}});
  odd.finish();
  const Transcript read = replay(file);
  EXPECT_EQ(read.lines.size(), 1);
  EXPECT_EQ(read.status.losses[Loss::invalid_timestamps], 1);
  EXPECT_EQ(read.status.losses[Loss::malformed_records], 6);
}

TEST_F(RoundTrip, GivesTheFirstRecordsWhereverTheFileIsCut) {
  record(40);
  std::size_t most = 0;
  for (std::size_t size = 100; size < file.size() - 20; size += 37) {
    Transcript read = replay(std::string_view(file).substr(0, size));
    if (!read.status.truncated) FAIL() << size;
    // A range that the cut left open is closed as unfinished.
    if (read.lines.back() != written.lines[read.lines.size() - 1]) read.lines.pop_back();
    ASSERT_TRUE(std::equal(read.lines.begin(), read.lines.end(), written.lines.begin())) << size;
    ASSERT_GE(read.lines.size(), std::exchange(most, read.lines.size()));
  }
  EXPECT_GT(most, written.lines.size() * 9 / 10);
}

TEST_F(RoundTrip, LosesOnlyTheChunkThatIsDamaged) {
  record(500);
  file[file.size() / 2] ^= 0x55;
  const Transcript read = replay(file);
  EXPECT_TRUE(read.status.truncated);
  EXPECT_GT(read.lines.size(), written.lines.size() * 8 / 10);
  EXPECT_LT(read.lines.size(), written.lines.size());
  EXPECT_EQ(read.lines.back(), written.lines.back());
}

TEST(LaterFormat, IsRefused) {
  std::string file;
  write_packet(file, Header{.version = format_version + 1});
  MemoryInput input(file);
  Transcript transcript;
  EXPECT_THROW(read_trace(input, transcript), Error);
}

}  // namespace
}  // namespace wattline::perfetto
