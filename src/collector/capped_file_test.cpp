#include "collector/capped_file.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include "channel/system.h"
#include "formats/input/input_file.h"
#include "formats/perfetto/reader.h"
#include "model/any_sink.h"
#include "support/scene.h"

namespace wattline::collector {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t test_cap = 1 << 20;
constexpr Nanos test_start = 100 * second;

// What a file holds.
struct Held : AnySink<Held> {
  explicit Held(const fs::path& path) {
    InputFile file(path);
    perfetto::read_trace(file, *this);
  }

  void begin_source(const Source&, const Catalog& all) override { catalog = &all; }
  void end_source(const SourceStatus& last) override { status = last; }
  void take(const auto&) {}
  void take(const SpanBegin& it) { begins.emplace(catalog->names[it.name], it.time); }
  void take(const Work& it) { kernels.push_back(it.start - Scene::origin); }
  void take(const MemoryChange& it) { memory.push_back(it); }
  void take(const Sample& it) { samples.push_back(it); }
  void take(const HealthChange& it) { health = it.health.status; }
  void take(const Coverage& it) { coverage.push_back(it); }
  void take(const CarriedTotals& it) {
    if (!it.summary.sources.empty()) totals = it.summary;
    timeline_start = it.timeline_start - Scene::origin;
  }

  [[nodiscard]] bool has_note(std::string_view code) const {
    return std::ranges::count(status.notes, code, &Note::code) > 0;
  }

  const Catalog* catalog = nullptr;
  std::map<std::string, Nanos> begins;
  std::vector<Nanos> kernels;
  std::vector<MemoryChange> memory;
  std::vector<Sample> samples;
  std::optional<HealthStatus> health;
  std::vector<Coverage> coverage;
  std::optional<Summary> totals;
  Nanos timeline_start = test_start;
  SourceStatus status;
};

// A recording whose kernels begin a millisecond apart, each with a mark that does not compress.
struct Flight : AnySink<Flight> {
  explicit Flight(const fs::path& path) : file(path, RecordingFile::IfExists::replace) {}

  void begin_source(const Source& source, const Catalog& catalog) override {
    outputs.analysis->begin_source(source, catalog);
    outputs.writer.begin_source(source, catalog);
  }
  void take(const auto& record) {
    outputs.analysis->add(record);
    outputs.writer.add(record);
    if (std::exchange(outputs.has_written, false)) capped.tend();
    most_bytes = std::max(most_bytes, file.size());
  }
  void end_source(const SourceStatus& last) override {
    outputs.analysis->end_source(last);
    capped.finish(outputs.analysis->summary(), last);
  }

