#include <random>

#include "analysis/hangs/testing.h"

namespace wattline::hangs::tests {
namespace {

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

}  // namespace
}  // namespace wattline::hangs::tests
