#include "model/hangs.h"

#include <gtest/gtest.h>

#include <csignal>
#include <deque>
#include <random>

#include "analysis/hangs/find_hangs.h"
#include "analysis/hangs/progress_log.h"

namespace wattline::hangs {
namespace {

using Ranks = std::vector<std::int64_t>;
using enum CollectivePhase;

constexpr Nanos step = 100 * millisecond;
constexpr std::uint32_t usual_steps = 20;
constexpr Nanos stall = (usual_steps + 1) * step;  // When the next collective is due.
constexpr const char* nccl_kernel = "ncclDevKernel_AllReduce_Sum_f32_RING_LL";

// One rank's recording. Its times count from its `origin`.
struct Recorded {
  Recorded(int rank, std::uint32_t world, Nanos ahead, const std::string& job)
      : origin(1'700'000'000 * second + ahead) {
    const std::string host = "node" + std::to_string(rank);
    process = catalog.tracks.add({TrackKind::process,
                                  no_track,
                                  "python",
                                  40 + rank,
                                  host,
                                  0,
                                  {{"job", job}, {"rank", rank}}},
                                 losses);
    thread = catalog.tracks.add({TrackKind::thread, process, "main", 40 + rank}, losses);
    stream = add_stream_track(
        catalog.tracks, add_device_track(catalog.tracks, {.parent = process}, losses), 7, losses);
    source.source = {"wattline", host, {}, origin};
    log.add(GroupMembers{process, no_name, world});
    log.add(GroupMembers{process, name("0"), world});
  }

  NameId name(std::string_view text) { return catalog.names.intern(text, NamePool::host, losses); }
  void say(CollectivePhase phase, std::uint32_t sequence, Nanos time, const char* group = "0",
           const char* operation = "all_reduce") {
    log.add(CollectiveEvent{thread, name(operation), name(group), sequence, phase, origin + time});
  }
  void begin(const std::string& operation, Nanos time) {
    say(entered, 0, time, "0", operation.c_str());
  }
  void exchange(const std::string& operation, Nanos from, Nanos to,
                CollectivePhase ending = completed) {
    begin(operation, from);
    say(ending, 0, to, "0", operation.c_str());
  }
  void enqueue(std::uint32_t sequence, Nanos time, bool is_traced = false) {
    say(entered, sequence, time);
    say(enqueued, sequence, time + 30);
    if (!is_traced) return;
    log.add(Call{thread, name("launch"), origin + time + 10, origin + time + 20, sequence,
                 CallKind::launch});
  }
  void kernel(std::uint32_t correlation, Nanos start, Nanos end) {
    log.add(Work{stream, name(nccl_kernel), origin + start, origin + end, correlation});
  }
  void run(CollectivePhase ending, std::uint32_t steps = usual_steps) {
    for (std::uint32_t sequence = 1; sequence <= steps; ++sequence) {
      say(entered, sequence, sequence * step);
      say(ending, sequence, sequence * step + millisecond);
    }
  }
  void open(const char* range, Nanos time) {
    log.add(SpanBegin{thread, name(range), no_name, SpanKind::range, origin + time});
  }
  void mark(std::string_view state, Nanos time) {
    log.add(Mark{process, name(state), no_name, origin + time});
  }
  void end(const ProcessEnding& how, Nanos time) {
    log.add(Mark{process, name(process_ended), no_name, origin + time, how.properties()});
  }

  Nanos origin;
  Catalog catalog;
  Losses losses;
  ProgressLog log{catalog};
  TrackId process, thread, stream;
  SourceSummary source;
  std::optional<Nanos> cut_at;
};

class HangsTest : public testing::Test {
 protected:
  // Their clocks are a minute apart, unless they are told otherwise.
  void start(int ranks, std::optional<CollectivePhase> ending, Nanos apart = 60 * second) {
    for (int rank = 0; rank < ranks; ++rank) {
      job.emplace_back(rank, ranks, rank * apart, "7");
      if (ending) job.back().run(*ending);
    }
  }
  void wait(const Ranks& ranks, const char* group = "0", std::uint32_t sequence = usual_steps + 1) {
    for (const std::int64_t rank : ranks) job[rank].say(entered, sequence, stall, group);
  }
  std::vector<Hang> found(Nanos end = stall + 30 * second) {
    summary = {};
    for (Recorded& each : job) {
      each.source.status.end = each.origin + each.cut_at.value_or(end);
      summary.sources.push_back(each.source);
      summary.sources.back().rank_progress = each.log.finish(each.source);
    }
    const auto hangs = find_hangs(summary);
    return hangs ? hangs->all : std::vector<Hang>{};
  }
  Hang only(Nanos end = stall + 30 * second) {
    std::vector<Hang> all = found(end);
    EXPECT_EQ(all.size(), 1U);
    return all.at(0);
  }