  SourceStatus status() { return {.end = Scene::origin + now, .notes = outputs.status.notes}; }
  std::string noise(std::size_t bytes) {
    std::string text(bytes, ' ');
    for (char& byte : text) byte = static_cast<char>(random());
    return text;
  }
  void write(std::uint64_t bytes) {
    for (std::uint64_t kilobyte = 0; kilobyte < bytes / 1'000; ++kilobyte) {
      now += millisecond;
      ++kernels;
      scene.kernel("gemm", now, now + 100);
      add(Mark{
          scene.thread, scene.name("noise"), no_name, Scene::origin + now, {{"x", noise(1'000)}}});
    }
  }
  template <typename Condition>
  void poll_until(Condition holds) {
    for (int tries = 0; tries < 60'000 && !holds(); ++tries) {
      capped.checkpoint();
      capped.poll();
      channel::sleep_for(millisecond);
    }
    ASSERT_TRUE(holds());
  }
  int snapshot(const fs::path& path) {
    std::optional<int> answer;
    capped.snapshot(status(), path, [&](int error_code) { answer = error_code; });
    poll_until([&] { return answer.has_value(); });
    return answer.value_or(-1);
  }
  void finish() { end_source(status()); }

  // All kernels are counted, and the timeline has each of the newest.
  void expect_all_in(const Held& held, std::size_t at_least) const {
    EXPECT_EQ(held.status.losses, Losses{});
    EXPECT_FALSE(held.status.truncated);
    EXPECT_EQ(held.totals ? held.totals->all_kernels().count : held.kernels.size(), kernels);
    ASSERT_GE(held.kernels.size(), at_least);
    Nanos expected = now - static_cast<Nanos>(held.kernels.size()) * millisecond;
    EXPECT_LE(expected, held.timeline_start);
    for (const Nanos time : held.kernels) ASSERT_EQ(time, expected += millisecond);
  }

  std::mt19937 random{1};
  Nanos now = test_start;
  std::uint64_t kernels = 0;
  std::uint64_t most_bytes = 0;
  RecordingFile file;
  Outputs outputs{[this](std::string_view packets) { capped.take(packets); }};
  CappedFile capped{file, test_cap, outputs, [this] { return status(); }};
  Scene scene{*this};
};

// Writes past this size fail, as on a full disk.
struct FileLimit {
  explicit FileLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit lower{bytes, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lower);
  }
  ~FileLimit() {
    setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);
  }

  rlimit before{};
  sighandler_t handler = std::signal(SIGXFSZ, SIG_IGN);
};

class Capped : public testing::Test {
 protected:
  Capped() { fs::create_directories(folder); }
  ~Capped() override { fs::remove_all(folder); }

  fs::path folder = fs::temp_directory_path() / channel::random_name();
  fs::path path = folder / "run.pftrace";
  fs::path copy = folder / "copy.pftrace";
};

TEST_F(Capped, AFileOfAnyLengthIsWithinItsCapAndCountsEverything) {
  for (const std::uint64_t bytes : {700'000, 900'000, 1'030'000, 1'500'000, 5'000'000}) {
    Flight flight(path);
    flight.write(bytes);
    flight.finish();
    const Held held(path);
    flight.expect_all_in(held, 300);
    EXPECT_LE(std::max(flight.most_bytes, fs::file_size(path)), test_cap);
    EXPECT_FALSE(bytes < test_cap / 8 * 6 && held.totals);
    EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
  }
}

TEST_F(Capped, WhatStillHoldsAtTheCutIsStatedAgain) {
  Flight flight(path);
  Scene& scene = flight.scene;
  const TrackId memory = scene.add_memory(scene.device);
  const TrackId sensors = scene.add_sensors("GPU-a");
  const TrackId heat = scene.add_sensor(sensors, SensorUse::temperature);
  scene.open("ended", 1);
  scene.close(2);
  scene.open("train", 3);
  flight.add(MemoryChange{memory, Scene::origin + 4, 1'000, 1'000});
  scene.sample(heat, 5, 71);
  flight.add(HealthChange{sensors, Scene::origin + 6, {HealthStatus::warning, 0.5, {"hot"}}});
  flight.add(Coverage{scene.process, Scene::origin + 7, false, SamplingUnit::step, 12, 50});
  flight.write(2 * test_cap);
  flight.add(MemoryChange{memory, Scene::origin + flight.now, 1'200, 200});
  scene.sample(heat, 8, 72);  // Older than the reading that was stated again.
  scene.close(flight.now);
  flight.finish();

  const Held held(path);
  flight.expect_all_in(held, 300);
  EXPECT_EQ(held.begins, (std::map<std::string, Nanos>{{"train", Scene::origin + 3}}));
  ASSERT_EQ(held.memory.size(), 2);
  EXPECT_EQ(held.memory[0].level_bytes, 1'000);
  EXPECT_EQ(held.memory[0].change_bytes, 0);
  EXPECT_EQ(held.memory[1].change_bytes, 200);
  ASSERT_EQ(held.samples.size(), 2);
  EXPECT_EQ(held.samples[0].value, 71);
  EXPECT_GT(held.samples[0].time, Scene::origin + 80 * second);
  EXPECT_EQ(held.health, HealthStatus::warning);
  ASSERT_EQ(held.coverage.size(), 1);
  EXPECT_EQ(held.coverage[0].number, 12);
}

TEST_F(Capped, TotalsThatDoNotFitAreFoldedWithTheirSumsExact) {
  Flight flight(path);
  for (Nanos kernel = 1; kernel < 10'000; ++kernel) {
    const Nanos time = kernel * 10'000;
    flight.scene.kernel(std::to_string(kernel) + flight.noise(150), time, time + kernel);
  }
  flight.finish();

  const Held held(path);
  EXPECT_LE(fs::file_size(path), test_cap);
  ASSERT_TRUE(held.totals);
  EXPECT_EQ(held.totals->all_kernels(), (Tally{9'999, 9'999 * 10'000 / 2}));
  const Ranking<KernelTotals> rows = ranked(held.totals->kernels);
  ASSERT_GT(rows.size(), 100);
  EXPECT_EQ(rows[0]->first.name.str(), "(other)");
  EXPECT_EQ(rows[1]->second.times.total(), 9'999);
  EXPECT_EQ(held.totals->losses[Loss::series_over_limit], 10'000 - rows.size());
  EXPECT_TRUE(held.has_note("totals_folded"));
}

TEST_F(Capped, NoCommandAndNoListOfEnginesOrDevicesTakesAFileOverItsCap) {
  Flight flight(path);
  flight.write(2 * test_cap);
  flight.outputs.analysis->end_source(flight.status());
  Summary totals = flight.outputs.analysis->summary();
  totals.sources[0].source.command = {flight.noise(2 * test_cap)};
  totals.devices.clear();
  for (Nanos busy_ns = 1; busy_ns <= 10'000; ++busy_ns) {
    totals.engines.push_back({.model = flight.noise(100), .steps = 1, .busy_ns = busy_ns});
    totals.devices.push_back(
        {.name = flight.noise(100), .first_work = 1, .last_work = second, .busy_ns = busy_ns});
  }
  flight.capped.finish(totals, flight.status());

  EXPECT_EQ(flight.file.error(), 0);
  EXPECT_LE(fs::file_size(path), test_cap);
  const Held held(path);
  ASSERT_TRUE(held.totals);
  Tally steps;
  for (const EngineSummary& each : held.totals->engines) steps.merge({each.steps, each.busy_ns});
  EXPECT_EQ(steps, (Tally{10'000, 10'000 * 10'001 / 2}));
  EXPECT_EQ(held.totals->engines.back().model, "(other)");
  EXPECT_EQ(held.totals->devices.back().busy_ns, 10'000);
  EXPECT_EQ(held.totals->losses[Loss::series_over_limit],
            2 * (10'000 - held.totals->devices.size()));
  EXPECT_TRUE(held.has_note("totals_folded"));
}

TEST_F(Capped, ARewriteRemovesTheOldDraftsOfOtherNamesThatNobodyHolds) {
  const RecordingFile held(folder / ".held.pftrace.wattline-part",
                           RecordingFile::IfExists::replace);
  for (const char* name : {".dead.pftrace.wattline-part", ".held.pftrace.wattline-part", ".mine"}) {
    std::ofstream(folder / name) << "half";
    fs::last_write_time(folder / name, fs::file_time_type::clock::now() - std::chrono::hours(2));
  }
  std::ofstream(folder / ".new.pftrace.wattline-part") << "half";
  Flight flight(path);
  flight.write(2 * test_cap);
  flight.finish();
  std::set<fs::path> left;
  for (const auto& each : fs::directory_iterator(folder)) left.insert(each.path().filename());
  EXPECT_EQ(left, (std::set<fs::path>{".held.pftrace.wattline-part", ".mine",
                                      ".new.pftrace.wattline-part", "run.pftrace"}));
}

TEST_F(Capped, ResumesWithItsTotalsAfterALongTimeWithoutRoom) {
  Flight flight(path);
  flight.write(200'000);
  {
    const FileLimit full(1);
    flight.write(10 * test_cap);
  }
  const Held cut(path);
  EXPECT_TRUE(cut.status.truncated);
  EXPECT_FALSE(cut.has_note("damaged"));
  EXPECT_GT(cut.kernels.size(), 100);

  flight.poll_until([&] { return Held(path).totals.has_value(); });
  flight.write(100'000);
  flight.finish();
  const Held held(path);
  flight.expect_all_in(held, 300);
  EXPECT_TRUE(held.has_note("recording_interrupted"));
  EXPECT_EQ(flight.file.error(), 0);
}

TEST_F(Capped, AFileThatCannotBeReplacedStopsAtItsCapAndSaysWhy) {
  fs::create_directory(folder / "gone");
  Flight flight(folder / "gone/run.pftrace");
  fs::rename(folder / "gone/run.pftrace", path);
  fs::remove(folder / "gone");
  flight.write(2 * test_cap);
  flight.finish();
  EXPECT_EQ(flight.file.error(), ENOENT);
  EXPECT_LE(fs::file_size(path), test_cap);
  const Held held(path);
  EXPECT_TRUE(held.status.truncated);
  EXPECT_EQ(held.status.losses, Losses{});
}

TEST_F(Capped, AFileThatWasMovedStaysAndAStrangerInItsPlaceToo) {
  Flight flight(path);
  flight.write(100'000);
  fs::rename(path, copy);
  std::ofstream(path) << "mine";
  flight.write(2 * test_cap);
  flight.finish();
  EXPECT_EQ(fs::file_size(path), 4);
  EXPECT_EQ(Held(copy).kernels.front(), test_start + millisecond);
  EXPECT_EQ(fs::path(flight.file.path()).filename(), "run-2.pftrace");
  flight.expect_all_in(Held(flight.file.path()), 300);
}

TEST_F(Capped, AFileThatWasDeletedOrEmptiedComesBackWithItsTotals) {
  for (const bool is_deleted : {true, false}) {
    Flight flight(path);
    flight.write(300'000);
    is_deleted ? void(fs::remove(path)) : fs::resize_file(path, 0);
    flight.write(200'000);
    flight.poll_until([&] { return fs::exists(path) && fs::file_size(path) > 0; });
    flight.write(100'000);
    flight.finish();
    flight.expect_all_in(Held(path), 100);
  }
}

TEST_F(Capped, ASnapshotIsWholeAndLeavesTheRecordingAsItWas) {
  for (const fs::path& output : {path, fs::path("/dev/null")}) {
    Flight flight(output);
    flight.scene.open("train", 3);
    for (const std::uint64_t bytes : {100'000, 2'000'000, 8'000'000}) {
      flight.write(bytes);
      ASSERT_EQ(flight.snapshot(copy), 0);
      const Held held(copy);
      flight.expect_all_in(held, 100);
      EXPECT_TRUE(held.begins.contains("train"));
      EXPECT_LE(fs::file_size(copy), test_cap);
    }
    flight.scene.close(flight.now);
    flight.finish();
    EXPECT_EQ(flight.file.error(), 0);
    if (output == path) flight.expect_all_in(Held(path), 300);
  }
}

TEST_F(Capped, ASnapshotReplacesNoRecordingInUseAndNoDevice) {
  Flight flight(path);
  EXPECT_EQ(flight.snapshot(path), EBUSY);
  EXPECT_EQ(flight.snapshot("/dev/null"), EINVAL);
  EXPECT_EQ(flight.snapshot(folder), EISDIR);
  EXPECT_EQ(flight.snapshot(folder / "nowhere/copy.pftrace"), ENOENT);
}

TEST_F(Capped, AFileCutBeforeItsTotalsSaysThatTheyAreLost) {
  Flight flight(path);
  flight.write(1'100'000);
  flight.finish();
  fs::resize_file(path, 50'000);
  const Held held(path);
  EXPECT_TRUE(held.has_note("totals_lost"));
  EXPECT_TRUE(held.status.truncated);
}

}  // namespace
}  // namespace wattline::collector
