#include <random>

#include "serving.h"

namespace {

using serving::Measure;
using serving::Outcome;

class Requests : public Serving {};

TEST_F(Requests, HaveTheLatenciesOfTheirSteps) {
  auto request = arrive("a", 100, 1'000);
  run(3'000, 5'000, {serving::prefill(request, 60)});
  EXPECT_EQ(of(request).queue_ns, 2'000);
  EXPECT_EQ(of(request).ttft_ns, std::nullopt);
  run(5'000, 8'000, {whole_prompt(request, 40)});
  run(8'100, 9'000, {serving::decode(request)});
  run(9'000, 12'000, {serving::decode(request)});
  EXPECT_EQ(of(request).e2e_ns, std::nullopt);
  EXPECT_EQ(of(request).outcome, Outcome::unfinished);
  request.finish(Outcome::completed, at(12'500));

  const auto it = of(request);
  EXPECT_EQ(it.outcome, Outcome::completed);
  EXPECT_EQ((Numbers{it.prompt_tokens, it.output_tokens}), (Numbers{100, 3}));
  EXPECT_EQ(it.ttft_ns, 7'000);
  EXPECT_EQ(it.tpot_ns, (12'000 - 8'000) / 2);
  EXPECT_EQ(it.e2e_ns, 11'500);
  EXPECT_EQ(measured(Measure::queue_time), (Numbers{1, 2'000}));
  EXPECT_EQ(measured(Measure::time_to_first_token), (Numbers{1, 7'000}));
  EXPECT_EQ(measured(Measure::time_between_tokens), (Numbers{2, 4'000}));
  EXPECT_EQ(engine.distribution(Measure::time_between_tokens).max, 3'000);
  EXPECT_EQ(measured(Measure::time_per_output_token), (Numbers{1, 2'000}));
  EXPECT_EQ(measured(Measure::end_to_end_time), (Numbers{1, 11'500}));
  EXPECT_EQ(measured(Measure::step_time), (Numbers{4, 2'000 + 3'000 + 900 + 3'000}));
}

TEST_F(Requests, HaveNoTimePerOutputTokenBelowTwoTokens) {
  auto request = arrive("a", 8);
  run(10, 20, {whole_prompt(request, 8)});
  request.finish();
  EXPECT_EQ(of(request).ttft_ns, 20);
  EXPECT_EQ(of(request).tpot_ns, std::nullopt);
  EXPECT_EQ(measured(Measure::time_per_output_token), (Numbers{0, 0}));
  EXPECT_EQ(measured(Measure::time_between_tokens), (Numbers{0, 0}));
}

TEST_F(Requests, ThatFailOrAreCancelledCountToo) {
  auto failed = arrive("failed", 10);
  auto cancelled = arrive("cancelled", 20);
  run(0, 100, {whole_prompt(failed, 10), whole_prompt(cancelled, 20)});
  failed.finish(Outcome::failed, at(200));
  cancelled.finish(Outcome::cancelled, at(300));
  EXPECT_EQ(outcomes(), (Numbers{0, 1, 1, 0}));
  EXPECT_EQ((Numbers{engine.metrics().prompt_tokens, engine.metrics().output_tokens}),
            (Numbers{30, 2}));
  EXPECT_EQ(measured(Measure::end_to_end_time), (Numbers{2, 500}));
  EXPECT_TRUE(is_exposed("serving_requests_total{@,outcome=\"failed\"} 1\n"));
}

TEST_F(Requests, MoveThroughTheSchedulersStates) {
  auto request = arrive("a", 100);
  EXPECT_EQ(states(), (Numbers{1, 0, 0, 0}));
  engine.step().prefill(request, 60);
  EXPECT_EQ(states(), (Numbers{0, 1, 0, 0}));
  engine.step().prefill(request, 40);
  EXPECT_EQ(states(), (Numbers{0, 0, 1, 0}));
  request.preempt(true);
  EXPECT_EQ(states(), (Numbers{0, 0, 0, 1}));
  engine.step().decode(request);
  EXPECT_EQ(states(), (Numbers{0, 0, 1, 0}));
  request.finish();
  EXPECT_EQ(states(), (Numbers{0, 0, 0, 0}));
  EXPECT_EQ((Numbers{of(request).preemptions, of(request).redone_tokens}), (Numbers{1, 0}));
}

TEST_F(Requests, HaveNoMoreCachedTokensThanTheirPrompt) {
  serving::RequestOptions options;
  options.cached_tokens = 30;
  auto request = engine.request("a", 100, options);
  request.cached(50);
  EXPECT_EQ(of(request).cached_tokens, 80U);
  request.cached(50);
  request.finish();
  engine.request("b", 10, options).finish();
  EXPECT_EQ(of(request).cached_tokens, 100U);
  EXPECT_EQ(engine.metrics().cached_tokens, 110U);
}

TEST_F(Requests, RedoWhatAPreemptionLostButForWhatTheCacheKept) {
  auto request = arrive("a", 100);
  engine.step().batch({whole_prompt(request, 100)});
  engine.step().decode(request, 4);
  request.preempt();
  EXPECT_EQ(states(), (Numbers{1, 0, 0, 0}));
  request.cached(32);
  engine.step().prefill(request, 50);
  EXPECT_EQ(states(), (Numbers{0, 1, 0, 0}));
  engine.step().batch({whole_prompt(request, 23)});
  request.finish();

  const auto it = engine.metrics();
  EXPECT_EQ((Numbers{it.prefill_tokens, it.redone_tokens, it.cached_tokens, it.preemptions}),
            (Numbers{173, 73, 0, 1}));
  EXPECT_EQ(of(request).output_tokens, 6U);
}

// A pipelined scheduler learns a step's output only after it has planned the next.
TEST_F(Requests, StayPreemptedWhenAnEarlierStepsOutputComesLate) {
  auto request = arrive("a", 100);
  auto earlier = engine.step();
  earlier.prefill(request, 100);
  request.preempt();
  earlier.decode(request);
  earlier.end();
  EXPECT_EQ(states(), (Numbers{1, 0, 0, 0}));
  engine.step().batch({whole_prompt(request, 101)});
  request.finish();
  EXPECT_EQ((Numbers{of(request).redone_tokens, of(request).output_tokens}), (Numbers{101, 2}));
}

TEST_F(Requests, AreCountedByTheirDimensions) {
  serving::RequestOptions options;
  options.tenant = "acme";
  options.dimensions = {{"tier", 2}};
  engine.request("a", 5, options).finish();
  engine.request("b", 7, options).finish();
  engine.request("c", 11, "globex").finish();
  EXPECT_TRUE(is_exposed("serving_prompt_tokens_total{@,tenant=\"acme\",tier=\"2\"} 12\n"));
  EXPECT_TRUE(is_exposed("serving_prompt_tokens_total{@,tenant=\"globex\"} 11\n"));
}

TEST_F(Requests, WorkFromCWithPartsOfALaterRelease) {
  const wattline_request_options options{sizeof options, "a", 10, 4, at(0), nullptr, 0, false};
  wattline_request request{};
  ASSERT_EQ(wattline_request_begin(engine.c_handle(), &options, &request), WATTLINE_OK);
  struct LongerPart {
    wattline_step_part known;
    std::uint64_t more;
  };
  const LongerPart parts[] = {{{request, 6, 0, 0, 0}, 9}, {{request, 0, 1, 0, 0}, 9}};
  wattline_engine_record_step(engine.c_handle(), &parts[0].known, 2, sizeof parts[0], at(5), at(9));
  wattline_request_preempt_at(request, true, at(10));
  wattline_request_finish_at(request, WATTLINE_CANCELLED, at(12));

  wattline_request_metrics it{sizeof it};
  ASSERT_EQ(wattline_request_read(request, &it), WATTLINE_OK);
  EXPECT_EQ(it.outcome, WATTLINE_CANCELLED);
  EXPECT_EQ((Numbers{it.prompt_tokens, it.cached_tokens, it.output_tokens, it.preemptions}),
            (Numbers{10, 4, 1, 1}));
  EXPECT_EQ((std::vector{it.queue_ns, it.ttft_ns, it.tpot_ns, it.e2e_ns}),
            (std::vector<std::int64_t>{5, 9, -1, 12}));
}

TEST_F(Requests, ThatBeginAtLevelOffCountOnlyAsWorkAndOthersStillFinish) {
  auto early = arrive("early", 1);
  wattline::set_level(wattline::Level::off);
  auto unmeasured = arrive("unmeasured", 1);
  EXPECT_FALSE(unmeasured);
  EXPECT_FALSE(engine.step());
  early.finish();
  wattline::set_level(wattline::Level::basic);
  engine.step().batch({whole_prompt(unmeasured, 7), serving::decode(unmeasured, 0)});
  engine.step().batch({serving::verify(unmeasured, 3, 1), serving::decode(unmeasured)});
  engine.step().decode(unmeasured);
  unmeasured.finish();
  EXPECT_FALSE(unmeasured.metrics());
  EXPECT_EQ(outcomes(), (Numbers{1, 0, 0, 0}));
  const auto it = engine.metrics();
  EXPECT_EQ((Numbers{it.prefill_tokens, it.output_tokens, it.rejected_tokens}), (Numbers{7, 5, 2}));
  EXPECT_EQ(measured(serving::Measure::batch_size), (Numbers{3, 4}));
  EXPECT_EQ(states(), (Numbers{0, 0, 0, 0}));
}

TEST_F(Requests, OfAForksParentCountOnlyAsWork) {
  auto parents = arrive("a", 8);
  const auto in_child = [&] {
    auto own = arrive("b", 1);  // In the same slot, and with the same number.
    engine.step().decode(parents, 3);
    _exit(static_cast<int>(10 * engine.metrics().output_tokens + of(own).output_tokens));
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(30), "");
  parents.finish();
  EXPECT_EQ(engine.metrics().output_tokens, 0U);
}

TEST_F(Requests, HaveNoJoulesWithoutAMeterAndDoNotWaitForThem) {
  auto request = arrive("a", 8);
  engine.step().batch({whole_prompt(request, 8)});
  request.finish();
  EXPECT_FALSE(request.energy(std::chrono::nanoseconds::max()));
  EXPECT_TRUE(has(wattline::last_error(), "meter"));
  EXPECT_FALSE(engine.energy(0.3));
  EXPECT_EQ(of(request).output_tokens, 1U);
}

class Steps : public Serving {};

TEST_F(Steps, CountABatchAsTheyDoACallForEachRequest) {
  auto first = arrive("first", 16);
  auto second = arrive("second", 32);
  {
    const auto step = engine.step();
    step.prefill(first, 16);
    step.prefill(second, 8);
    step.decode(first);
    EXPECT_EQ(engine.metrics().output_tokens, 0U);
  }
  engine.step().batch(std::vector{serving::decode(first), whole_prompt(second, 24)});
  first.finish();
  second.finish();
  const auto it = engine.metrics();
  EXPECT_EQ((Numbers{it.steps, it.prefill_tokens, it.output_tokens}), (Numbers{2, 48, 3}));
  EXPECT_EQ(measured(Measure::batch_size), (Numbers{2, 4}));
}

TEST_F(Steps, CountDraftsByDepthAndThoseRejected) {
  std::vector<serving::Request> requests;
  std::vector<serving::Part> parts;
  for (const std::uint32_t accepted : {0, 1, 3, 3}) {
    requests.push_back(arrive(std::to_string(requests.size()), 0));
    parts.push_back(serving::verify(requests.back(), 3, accepted));
  }
  engine.step().batch(parts);
  for (auto& request : requests) request.finish();

  const auto read = engine.speculation();
  EXPECT_EQ(std::vector(read.acceptance_by_depth, read.acceptance_by_depth + read.depths),
            (std::vector{0.75, 0.5, 0.5}));
  EXPECT_EQ((Numbers{engine.metrics().output_tokens, engine.metrics().rejected_tokens}),
            (Numbers{11, 5}));
  EXPECT_TRUE(is_exposed("serving_verify_steps_total{accepted=\"3\",drafts=\"3\",@} 2\n"));
}

TEST_F(Steps, ShareAGapAmongTheTokensThatEndIt) {
  auto request = arrive("a", 8);
  run(0, 1'000, {whole_prompt(request, 8)});
  run(1'000, 4'000, {serving::verify(request, 4, 2)});
  // It accepted three drafts, but stopped at the first.
  run(4'000, 5'000, {serving::verify(request, 4, 3, 1)});
  request.finish();
  EXPECT_EQ(measured(Measure::time_between_tokens), (Numbers{4, 4'000}));
  EXPECT_EQ(engine.distribution(Measure::time_between_tokens).max, 1'000);
  EXPECT_EQ(of(request).rejected_tokens, 2U + 3U);
}

TEST_F(Steps, CountEachVerificationOfOneRequest) {
  auto request = arrive("a", 0);
  engine.step().decode(request);
  engine.step().batch({serving::verify(request, 2, 1), serving::verify(request, 300, 256)});
  request.finish();
  const auto read = engine.speculation();
  EXPECT_EQ((Numbers{read.verify_steps[2][1], read.verify_steps[32][32]}), (Numbers{1, 1}));
  EXPECT_EQ(of(request).rejected_tokens, 1U + 44U);
  EXPECT_EQ(new_losses(), (Counts{{"series_over_limit", 1}}));
}

TEST_F(Steps, OfARandomSchedulerAgreeWithItsOwnBooks) {
  struct Job {
    serving::Request request;
    std::uint32_t prompt_left = 0;
    std::uint64_t output = 0;
    std::uint64_t rejected = 0;
    std::int64_t first_ns = 0;
    std::int64_t last_ns = 0;
  };
  std::minstd_rand random(5);
  const auto below = [&](std::uint32_t most) {
    return static_cast<std::uint32_t>(random() % most);
  };
  std::vector<Job> jobs(40);
  Numbers totals{0, 0, 0};  // Output, rejected, and gaps between tokens.
  const auto finish = [&](Job& job) {
    job.request.finish();
    const auto it = of(job.request);
    EXPECT_EQ((Numbers{it.output_tokens, it.rejected_tokens}), (Numbers{job.output, job.rejected}));
    const auto gaps = static_cast<std::int64_t>(std::max<std::uint64_t>(job.output, 1) - 1);
    EXPECT_EQ(it.tpot_ns.value_or(-1), gaps == 0 ? -1 : (job.last_ns - job.first_ns) / gaps);
    totals = {totals[0] + job.output, totals[1] + job.rejected, totals[2] + gaps};
    job = {};
  };
  for (std::int64_t end_ns = 1'000; end_ns < 300'000; end_ns += 1'000) {
    std::vector<serving::Part> parts;
    for (Job& job : jobs) {
      if (job.request && below(20) == 0) finish(job);
      if (!job.request) job = {arrive("", 30), 30};
      if (below(10) == 0) continue;
      const std::uint32_t chunk = std::min(job.prompt_left, 1 + below(20));
      if (chunk != 0) parts.push_back(serving::prefill(job.request, chunk));
      job.prompt_left -= chunk;
      if (job.prompt_left != 0) continue;
      const std::uint32_t drafts = below(2) * below(12);
      const std::uint32_t accepted = below(drafts + 1);
      parts.push_back(serving::verify(job.request, drafts, accepted));
      if (job.output == 0) job.first_ns = end_ns;
      job.last_ns = end_ns;
      job.output += accepted + 1;
      job.rejected += drafts - accepted;
    }
    std::shuffle(parts.begin(), parts.end(), random);
    run(end_ns - 900, end_ns, parts);
  }
  for (Job& job : jobs) finish(job);
  const auto it = engine.metrics();
  EXPECT_EQ(
      (Numbers{it.output_tokens, it.rejected_tokens, measured(Measure::time_between_tokens)[0]}),
      totals);
  EXPECT_EQ(states(), (Numbers{0, 0, 0, 0}));
}

TEST_F(Steps, MayOverlapAndTakeTheirPartsInAnyOrder) {
  auto first = arrive("first", 4);
  auto second = arrive("second", 4);
  auto third = arrive("third", 0);
  auto earlier = engine.step();
  earlier.batch({serving::prefill(first, 4), serving::prefill(second, 4)});
  auto later = engine.step();
  later.batch({serving::decode(first), serving::decode(second), serving::decode(third)});
  earlier.batch({serving::decode(second), serving::decode(first), serving::decode(third)});
  first.finish();
  earlier.end();
  EXPECT_EQ(outcomes(), (Numbers{0, 0, 0, 0}));
  later.end();
  EXPECT_EQ(outcomes(), (Numbers{1, 0, 0, 0}));
  EXPECT_EQ(of(first).output_tokens, 2U);
  EXPECT_EQ(measured(Measure::batch_size), (Numbers{2, 6}));
  second.finish();
  third.finish();
}

TEST_F(Steps, OfManyThreadsCountExactlyWhileOthersRead) {
  on_threads(5, [&](int thread) {
    for (int round = 0; round < 200; ++round) {
      if (thread == 0) {
        EXPECT_LE(engine.metrics().completed, 800U);
        if (round % 100 == 0) wattline::prometheus_text();
        continue;
      }
      auto request = engine.request(std::to_string(thread), 10, std::to_string(round % 7));
      engine.step().batch({whole_prompt(request, 10)});
      engine.step().verify(request, 2, 1);
      request.finish();
      EXPECT_EQ(of(request).output_tokens, 3U);
    }
  });
  const auto it = engine.metrics();
  EXPECT_EQ((Numbers{it.completed, it.steps, it.output_tokens, it.rejected_tokens}),
            (Numbers{800, 1'600, 2'400, 800}));
  EXPECT_EQ(measured(Measure::time_to_first_token)[0], 800U);
}

TEST_F(Steps, LoseNoTokenOfRequestsThatAnotherThreadCancels) {
  std::vector<serving::Request> requests(100);
  std::vector<serving::Part> parts(100);
  for (int index = 0; index < 100; ++index) {
    requests[index] = arrive(std::to_string(index), 0);
    parts[index] = serving::decode(requests[index]);
  }
  on_threads(2, [&](int thread) {
    for (auto& request : requests) thread == 0 ? request.cancel() : engine.step().batch(parts);
  });
  EXPECT_EQ(outcomes(), (Numbers{0, 100, 0, 0}));
  EXPECT_EQ(engine.metrics().output_tokens + engine.metrics().rejected_tokens, 100U * 100);
}

}  // namespace