  std::deque<Recorded> job;
  Summary summary;
};

TEST_F(HangsTest, NamesTheRankThatDidNotEnterAndWhatItWasIn) {
  start(4, completed);
  wait({0, 1, 3});
  job[2].open("step", stall - 50 * millisecond);
  job[2].open("load", stall - 50 * millisecond);
  const Hang hang = only();
  EXPECT_EQ(hang.kind, HangKind::not_entered);
  EXPECT_EQ(hang.sequence, usual_steps + 1);
  EXPECT_EQ(hang.waited_ns, 30 * second);
  EXPECT_TRUE(hang.is_ongoing);
  EXPECT_EQ(hang.ranks_with(Attendance::entered), (Ranks{0, 1, 3}));
  EXPECT_EQ(hang.ranks_with(Attendance::not_entered), Ranks{2});
  EXPECT_EQ(hang.root_ranks, Ranks{2});
  ASSERT_EQ(hang.ranks[2].open_spans.size(), 2U);
  EXPECT_EQ(hang.ranks[2].open_spans[1].name.str(), "load");
}

TEST_F(HangsTest, KeepsARangeThatAHandlerClosedAtTheEnd) {
  start(2, completed);
  wait({0});
  job[1].open("load", stall);
  job[1].log.add(SpanEnd{job[1].thread, job[1].origin + stall + 29 * second});
  job[1].mark(process_finished, stall + 29 * second);
  const Hang hang = only();
  EXPECT_EQ(hang.ranks[1].open_spans.at(0).name.str(), "load");
  EXPECT_EQ(hang.ranks[1].ending, "exited with status 0");
}

TEST_F(HangsTest, CallsARankUnknownWhoseRecordingCannotTell) {
  start(6, completed);
  job.pop_back();
  wait({0});
  job[1].cut_at = stall + second;
  job[2].source.status.losses.add(Loss::dropped_records);
  job[3].mark(process_switched_off, stall - millisecond);
  job[4].source.status.add_note({"collectives_stopped", ""});
  const Hang hang = only();
  EXPECT_EQ(hang.kind, HangKind::unknown);
  EXPECT_EQ(hang.ranks_with(Attendance::unknown), (Ranks{1, 2, 3, 4}));
  EXPECT_EQ(hang.unrecorded_ranks, Ranks{5});
  EXPECT_EQ(hang.root_ranks, Ranks{});
}

TEST_F(HangsTest, FindsNoneInAWindowThatLacksTheEnd) {
  start(2, completed);
  wait({0});
  for (Recorded& each : job) each.source.window.from = each.origin + stall + second;
  EXPECT_EQ(found().size(), 1U);
  job[1].source.window.to = job[1].origin + stall + 20 * second;
  EXPECT_TRUE(found().empty());
  for (Recorded& each : job) each.source.window = {each.origin + stall + 40 * second};
  EXPECT_TRUE(found().empty());
}

TEST_F(HangsTest, NamesAMemberThatNeverUsedTheGroup) {
  start(3, completed, 0);
  job[0].log.add(GroupMembers{job[0].process, job[0].name("pair"), 2, {}, {0, 2}});
  wait({0}, "pair", 1);
  const Hang hang = only();
  EXPECT_EQ(hang.ranks_with(Attendance::not_entered), Ranks{2});
  EXPECT_EQ(hang.ranks.size(), 2U);
}

TEST_F(HangsTest, TakesATimeoutForAHangThoughAnEarlierPauseWasLonger) {
  start(2, enqueued);
  for (Recorded& each : job) each.enqueue(usual_steps + 1, 1'800 * second);
  job[0].enqueue(usual_steps + 2, 1'801 * second);
  EXPECT_TRUE(found(2'400 * second).empty());
  job[0].end({.signal = SIGABRT}, 2'401 * second);
  EXPECT_EQ(only(2'402 * second).root_ranks, Ranks{1});
}

TEST_F(HangsTest, FindsNoneInAShortWaitOrOneThatCompleted) {
  start(2, completed);
  wait({0});
  EXPECT_TRUE(found(stall + second).empty());
  job[0].say(completed, usual_steps + 1, stall + 20 * second);
  EXPECT_TRUE(found().empty());
}

TEST_F(HangsTest, FindsNoneInAWaitAsLongAsAnEarlierOne) {
  start(2, completed);
  for (Recorded& each : job) {
    each.say(entered, usual_steps + 1, stall);
    each.say(completed, usual_steps + 1, stall + 60 * second);
  }
  job[0].say(entered, usual_steps + 2, stall + 100 * second);
  EXPECT_TRUE(found(stall + 190 * second).empty());
  EXPECT_EQ(only(stall + 230 * second).waited_ns, 130 * second);
}

TEST_F(HangsTest, WaitsLongerAtTheFirstCollective) {
  start(2, std::nullopt, 0);
  wait({0}, "0", 1);
  EXPECT_TRUE(found(stall + 5 * second).empty());
  EXPECT_EQ(only().ranks_with(Attendance::not_entered), Ranks{1});
}

TEST_F(HangsTest, FindsNoneWhereAnEndWasDropped) {
  start(2, completed);
  wait({0});
  job[0].source.status.losses.add(Loss::dropped_records);
  job[1].source.status.losses.add(Loss::dropped_records);
  EXPECT_TRUE(found().empty());
}

TEST_F(HangsTest, FindsNoneInAJobKilledInItsStride) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    for (const CollectivePhase ending : {completed, enqueued, failed}) {
      job.clear();
      start(3, ending == failed ? completed : ending);
      wait({0, 1});
      if (ending != completed) job[0].say(ending, usual_steps + 1, stall + millisecond);
      job[2].end({.signal = signal}, stall - millisecond);
      job[0].end({.signal = signal}, stall + 2 * millisecond);
      job[1].end({.signal = signal}, stall + 3 * second);
      EXPECT_TRUE(found().empty()) << signal;
    }
  }
}

TEST_F(HangsTest, FindsNoneInHealthyJobsOfAnyPaceWhereverTheirRecordingsEnd) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937_64 dice(seed);
    const auto below = [&](Nanos bound) { return static_cast<Nanos>(dice() % bound); };
    const Nanos pace = (10 * millisecond) << below(13);
    const CollectivePhase ending = seed % 2 == 0 ? completed : enqueued;
    const bool is_killed = seed % 4 < 2;
    const Nanos killed_at = 20 * pace + below(20 * pace);
    job.clear();
    start(2 + static_cast<int>(below(4)), std::nullopt, below(60 * second));
    for (Recorded& each : job) each.cut_at = is_killed ? killed_at : 20 * pace + below(20 * pace);
    Nanos began = 0;
    for (std::uint32_t sequence = 1; sequence <= 40; ++sequence) {
      const Nanos done = began + pace + pace / 4;
      for (Recorded& each : job) {
        const Nanos arrival = began + pace + below(pace / 5);
        const Nanos left = ending == completed ? done : arrival + 30;
        if (arrival < each.cut_at) each.say(entered, sequence, arrival);
        if (left < each.cut_at) each.say(ending, sequence, left);
      }
      began = done;
    }
    for (Recorded& each : job) {
      if (is_killed) each.end({.signal = SIGKILL}, killed_at);
    }
    EXPECT_TRUE(found().empty()) << seed;
  }
}

TEST_F(HangsTest, FindsNoneInAJobThatIsSuspended) {
  start(2, completed);
  wait({0});
  for (Recorded& each : job) each.mark(process_stopped, stall + second);
  EXPECT_TRUE(found().empty());
}

TEST_F(HangsTest, FindsNoneInASlowJobThatIsEndedOrSuspendedDuringAUsualWait) {
  for (const bool is_suspended : {false, true}) {
    job.clear();
    start(2, completed);
    for (Recorded& each : job) {
      each.say(entered, usual_steps + 1, stall);
      each.say(completed, usual_steps + 1, stall + 60 * second);
    }
    job[0].say(entered, usual_steps + 2, stall + 61 * second);
    for (const int rank : {0, 1}) {
      const Nanos time = stall + 90 * second - rank * millisecond;
      is_suspended ? job[rank].mark(process_stopped, time)
                   : job[rank].end({.signal = SIGTERM}, time);
    }
    EXPECT_TRUE(found(stall + 900 * second).empty()) << is_suspended;
  }
}

TEST_F(HangsTest, NamesARankThatCrashedThoughNobodyWaitedLong) {
  start(2, completed);
  job[1].end({.signal = SIGSEGV}, stall - millisecond);
  wait({0});
  job[0].say(failed, usual_steps + 1, stall + millisecond);
  job[0].end({.exit_status = 1}, stall + step);
  const Hang hang = only();
  EXPECT_EQ(hang.kind, HangKind::rank_lost);
  EXPECT_EQ(hang.ranks[1].ending, "crashed with SIGSEGV");
}

TEST_F(HangsTest, NamesARankThatWasStoppedInsideTheCollective) {
  start(3, completed);
  wait({0, 1, 2});
  job[1].mark(process_stopped, stall + step);
  const Hang hang = only();
  EXPECT_EQ(hang.kind, HangKind::all_entered);
  EXPECT_EQ(hang.root_ranks, Ranks{1});
}

TEST_F(HangsTest, NamesRanksThatEnteredAnotherOperation) {
  start(3, completed);
  wait({0, 2});
  job[1].say(entered, usual_steps + 1, stall, "0", "broadcast");
  const Hang hang = only();
  EXPECT_EQ(hang.kind, HangKind::mismatch);
  EXPECT_EQ(hang.root_ranks, Ranks{1});
}

TEST_F(HangsTest, FollowsAWaitToItsRoot) {
  start(3, completed);
  for (const int rank : {0, 1}) {
    job[rank].log.add(GroupMembers{job[rank].process, job[rank].name("pair"), 2, {}, {0, 1}});
  }
  for (const int rank : {1, 2}) {
    job[rank].log.add(GroupMembers{job[rank].process, job[rank].name("zone"), 2, {}, {1, 2}});
  }
  wait({0}, "pair", 1);
  wait({1}, "zone", 1);
  for (Recorded& each : job) each.source.source.start = 0;
  const std::vector<Hang> all = found(stall + 300 * second);
  ASSERT_EQ(all.size(), 2U);
  EXPECT_EQ(all[0].group, "zone");
  EXPECT_EQ(all[1].ranks[1].waits_in, 0U);
  EXPECT_EQ(all[1].root_ranks, Ranks{2});
  EXPECT_FALSE(all[1].is_in_cycle);
}

TEST_F(HangsTest, ShowsACycle) {
  start(2, completed, 0);
  for (Recorded& each : job) each.log.add(GroupMembers{each.process, each.name("other"), 2});
  wait({0});
  wait({1}, "other", 1);
  const std::vector<Hang> all = found();
  ASSERT_EQ(all.size(), 2U);
  EXPECT_TRUE(all[0].is_in_cycle && all[1].is_in_cycle);
  EXPECT_EQ(all[0].root_ranks, Ranks{});
}

TEST_F(HangsTest, KeepsJobsApart) {
  start(2, completed);
  wait({0});
  job.emplace_back(1, 2, 60 * second, "8").run(completed, 2 * usual_steps);
  EXPECT_EQ(only().job, "7");
}

TEST_F(HangsTest, FindsTheFirstThatAHostRanPast) {
  start(2, enqueued);
  for (std::uint32_t more = 1; more <= 100; ++more)
    job[0].enqueue(usual_steps + more, stall + more);
  const Hang hang = only();
  EXPECT_EQ(hang.sequence, usual_steps + 1);
  EXPECT_EQ(hang.ranks_with(Attendance::not_entered), Ranks{1});
}

TEST_F(HangsTest, CountsNoCollectiveTwiceThatNcclReportsToo) {
  start(2, enqueued);
  for (Recorded& each : job) each.log.add(GroupMembers{each.process, each.name("nccl:1"), 2});
  wait({0});
  job[0].say(entered, 1, stall + 1, "nccl:1");
  job[0].say(enqueued, 1, stall + 2, "nccl:1");
  job[0].say(enqueued, usual_steps + 1, stall + 3);
  EXPECT_EQ(only().group, "0");
}

TEST_F(HangsTest, FindsNoneWhereAllHaveEnqueuedTheSame) {
  start(2, enqueued);
  EXPECT_TRUE(found().empty());
}

TEST_F(HangsTest, FindsNoneInFilesThatWereCutAtDifferentTimes) {
  start(2, std::nullopt);
  job[0].run(enqueued);
  job[1].run(enqueued, usual_steps / 2);
  job[1].cut_at = usual_steps / 2 * step + millisecond;
  EXPECT_TRUE(found().empty());
}

TEST_F(HangsTest, FindsNoneWhereAKernelShowsThatAllCame) {
  start(2, enqueued);
  job[0].enqueue(usual_steps + 1, stall, true);
  job[0].kernel(usual_steps + 1, stall + 100, stall + 10 * second);
  EXPECT_TRUE(found().empty());
}

TEST_F(HangsTest, TakesAKernelThatAWatchdogEndedForAWait) {
  start(2, enqueued);
  job[0].enqueue(usual_steps + 1, stall, true);
  job[0].kernel(usual_steps + 1, stall + 100, stall + 20 * second);
  job[0].end({.signal = SIGABRT}, stall + 21 * second);
  EXPECT_EQ(only().ranks_with(Attendance::not_entered), Ranks{1});
}

TEST_F(HangsTest, TakesLaunchesWithNoKernelForAHangOnlyInsideAStep) {
  for (const bool is_in_step : {false, true}) {
    job.clear();
    start(2, enqueued);
    for (Recorded& each : job) {
      if (is_in_step) each.open("step", stall - millisecond);
      each.enqueue(usual_steps + 1, stall, true);
    }
    EXPECT_EQ(found().size(), is_in_step ? 1U : 0U);
  }
}

TEST_F(HangsTest, FindsOneInKernelsAloneOnlyIfTheOtherTraceCoversIt) {
  start(2, std::nullopt, 40 * millisecond);
  for (Recorded& each : job) {
    for (std::uint32_t at = 1; at <= usual_steps; ++at) each.kernel(at, at * step, at * step + 900);
  }
  job[0].kernel(usual_steps + 1, stall, stall + 29 * second);
  EXPECT_EQ(only().ranks_with(Attendance::not_entered), Ranks{1});
  job[1].cut_at = stall + 28 * second;
  EXPECT_TRUE(found().empty());
  job[1].cut_at.reset();
  job[1].kernel(usual_steps + 1, stall + 29 * second - 900, stall + 29 * second);
  EXPECT_TRUE(found().empty());
}

// Stages that have passed work down the line at each of the usual steps, on one clock.
class PipelineTest : public HangsTest {
 protected:
  static std::string to(int rank) { return "send to " + std::to_string(rank); }
  static std::string from(int rank) { return "recv from " + std::to_string(rank); }

  void start_pipeline(int ranks = 4) {
    job.clear();
    start(ranks, std::nullopt, 0);
    for (Nanos time = step; time < stall; time += step) {
      for (int rank = 1; rank < ranks; ++rank) pass(rank - 1, rank, time + rank * millisecond);
    }
  }
  void pass(int sender, int receiver, Nanos time) {
    job[sender].exchange(to(receiver), time, time + 100);
    job[receiver].exchange(from(sender), time, time + 100);
  }
  void wait_around_stage_2() {
    job[0].begin(to(1), stall + 2);
    job[1].begin(to(2), stall + 1);
    job[3].begin(from(2), stall);
  }
};

TEST_F(PipelineTest, NamesTheStageThatSleepsAndWhatItWasIn) {
  start_pipeline();
  wait_around_stage_2();
  EXPECT_TRUE(found(stall + second).empty());
  job[2].open("load", stall);
  const Hang hang = only();
  EXPECT_EQ(hang.kind, HangKind::not_entered);
  EXPECT_EQ(hang.operation.str(), "recv");
  EXPECT_EQ(hang.waited_ns, 30 * second);
  EXPECT_EQ(hang.ranks_with(Attendance::entered), (Ranks{0, 1, 3}));
  EXPECT_EQ(hang.root_ranks, Ranks{2});
  EXPECT_EQ(hang.ranks[0].peer, 1);
  EXPECT_EQ(hang.ranks[2].open_spans.at(0).name.str(), "load");
  EXPECT_TRUE(hang.is_ongoing && !hang.is_in_cycle);
}

TEST_F(PipelineTest, TakesTwiceTheLongestEarlierWaitUnlessAStageIsStopped) {
  start_pipeline(2);
  job[0].exchange(to(1), stall + 60 * second, stall + 60 * second);
  job[1].exchange(from(0), stall, stall + 60 * second);
  job[1].begin(from(0), stall + 100 * second);
  EXPECT_TRUE(found(stall + 219 * second).empty());
  EXPECT_EQ(only(stall + 221 * second).root_ranks, Ranks{0});
  job[0].mark(process_stopped, stall + 101 * second);
  EXPECT_EQ(only(stall + 103 * second).root_ranks, Ranks{0});
  job[1].mark(process_stopped, stall + 150 * second);
  EXPECT_TRUE(found(stall + 900 * second).empty());
}

TEST_F(PipelineTest, NamesAStageThatWasStoppedInsideItsOwnWait) {
  start_pipeline();
  wait_around_stage_2();
  job[2].begin(from(1), stall);
  job[2].mark(process_stopped, stall + step);
  const Hang hang = only();
  EXPECT_EQ(hang.root_ranks, Ranks{2});
  EXPECT_FALSE(hang.is_in_cycle);
}

TEST_F(PipelineTest, NamesAKilledStageAndNotThoseThatFailedAfterIt) {
  for (const bool was_waiting : {false, true}) {
    start_pipeline();
    if (was_waiting) job[2].begin(from(1), stall - step / 2);
    job[2].end({.signal = SIGKILL}, stall + 5 * millisecond);
    job[1].exchange(to(2), stall, stall + millisecond, failed);
    job[1].end({.exit_status = 1}, stall + step);
    job[0].exchange(to(1), stall, stall + step, failed);
    job[0].end({.exit_status = 1}, stall + 2 * step);
    job[3].begin(from(2), stall);
    job[3].end({.signal = SIGTERM}, stall + step);
    const Hang hang = only();
    EXPECT_EQ(hang.kind, HangKind::rank_lost);
    EXPECT_EQ(hang.ranks_with(Attendance::entered), (Ranks{0, 1, 3}));
    EXPECT_EQ(hang.root_ranks, Ranks{2});
  }
}

TEST_F(PipelineTest, NamesAStageThatWokeOnlyAfterTheTimeout) {
  start_pipeline(2);
  job[1].exchange(from(0), stall, stall + 10 * second, failed);
  job[1].end({.exit_status = 1}, stall + 11 * second);
  job[0].exchange(to(1), stall + 15 * second, stall + 15 * second, failed);
  job[0].end({.exit_status = 1}, stall + 16 * second);
  const Hang hang = only();
  EXPECT_EQ(hang.root_ranks, Ranks{0});
  EXPECT_EQ(hang.waited_ns, 10 * second);
}

TEST_F(PipelineTest, FindsNoneInATimeoutThatWasMadeUpFor) {
  start_pipeline(2);
  job[1].exchange(from(0), stall, stall + 10 * second, failed);
  EXPECT_EQ(found().size(), 1U);
  pass(0, 1, stall + 12 * second);
  EXPECT_TRUE(found().empty());
}

TEST_F(PipelineTest, NamesAPeerThatLeftUnlessTheWaiterEndedWellToo) {
  start_pipeline(2);
  job[0].mark(process_finished, stall + 3 * second);
  job[1].begin(from(0), stall);
  EXPECT_EQ(only().root_ranks, Ranks{0});
  job[1].say(failed, 0, stall + 3 * second, "0", "recv from 0");
  job[1].mark(process_finished, stall + 4 * second);
  EXPECT_TRUE(found().empty());
}

TEST_F(PipelineTest, ShowsADeadlockOfTwoWhileTheOthersGoOn) {
  start_pipeline();
  job[0].begin(from(1), stall);
  job[1].begin(from(0), stall);
  for (Nanos time = stall; time < stall + 30 * second; time += step) pass(2, 3, time);
  const Hang hang = only();
  EXPECT_EQ(hang.kind, HangKind::all_waiting);
  EXPECT_TRUE(hang.is_in_cycle);
  EXPECT_EQ(hang.ranks.size(), 2U);
  EXPECT_EQ(hang.root_ranks, Ranks{});
}

TEST_F(PipelineTest, CallsASendAndItsReceiveNoDeadlock) {
  for (const bool names_peers : {false, true}) {
    start_pipeline(2);
    job[0].begin(names_peers ? to(1) : "send", stall);
    job[1].begin(names_peers ? from(0) : "recv", stall);
    const Hang hang = only();
    EXPECT_EQ(hang.kind, HangKind::all_waiting);
    EXPECT_FALSE(hang.is_in_cycle);
  }
}

TEST_F(PipelineTest, NamesARootOfWaitsWithoutPeersOnlyOnEvidence) {
  start_pipeline();
  for (const int rank : {0, 3}) job[rank].begin("recv", stall);
  EXPECT_EQ(only().ranks_with(Attendance::not_entered), (Ranks{1, 2}));
  EXPECT_EQ(only().root_ranks, Ranks{});
  job[1].begin("recv", stall);
  EXPECT_EQ(only().root_ranks, Ranks{});
  job[2].mark(process_stopped, stall);
  EXPECT_EQ(only().root_ranks, Ranks{2});
  job[2].mark(process_continued, stall + 1);
  job[2].begin("recv", stall + 2);
  EXPECT_TRUE(only().is_in_cycle);
}

TEST_F(PipelineTest, FindsNoneInAServerWhosePeersGoOn) {
  for (const std::string operation : {"recv", "recv from 1"}) {
    for (const Nanos pace : {step, 7 * second}) {
      start_pipeline();
      job[0].begin(operation, stall);
      job[1].begin(from(2), stall);
      for (Nanos time = stall; time < stall + 22 * second; time += pace) pass(2, 3, time);
      EXPECT_TRUE(found(stall + 21 * second + pace).empty()) << operation << pace;
      EXPECT_EQ(found(stall + 60 * second).size(), 1U) << operation << pace;
    }
  }
}

TEST_F(PipelineTest, FindsNoneInAReceiveThatWasPostedEarly) {
  for (const int way : {0, 1, 2}) {
    start_pipeline(2);
    job[1].begin(from(0), stall);
    EXPECT_EQ(found().size(), 1U);
    if (way == 0) job[1].open("compute", stall + 1);
    if (way == 1) job[1].say(enqueued, 0, stall + 1, "0", "recv from 0");
    if (way == 2) {
      job[1].thread = job[1].catalog.tracks.add({TrackKind::thread, job[1].process, "other", 99},
                                                job[1].losses);
      job[1].open("compute", stall + 2 * second);
    }
    EXPECT_TRUE(found().empty()) << way;
  }
}

TEST_F(PipelineTest, FindsNoneWhereTheEndMayHaveBeenDropped) {
  start_pipeline(2);
  job[1].begin(from(0), stall);
  job[1].source.status.losses.add(Loss::dropped_records);
  EXPECT_TRUE(found().empty());
}

TEST_F(PipelineTest, BlamesNoPeerOfWhichTooLittleIsKnown) {
  start_pipeline();
  job.pop_back();
  job[0].begin(from(1), stall);
  job[1].cut_at = stall;
  job[2].begin(to(3), stall);
  EXPECT_TRUE(found(stall + 9 * second).empty());
  const std::vector<Hang> all = found();
  ASSERT_EQ(all.size(), 2U);
  EXPECT_EQ(all[0].ranks[1].why_unknown, "its recording ends too early");
  EXPECT_EQ(all[1].unrecorded_ranks, Ranks{3});
  for (const Hang& hang : all) {
    EXPECT_EQ(hang.kind, HangKind::unknown);
    EXPECT_EQ(hang.root_ranks, Ranks{});
  }
}

TEST_F(PipelineTest, FollowsACollectiveThroughAReceiveOnClocksThatDiffer) {
  start(4, completed);
  wait({0, 1});
  job[3].begin(from(2), stall);
  const std::vector<Hang> all = found(stall + 3 * second);
  ASSERT_EQ(all.size(), 2U);
  const Hang& in_group = all[all[0].is_pairwise];
  EXPECT_TRUE(all.at(in_group.ranks[3].waits_in.value()).is_pairwise);
  for (const Hang& hang : all) EXPECT_EQ(hang.root_ranks, Ranks{2});
}

TEST_F(PipelineTest, ShowsACycleThroughACollective) {
  start(2, completed);
  wait({0});
  job[1].begin(from(0), stall);
  const std::vector<Hang> all = found();
  ASSERT_EQ(all.size(), 2U);
  for (const Hang& hang : all) EXPECT_TRUE(hang.is_in_cycle && hang.root_ranks.empty());
}

TEST_F(PipelineTest, TakesNoRankForTheRootThatWaitsForABusyPeer) {
  start_pipeline();
  for (const int rank : {0, 1}) {
    job[rank].log.add(GroupMembers{job[rank].process, job[rank].name("pair"), 2, {}, {0, 1}});
  }
  wait({0}, "pair", 1);
  job[1].begin(from(2), stall);
  for (Nanos time = stall; time < stall + 30 * second; time += step) pass(2, 3, time);
  const Hang hang = only();
  EXPECT_EQ(hang.ranks_with(Attendance::not_entered), Ranks{1});
  EXPECT_EQ(hang.root_ranks, Ranks{});
}

// Each step goes down the stages and back, so all but one wait at any moment.
TEST_F(PipelineTest, FindsNoneInHealthyOnesOfAnyPaceHoweverTheyEnd) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937_64 dice(seed);
    const auto below = [&](Nanos bound) { return static_cast<Nanos>(dice() % bound); };
    const Nanos pace = (10 * millisecond) << below(13);
    const int stages = 2 + static_cast<int>(below(4));
    const bool is_cut = seed % 3 == 0;
    const Nanos ends_at = (20 * pace + below(20 * pace)) * stages;
    job.clear();
    start(stages, std::nullopt, below(millisecond));
    for (Recorded& each : job) {
      each.cut_at = ends_at + below(is_cut ? 5 * pace : std::min(pace, 20 * millisecond));
    }
    std::vector<Nanos> free_since(stages, 1);
    const auto record = [&](int rank, const std::string& operation, Nanos began, Nanos ended) {
      const std::string name = seed % 2 == 0 ? operation : operation.substr(0, 4);
      if (began < job[rank].cut_at) job[rank].begin(name, began);
      if (ended < job[rank].cut_at) job[rank].say(completed, 0, ended, "0", name.c_str());
      free_since[rank] = ended;
    };
    Nanos time = 0;
    for (int at = 0, way = 1; time < 2 * ends_at; at += way) {
      if (at + way == stages || at + way < 0) way = -way;
      time += pace + below(pace / 4);
      record(at, to(at + way), time, time + 100);
      record(at + way, from(at), free_since[at + way], time + 100);
    }
    for (Recorded& each : job) {
      if (seed % 3 == 1) each.end({.signal = seed % 4 < 2 ? SIGKILL : SIGTERM}, *each.cut_at);
      if (seed % 3 == 2) each.mark(process_stopped, std::exchange(*each.cut_at, 9 * ends_at));
    }
    EXPECT_TRUE(found().empty()) << seed;
  }
}

}  // namespace
}  // namespace wattline::hangs
