#include <gtest/gtest.h>

#include "model/rank_log.h"
#include "support/simulated_job.h"

namespace wattline {
namespace {

using enum StragglerCause;
using Ranks = std::vector<std::int64_t>;

JobSummary job_of(const SimulatedJob& job) { return *job.summary().job; }

Ranks named_in(const JobSummary& job) {
  Ranks ranks;
  for (const Straggler& each : job.stragglers) ranks.push_back(each.rank);
  return ranks;
}

TEST(Stragglers, NamesTheRankWithEachCause) {
  for (const StragglerCause cause : {throttled, slower_kernels, more_work, host_gap}) {
    const JobSummary job = job_of({.steps = 40, .has_sensors = true, .delays = {{5, cause}}});
    ASSERT_EQ(named_in(job), Ranks{5});
    const Straggler& it = job.stragglers[0];
    EXPECT_EQ(it.cause, cause);
    EXPECT_NEAR(double(it.late_ns), 5 * millisecond, 0.6 * millisecond);
    EXPECT_TRUE(it.is_always_late);
    const std::string word = std::array{"", "1650 MHz", "longer", "'gemm'", "'load'"}[int(cause)];
    EXPECT_NE(it.evidence.back().find(word), std::string::npos) << it.evidence.back();
  }
}

TEST(Stragglers, CostWhatTheJobWouldHaveSaved) {
  const SimulatedJob healthy{.has_sensors = true};
  SimulatedJob slowed = healthy;
  slowed.delays = {{2, slower_kernels, 0.1}};
  const double lost_ns = slowed.length_ns() - healthy.length_ns();
  const Straggler it = job_of(slowed).stragglers.at(0);
  EXPECT_NEAR(double(it.cost_ns), lost_ns, 0.03 * lost_ns);
  const double joules = 8 * SimulatedJob::busy_watts * lost_ns / second;
  EXPECT_NEAR(it.energy.value().high_j, joules, 0.04 * joules);
  EXPECT_EQ(it.energy->metered_ranks, 8);
}

TEST(Stragglers, NamesNobodyInAHealthyJob) {
  for (const SimulatedJob& job :
       {SimulatedJob{}, SimulatedJob{.ranks = 2}, SimulatedJob{.jitter = 0},
        SimulatedJob{.pause_chance = 0.02}, SimulatedJob{.ranks = 16, .spread = 0.005},
        SimulatedJob{.phases = tensor_by_data_parallel(8, 2), .marks_steps = false}}) {
    EXPECT_EQ(job_of(job).verdict, JobVerdict::no_straggler);
  }
}

TEST(Stragglers, TwentyCollectivesSufficeAndTenDoNot) {
  for (const int ranks : {2, 3, 8}) {
    SimulatedJob job{.ranks = ranks, .steps = 20, .marks_steps = false, .names_groups = false};
    job.delays = {{1, slower_kernels}};
    EXPECT_EQ(named_in(job_of(job)), Ranks{1});
    job.steps = 10;
    EXPECT_EQ(job_of(job).verdict, JobVerdict::cannot_tell);
  }
}

TEST(Stragglers, GivesNoAllClearWherePausesHideOne) {
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    const SimulatedJob job{
        .steps = 60, .seed = seed, .pause_chance = 0.03, .delays = {{1, slower_kernels}}};
    EXPECT_NE(job_of(job).verdict, JobVerdict::no_straggler) << seed;
  }
}

TEST(Stragglers, CannotTellWhereNoiseWouldHideOne) {
  EXPECT_EQ(job_of({.steps = 20, .jitter = 0.1}).verdict, JobVerdict::cannot_tell);
}

TEST(Stragglers, SaysWhenOneComesAndGoes) {
  const auto twice = [](int step) { return (step >= 30 && step < 45) || step >= 80; };
  const JobSummary job = job_of({.delays = {{3, host_gap, 0.08, twice}}});
  ASSERT_EQ(named_in(job), Ranks{3});
  const Straggler& it = job.stragglers[0];
  EXPECT_EQ(it.first_step, 30);
  EXPECT_EQ(it.stretches.size(), 2);
  EXPECT_EQ(it.late_collectives, 35);
  EXPECT_NEAR(double(it.late_while_late_ns), 8 * millisecond, 0.6 * millisecond);
  EXPECT_NEAR(double(it.late_ns), 0.35 * 8 * millisecond, 0.4 * millisecond);
  EXPECT_LT(job.heat.late_ns[3][29], 4 * millisecond);
  EXPECT_GT(job.heat.late_ns[3][30], 4 * millisecond);
}

TEST(Stragglers, NamesTwoThatTakeTurns) {
  for (const int ranks : {2, 3, 4}) {
    const auto early = [](int step) { return step <= 50; };
    Ranks named = named_in(
        job_of({.ranks = ranks,
                .delays = {{0, host_gap, 0.3, early}, {1, host_gap, 0.3, std::not_fn(early)}}}));
    std::ranges::sort(named);
    EXPECT_EQ(named, (Ranks{0, 1}));
  }
}

TEST(Stragglers, NamesTwoOfFourThatComeAndGoTogether) {
  const auto later = [](int step) { return step >= 50; };
  Ranks named = named_in(
      job_of({.ranks = 4, .delays = {{0, host_gap, 0.3, later}, {1, host_gap, 0.3, later}}}));
  std::ranges::sort(named);
  EXPECT_EQ(named, (Ranks{0, 1}));
}

TEST(Stragglers, NamesAWholeHostOfTwoWithWhatItCosts) {
  const SimulatedJob healthy{.steps = 30};
  SimulatedJob slowed = healthy;
  for (const int rank : {4, 5, 6, 7}) slowed.delays.push_back({rank, host_gap, 0.3});
  const JobSummary job = job_of(slowed);
  Ranks named = named_in(job);
  std::ranges::sort(named);
  ASSERT_EQ(named, (Ranks{4, 5, 6, 7}));
  const double lost_ns = slowed.length_ns() - healthy.length_ns();
  EXPECT_NEAR(double(job.stragglers[0].cost_ns), lost_ns, 0.05 * lost_ns);
  EXPECT_EQ(job.stragglers[0].cause, host_gap);
}

TEST(Stragglers, CannotTellFromAFewDelaysOrWhereMostAreLate) {
  const auto briefly = [](int step) { return step >= 10; };
  const JobSummary few = job_of({.ranks = 2, .steps = 20, .delays = {{1, host_gap, 0.5, briefly}}});
  EXPECT_EQ(few.why_cannot_tell, "the delays of rank 1 are too few to rule out chance");
  const JobSummary most = job_of({.ranks = 3, .delays = {{0, host_gap, 0.5}, {2, host_gap, 0.5}}});
  EXPECT_TRUE(most.why_cannot_tell.ends_with("is behind rank 1")) << most.why_cannot_tell;
}

TEST(Clocks, MayBeSecondsApartInAJobWithoutJitter) {
  const JobSummary job = job_of({.ranks = 3,
                                 .jitter = 0,
                                 .offset_ns = 3 * second,
                                 .drift = 0,
                                 .delays = {{1, slower_kernels}}});
  EXPECT_EQ(named_in(job), Ranks{1});
  EXPECT_NEAR(double(job.clocks.at(1).offset_ns), 3 * second, 10 * microsecond);
}

TEST(Stragglers, OneTimelyStepDoesNotEndAStretch) {
  const auto but_the_second = [](int step) { return step != 1; };
  const Straggler it =
      job_of({.steps = 30, .delays = {{3, host_gap, 0.5, but_the_second}}}).stragglers.at(0);
  EXPECT_TRUE(it.is_always_late);
  EXPECT_EQ(it.stretches.size(), 1);
}

TEST(Stragglers, WaitingForARankWhoseRecordIsGoneIsNoTransfer) {
  const auto last = [](int step) { return step == 29; };
  const auto lacks = [&](int rank, int step) { return rank == 3 && last(step); };
  const JobSummary job =
      job_of({.steps = 30, .delays = {{3, host_gap, 300, last}}, .lacks = lacks});
  EXPECT_NEAR(double(job.ranks[0].transfer_ns), 30 * 10 * millisecond, millisecond);
  EXPECT_GT(job.ranks[0].waiting_ns, 29 * second);
}

TEST(Stragglers, DoesNotBlameThoseThatPassADelayOn) {
  for (const bool names_groups : {true, false}) {
    const JobSummary job = job_of({.ranks = 16,
                                   .steps = 40,
                                   .phases = tensor_by_data_parallel(16, 4),
                                   .names_groups = names_groups,
                                   .delays = {{6, slower_kernels, 0.1}}});
    ASSERT_EQ(named_in(job), Ranks{6});
    EXPECT_EQ(job.stragglers[0].passed_on_by, (Ranks{4, 5, 7}));
    EXPECT_EQ(job.groups.size(), 8);
  }
}

TEST(Stragglers, ListsTheWorstFirst) {
  EXPECT_EQ(named_in(job_of({.delays = {{1, more_work}, {6, host_gap, 0.2}}})), (Ranks{6, 1}));
}

TEST(Matching, SurvivesDifferentWindowsAndLosses) {
  const auto lacks = [](int rank, int step) { return step < rank || step == 40 + 3 * rank; };
  const JobSummary job = job_of({.delays = {{4, slower_kernels}}, .lacks = lacks});
  ASSERT_EQ(named_in(job), Ranks{4});
  EXPECT_NEAR(double(job.stragglers[0].late_ns), 5 * millisecond, 0.4 * millisecond);
  // Rank 0 has the most, and lacks step 40.
  for (const JobRank& rank : job.ranks) EXPECT_EQ(rank.matched, 98 - rank.rank);
}

TEST(Matching, LeavesOutCallsThatReturnBeforeTheOthersCome) {
  analysis::Analysis analysis({.keeps_ranks = true});
  Scene scene(analysis);
  for (const int rank : {0, 1}) {
    scene.process = scene.add_process(100 + rank, {{"rank", rank}});
    const TrackId thread = scene.add_thread(100 + rank);
    for (std::uint32_t number = 1; number <= 30; ++number) {
      Nanos time = Scene::origin + (10 * number + 5 * rank) * millisecond;
      for (const auto phase : {CollectivePhase::entered, CollectivePhase::completed}) {
        analysis.add(CollectiveRecord{CollectiveEvent{thread, scene.name("all_reduce"),
                                                      scene.name("0"), number, phase, ++time}});
      }
    }
  }
  scene.finish();
  Summary summary = std::move(analysis).take_summary();
  analysis::conclude(summary);
  EXPECT_EQ(summary.job->ranks.at(1).collectives, 30);
  EXPECT_EQ(summary.job->verdict, JobVerdict::cannot_tell);
}

// Of two stages, the first takes 9 ms in each step of 10, and the second waits for that.
JobSummary slow_pipeline(std::uint32_t steps_with_barrier) {
  analysis::Analysis analysis({.keeps_ranks = true});
  Scene scene(analysis);
  for (const int rank : {0, 1}) {
    scene.process = scene.add_process(100 + rank, {{"rank", rank}});
    const TrackId thread = scene.add_thread(100 + rank);
    const auto add = [&](const char* operation, std::uint32_t number, Nanos start, Nanos end) {
      CollectiveEvent event{thread, scene.name(operation),    scene.name("0"),
                            number, CollectivePhase::entered, start};
      analysis.add(CollectiveRecord{event});
      event.phase = CollectivePhase::completed;
      event.time = end;
      analysis.add(CollectiveRecord{event});
    };
    for (std::uint32_t number = 1; number <= 30; ++number) {
      const Nanos sent = Scene::origin + (10 * number + 9) * millisecond;
      add(rank == 0 ? "send to 1" : "recv from 0", 0, sent - rank * (9 * millisecond), sent + 100);
      if (number <= steps_with_barrier) add("barrier", number, sent + 200, sent + 900);
    }
  }
  scene.finish();
  Summary summary = std::move(analysis).take_summary();
  analysis::conclude(summary);
  return *summary.job;
}

TEST(Stragglers, CannotBeToldAmongTheStagesOfAPipeline) {
  const std::string cause = "sends and receives, which are not compared";
  EXPECT_EQ(slow_pipeline(0).why_cannot_tell, "the ranks talk only by " + cause);
  EXPECT_EQ(slow_pipeline(2).why_cannot_tell,
            "but for 2 collectives, the ranks talk only by " + cause);
  const JobSummary job = slow_pipeline(30);
  EXPECT_EQ(job.verdict, JobVerdict::cannot_tell);
  EXPECT_TRUE(job.why_cannot_tell.ends_with("also wait for each other in " + cause))
      << job.why_cannot_tell;
}

TEST(Clocks, FindOffsetAndDriftWithinTheStatedError) {
  for (const Nanos offset : {40 * millisecond, 3'600 * second}) {
    const SimulatedJob truth{
        .steps = 60, .phases = tensor_by_data_parallel(8, 2), .offset_ns = offset, .drift = 50e-6};
    const JobSummary job = job_of(truth);
    ASSERT_EQ(job.clocks.size(), 8);
    for (const ClockFit& fit : job.clocks) {
      EXPECT_LT(fit.error_ns, 20 * microsecond);
      for (const Nanos time : {2 * second, 6 * second}) {
        const Nanos own = Scene::origin + time + truth.ahead_ns(int(fit.source), double(time));
        EXPECT_LE(std::abs(fit.aligned(own) - Scene::origin - time), fit.error_ns);
      }
    }
  }
}

// NCCL's kernels say nothing of their group, and come long after the calls that launched them.
TEST(RankLogs, LabelAKernelByTheCollectiveThatLaunchedIt) {
  analysis::Analysis analysis({.keeps_ranks = true});
  Scene scene(analysis);
  const auto call = [&](const char* group, std::uint32_t sequence, Nanos time) {
    for (const auto phase : {CollectivePhase::entered, CollectivePhase::enqueued}) {
      analysis.add(CollectiveRecord{CollectiveEvent{scene.thread, scene.name("all_reduce"),
                                                    scene.name(group), sequence, phase,
                                                    Scene::origin + time}});
    }
  };
  call("a", 7, 100);
  call("b", 3, 200);
  scene.kernel("ncclDevKernel_Generic", 2'000, 2'500, 2);
  scene.kernel("ncclDevKernel_Generic", 1'000, 1'500, 1);
  scene.kernel("gemm", 1'400, 1'900);
  scene.kernel("ncclDevKernel_Generic", 3'000, 3'500, 3);
  for (const Correlation launch : {1U, 2U, 3U}) scene.launch(launch, 100 * launch + 10);
  scene.finish();
  const RankLog& log = analysis.summary().sources[0].rank_logs->ranks.at(0);
  std::string seen;
  for (const Arrival& it : log.arrivals) {
    seen += log.kinds[it.kind].group + std::to_string(it.sequence) + " ";
  }
  EXPECT_EQ(seen, "a7 b3 0 ");
  EXPECT_EQ(log.arrivals[0].beside_ns, 100);
  EXPECT_EQ(log.arrivals[1].kernel_ns, 500);
}

TEST(RankLogs, KnowWhatRanBesideTheFirstCollective) {
  analysis::Analysis analysis({.keeps_ranks = true});
  Scene scene(analysis);
  for (Nanos at = 1; at <= 1'000; ++at) scene.kernel("gemm", at * 10, at * 10 + 8);
  scene.kernel("ncclKernel_AllReduce", 9'985, 20'000);
  scene.finish();
  EXPECT_EQ(analysis.summary().sources[0].rank_logs->ranks.at(0).arrivals.at(0).beside_ns, 19);
}

TEST(RankLogs, KeepTheNewestWithinTheirBound) {
  analysis::Analysis analysis({.keeps_ranks = true, .most_arrivals = 100});
  Scene scene(analysis);
  for (Nanos at = 1; at <= 300; ++at) scene.kernel("ncclKernel_AllReduce", at * 10, at * 10 + 5);
  scene.finish();
  const RankLog& log = analysis.summary().sources[0].rank_logs->ranks.at(0);
  EXPECT_EQ(log.arrivals_left_out, 200);
  EXPECT_EQ(log.arrivals.front().start, Scene::origin + 2'010);
}

}  // namespace
}  // namespace wattline
