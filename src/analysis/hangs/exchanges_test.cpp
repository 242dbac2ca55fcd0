#include <random>

#include "analysis/hangs/testing.h"

namespace wattline::hangs::tests {
namespace {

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
}  // namespace wattline::hangs::tests
