#include <gtest/gtest.h>

#include <algorithm>

#include "formats/perfetto/reader.h"
#include "formats/perfetto/writer.h"
#include "model/bounds.h"
#include "support/dice.h"
#include "support/scene.h"
#include "support/serving_transcript.h"

namespace wattline::perfetto {
namespace {

struct ServingScene : Scene {
  using Scene::Scene;

  TrackId add(Track track) { return catalog.tracks.add(std::move(track), losses); }
  TrackId add_account(TrackId parent, const std::string& tenant, std::int64_t number = 0) {
    return add({TrackKind::account, parent, "", number, "", 0, {{"tenant", tenant}}});
  }

  TrackId engine = add({TrackKind::engine, process, "llama", 0, std::string(900, 'u') + ",GPU-b"});
  TrackId second_engine = add({TrackKind::engine, process, "draft"});
  std::array<TrackId, 3> accounts{add_account(engine, "acme"), add_account(engine, "\xff\n"),
                                  add_account(engine, "(other)", 1)};
  TrackId account = accounts[0];
  TrackId second_account = add_account(second_engine, "acme");
};

std::vector<StepPart> any_parts(Dice& dice, const ServingScene& scene, std::size_t count) {
  const auto tokens = [&] {
    return static_cast<std::uint32_t>(dice.between(0, UINT32_MAX) >> dice.between(0, 32));
  };
  std::vector<StepPart> parts;
  while (parts.size() < count) {
    const std::uint32_t prefill = dice.one_in(2) ? tokens() : 0;
    const RequestNumber high = dice.one_in(2) ? dice.engine()() << 16 : 0;
    parts.push_back({high + parts.size() + 1, scene.accounts[dice.between(0, 2)], tokens(), prefill,
                     prefill / 2, tokens(), 1});
  }
  std::ranges::shuffle(parts, dice.engine());
  return parts;
}

// The same records each time. They keep the guarantees of model/serving.h, and make no more sense.
void play_serving(RecordSink& sink, std::uint64_t rounds, const std::function<void()>& pause) {
  Dice dice;
  ServingScene scene(sink);
  const auto count = [&] { return dice.engine()() >> dice.between(0, 63); };
  const auto any_tokens = [&] {
    const std::uint64_t prompt = count();
    return TokenCounts{prompt, prompt / 3, count(), count(), count(), count(), count()};
  };
  for (std::uint64_t round = 1; round <= rounds; ++round) {
    const Nanos now = Scene::origin + static_cast<Nanos>(round) * 1'000;
    const auto account = [&] { return scene.accounts[dice.between(0, 2)]; };
    const auto number = [&] { return static_cast<RequestNumber>(dice.between(1, 12)); };
    const auto maybe = [&](Nanos time) { return dice.one_in(3) ? 0 : time; };
    const std::string id(dice.between(0, 1) * dice.between(1, limits::request_id_bytes), '\0');
    sink.add(RequestBegin{account(), number(), now - dice.between(0, 5'000), id, UINT32_MAX,
                          static_cast<std::uint32_t>(count())});
    const auto parts = any_parts(dice, scene, dice.between(0, 12));
    sink.add(EngineStep{scene.engine, 2 * round, now - dice.between(0, 3'000), now, parts});
    const StepPart other{round, scene.second_account};
    sink.add(EngineStep{scene.second_engine, round, 1, now - 7, {&other, 1}});
    if (dice.one_in(10)) pause();
    sink.add(Preemption{account(), number(), now});
    sink.add(RequestEnd{account(), number(), now - 90, now, id,
                        static_cast<Outcome>(dice.between(0, 3)), any_tokens(), count(),
                        maybe(now - 90), maybe(now - 30), maybe(now)});
    sink.add(AccountTotal{account(), {{count(), count(), 0, count()}, count(), any_tokens()}});
  }
  scene.finish();
}

ServingTranscript serving_in(std::string_view bytes) {
  MemoryInput input(bytes);
  ServingTranscript transcript;
  read_trace(input, transcript);
  return transcript;
}

class StoredServing : public testing::Test {
 protected:
  void record(std::uint64_t rounds) {
    Writer writer([&](std::string_view packets) { file += packets; });
    play_serving(writer, rounds, [&] { writer.checkpoint({}); });
    play_serving(written, rounds, [] {});
  }

  std::string file;
  ServingTranscript written;
};

TEST_F(StoredServing, KeepsEveryFieldOfEveryRecord) {
  record(300);
  const ServingTranscript read = serving_in(file);
  EXPECT_EQ(read.lines, written.lines);
  EXPECT_EQ(read.status.losses, Losses{});
  EXPECT_EQ(read.others, 0);
  EXPECT_EQ(read.track_count, 7);  // A process, two engines and four accounts.
}

TEST_F(StoredServing, SurvivesAMergeOfTwoSources) {
  record(30);
  std::string merged;
  Writer writer([&](std::string_view packets) { merged += packets; });
  const std::string both = file + file;
  MemoryInput input(both);
  read_trace(input, writer);
  play_serving(written, 30, [] {});
  EXPECT_EQ(serving_in(merged).lines, written.lines);
}

TEST_F(StoredServing, GivesTheFirstRecordsWhereverTheFileIsCut) {
  record(20);
  std::size_t most = 0;
  for (std::size_t size = 100; size < file.size() - 20; size += 211) {
    const ServingTranscript read = serving_in(std::string_view(file).substr(0, size));
    ASSERT_TRUE(std::equal(read.lines.begin(), read.lines.end(), written.lines.begin())) << size;
    ASSERT_EQ(read.status.losses, Losses{}) << size;
    most = read.lines.size();
  }
  EXPECT_GT(most, written.lines.size() * 8 / 10);
}

TEST_F(StoredServing, ReadsTheChunksAfterAFirstThatIsDamaged) {
  record(100);
  file[300] ^= 0x55;
  const ServingTranscript read = serving_in(file);
  EXPECT_GT(read.lines.size(), written.lines.size() / 2);
  EXPECT_LT(read.lines.size(), written.lines.size());
  EXPECT_TRUE(std::equal(read.lines.rbegin(), read.lines.rend(), written.lines.rbegin()));
  EXPECT_EQ(read.status.losses, Losses{});
}

// The writer checks nothing, so it can make what only a faulty one would.
class ServingFile : public testing::Test {
 protected:
  // The number of records that are read back, and of those that are counted instead.
  std::pair<std::size_t, std::uint64_t> outcome(Loss loss) {
    scene.finish();
    const ServingTranscript read = serving_in(file);
    return {read.lines.size(), read.status.losses[loss]};
  }
  void step(std::uint64_t number, const std::vector<StepPart>& parts, Nanos start = 5,
            Nanos end = 9) {
    writer.add(EngineStep{scene.engine, number, start, end, parts});
  }

  std::string file;
  std::size_t largest_piece = 0;
  Writer writer{[this](std::string_view packets) {
    file += packets;
    largest_piece = std::max(largest_piece, packets.size());
  }};
  ServingScene scene{writer};
  TrackId account = scene.account;
};

TEST_F(ServingFile, TheLargestStepsAreWholeAndFitPerfettosLimit) {
  Dice dice;
  ServingTranscript written;
  written.begin_source({}, scene.catalog);
  for (const std::size_t count : {4'096UL, 4'097UL, limits::requests_per_step}) {
    const std::vector<StepPart> parts = any_parts(dice, scene, count);
    step(count, parts);
    written.add(EngineStep{scene.engine, count, 5, 9, parts});
  }
  scene.finish();
  EXPECT_TRUE(serving_in(file).lines == written.lines);
  EXPECT_LT(largest_piece, 512'000);
}

TEST_F(ServingFile, MoreRequestsThanThereMayBeTracksAreAllRead) {
  constexpr std::size_t requests = limits::tracks + 1;
  for (RequestNumber number = 1; number <= requests; ++number) {
    // Slowly enough for each to be drawn.
    writer.add(RequestBegin{account, number, static_cast<Nanos>(number) * second, "a"});
  }
  scene.finish();
  const ServingTranscript read = serving_in(file);
  EXPECT_EQ(read.lines.size(), requests);
  EXPECT_EQ(read.track_count, 3);
  EXPECT_EQ(read.others, 0);
  EXPECT_EQ(read.status.losses, Losses{});
}

TEST_F(ServingFile, ACutSourceEndsWithItsLastStep) {
  step(1, {}, Scene::origin, Scene::origin + 70);
  writer.checkpoint({});
  EXPECT_EQ(serving_in(file).status.end, Scene::origin + 70);
}

TEST_F(ServingFile, StepsThatBreakAGuaranteeAreCounted) {
  Dice dice;
  step(2, {{1, account}});
  step(2, {});
  step(3, {{7, account}, {5, account}, {7, account}});
  step(4, {{0, account}});
  step(5, {{1, scene.second_account}});
  step(6, {{1, scene.engine}});
  step(7, {{1, scene.thread}});
  step(8, {{.request = 1, .account = account, .prefill_tokens = 1, .redone_tokens = 2}});
  step(9, any_parts(dice, scene, limits::requests_per_step + 1));
  step(10, {{1, account}});
  EXPECT_EQ(outcome(Loss::malformed_records), std::pair(2UL, 8UL));
}

TEST_F(ServingFile, RequestsThatBreakAGuaranteeAreCounted) {
  const std::string long_id(limits::request_id_bytes + 1, 'x');
  writer.add(RequestBegin{account, 0, 5, "a"});
  writer.add(RequestBegin{account, 1, 5, long_id});
  writer.add(RequestBegin{account, 2, 5, "a", 3, 4});
  writer.add(RequestEnd{account, 3, 5, 9, "a", static_cast<Outcome>(4)});
  writer.add(RequestEnd{account, 4, 5, 9, "a", Outcome::failed, {3, 4}});
  writer.add(AccountTotal{account, {.tokens = {3, 4}}});
  EXPECT_EQ(outcome(Loss::malformed_records), std::pair(0UL, 6UL));
}

TEST_F(ServingFile, ImpossibleTimesAreCounted) {
  for (const Nanos time : {Nanos{0}, Nanos{-1}, end_of_time, Nanos{INT64_MIN}}) {
    writer.add(RequestBegin{account, 1, time, "a"});
    writer.add(Preemption{account, 1, time});
    writer.add(RequestEnd{account, 1, 5, time, "a"});
    step(1, {}, 5, time);
  }
  writer.add(RequestEnd{account, 1, 5, 9, "a", Outcome::completed, {}, 1, 4});
  writer.add(RequestEnd{account, 1, 5, 9, "a", Outcome::completed, {}, 1, 7, 6});
  writer.add(RequestEnd{account, 1, 5, 9, "a", Outcome::completed, {}, 1, 6, 7, 10});
  EXPECT_EQ(outcome(Loss::invalid_timestamps), std::pair(0UL, 19UL));
}

TEST_F(ServingFile, AStepThatEndsBeforeTheOneBeforeIsCounted) {
  step(1, {}, 5, 9);
  step(2, {}, 5, 8);
  EXPECT_EQ(outcome(Loss::late_records), std::pair(1UL, 1UL));
}

TEST_F(ServingFile, RecordsNeedTheirKindOfTrackInItsPlace) {
  writer.add(Preemption{scene.engine, 1, 5});
  writer.add(Preemption{scene.thread, 1, 5});
  writer.add(EngineStep{account, 1, 5, 9, {}});
  writer.add(Mark{scene.engine, no_name, no_name, 5});
  // These two count for their tracks too.
  writer.add(Preemption{scene.add_account(scene.process, "acme"), 1, 5});
  writer.add(EngineStep{scene.add({TrackKind::engine, scene.thread}), 1, 5, 9, {}});
  EXPECT_EQ(outcome(Loss::malformed_records), std::pair(0UL, 8UL));
}

TEST_F(ServingFile, RecordsWithoutATrackAreCounted) {
  writer.add(Preemption{no_track, 1, 5});
  step(1, {{1, no_track}});
  EXPECT_EQ(outcome(Loss::tracks_over_limit), std::pair(0UL, 2UL));
}

}  // namespace
}  // namespace wattline::perfetto
