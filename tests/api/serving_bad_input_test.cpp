#include "serving.h"

namespace {

class BadServing : public Serving {
 protected:
  // Unlike a `serving::Request`, nothing finishes it.
  [[nodiscard]] wattline_request begin_in_c() const {
    const wattline_request_options options{sizeof options, nullptr, 1, 0, 0, nullptr, 0, false};
    wattline_request request{};
    wattline_request_begin(engine.c_handle(), &options, &request);
    return request;
  }
};

TEST_F(BadServing, ASecondFinishChangesNothing) {
  auto request = arrive("a", 1);
  request.finish(serving::Outcome::completed, at(10));
  request.fail();
  request.preempt();
  request.cached(1);
  EXPECT_EQ(new_losses(), (Counts{{"requests_finished_twice", 1}}));
  EXPECT_EQ(outcomes(), (Numbers{1, 0, 0, 0}));
  EXPECT_EQ(of(request).e2e_ns, 10);
  EXPECT_EQ((Numbers{of(request).preemptions, of(request).cached_tokens}), (Numbers{0, 0}));
}

TEST_F(BadServing, AForgottenRequestsHandleNeverReachesAnother) {
  auto old = arrive("old", 1);
  old.finish();
  for (int index = 0; index < 4'095; ++index) engine.request("id").finish();
  EXPECT_TRUE(old.metrics());
  engine.request("id").finish();
  auto heir = arrive("heir", 1);
  EXPECT_FALSE(old.metrics());
  engine.step().decode(old);
  old.cancel();
  EXPECT_EQ(new_losses(), (Counts{{"requests_finished_twice", 1}, {"invalid_calls", 1}}));
  heir.finish();
  EXPECT_EQ(outcomes(), (Numbers{4'098, 0, 0, 0}));
  EXPECT_EQ(of(heir).output_tokens, 0U);
}

TEST_F(BadServing, ARequestThatIsDestroyedEndsAsUnfinished) {
  EXPECT_TRUE(arrive("a", 5));
  EXPECT_EQ(new_losses(), (Counts{{"unfinished_requests", 1}}));
  EXPECT_EQ(outcomes(), (Numbers{0, 0, 0, 1}));
  EXPECT_EQ(states(), (Numbers{0, 0, 0, 0}));
  EXPECT_EQ(measured(serving::Measure::end_to_end_time)[0], 0U);
}

TEST_F(BadServing, TheOldestOfTooManyOpenRequestsMakesRoomEvenInsideAStep) {
  const wattline_step_part oldest{begin_in_c(), 1, 1, 0, 0};
  auto step = engine.step();
  step.batch({oldest});
  for (int index = 0; index < 65'536; ++index) ASSERT_NE(begin_in_c().id, 0U);
  step.end();
  EXPECT_EQ(new_losses(), (Counts{{"unfinished_requests", 1}}));
  EXPECT_EQ(states(), (Numbers{65'536, 0, 0, 0}));
  EXPECT_EQ((Numbers{engine.metrics().output_tokens, engine.metrics().rejected_tokens}),
            (Numbers{0, 1}));
}

TEST_F(BadServing, ARequestCancelledMidStepKeepsThatStepAndNoLaterOne) {
  auto request = arrive("a", 8);
  auto step = engine.step();
  step.batch({whole_prompt(request, 8)});
  request.cancel();
  EXPECT_EQ(outcomes(), (Numbers{0, 0, 0, 0}));
  step.end();
  const auto ended = of(request);
  EXPECT_EQ(ended.outcome, serving::Outcome::cancelled);
  EXPECT_GE(ended.e2e_ns, ended.ttft_ns);

  engine.step().decode(request, 2);
  EXPECT_EQ((Numbers{of(request).output_tokens, of(request).rejected_tokens}), (Numbers{1, 2}));
  EXPECT_EQ(of(request).e2e_ns, ended.e2e_ns);
  EXPECT_EQ(outcomes(), (Numbers{0, 1, 0, 0}));
  EXPECT_EQ(states(), (Numbers{0, 0, 0, 0}));
}

TEST_F(BadServing, RequestsWithOneIdStayApart) {
  auto first = arrive("same", 1);
  auto second = arrive("same", 2);
  EXPECT_EQ(new_losses(), (Counts{{"reused_request_ids", 1}}));
  engine.step().decode(second, 5);
  first.finish();
  second.finish();
  arrive("same", 3).finish();
  EXPECT_EQ((Numbers{of(first).output_tokens, of(second).output_tokens}), (Numbers{0, 5}));
  EXPECT_EQ(outcomes(), (Numbers{3, 0, 0, 0}));
}

TEST_F(BadServing, AFurtherAnswerIsNoReuseOfAnIdAndHidesNone) {
  serving::RequestOptions further;
  further.shares_id = true;
  auto early = engine.request("same", 1, further);
  auto first = arrive("same", 1);
  engine.request("same", 1, further).finish();
  early.finish();
  EXPECT_EQ(new_losses(), Counts{});
  arrive("same", 1).finish();
  EXPECT_EQ(new_losses(), (Counts{{"reused_request_ids", 1}}));
  first.finish();
}

TEST_F(BadServing, DraftsPastTheLimitAreCountedAndKeepTheirTokens) {
  auto first = arrive("first", 0);
  auto second = arrive("second", 0);
  engine.verify(32, 32);
  engine.step().verify(first, 32, 32);
  EXPECT_EQ(new_losses(), Counts{});
  engine.verify(33, 33);
  engine.step().batch({serving::verify(first, 256, 35), serving::verify(second, 256, 35)});
  EXPECT_EQ(new_losses(), (Counts{{"series_over_limit", 3}}));
  EXPECT_EQ(engine.speculation().verify_steps[32][32], 5U);
  EXPECT_EQ((Numbers{of(second).output_tokens, of(second).rejected_tokens}), (Numbers{36, 221}));
  first.finish();
  second.finish();
}

TEST_F(BadServing, ARequestWithNoTokensHasOnlyAnEndToEndTime) {
  auto request = arrive("", 0);
  request.finish(serving::Outcome::completed, at(7));
  const auto it = of(request);
  EXPECT_FALSE(it.queue_ns || it.ttft_ns || it.tpot_ns);
  EXPECT_EQ(it.e2e_ns, 7);
  EXPECT_EQ(outcomes(), (Numbers{1, 0, 0, 0}));
}

TEST_F(BadServing, IdsAndTenantsMayBeAnyText) {
  for (const char* text : {"", "\xff\xfe", "%s%n", "a\"} 9\nforged{b=\"\\"}) {
    engine.request(text, 1, text).finish();
  }
  EXPECT_TRUE(is_exposed(R"(serving_prompt_tokens_total{@,tenant="a\"} 9\nforged{b=\"\\"} 1)"));

  const std::string huge(1'000'000, 'x');
  engine.request(huge, 1, huge).finish();
  EXPECT_EQ(new_losses(), (Counts{{"names_cut", 2}}));
  EXPECT_TRUE(
      is_exposed("serving_prompt_tokens_total{@,tenant=\"" + huge.substr(0, 256) + "\"} 1"));
  EXPECT_EQ(outcomes(), (Numbers{5, 0, 0, 0}));
}

TEST_F(BadServing, AFloodOfTenantsJoinsOtherAndLosesNoToken) {
  for (int index = 0; index < 3'000; ++index) {
    engine.request("id", 2, std::to_string(index)).finish();
  }
  engine.request("id", 5, "999").finish();
  EXPECT_EQ(new_losses(), (Counts{{"series_over_limit", 2'000}}));
  EXPECT_EQ(engine.metrics().prompt_tokens, 6'005U);
  EXPECT_TRUE(is_exposed("serving_prompt_tokens_total{@,tenant=\"999\"} 7\n"));
  EXPECT_TRUE(is_exposed("serving_prompt_tokens_total{@,tenant=\"(other)\"} 4000\n"));
}

TEST_F(BadServing, ARequestWithABadDimensionIsRefusedWithTheReason) {
  serving::RequestOptions options;
  options.tenant = "acme";
  options.dimensions = {{"tenant", "globex"}};
  EXPECT_FALSE(engine.request("a", 1, options));
  EXPECT_TRUE(has(wattline::last_error(), "'tenant'"));
  options.dimensions = {{"", 1}};
  EXPECT_FALSE(engine.request("a", 1, options));
  EXPECT_EQ(states(), (Numbers{0, 0, 0, 0}));
}

TEST_F(BadServing, TimesNeverGoBackOrComeFromAnotherClock) {
  auto request = arrive("a", 1, 500);
  run(100, 200, {whole_prompt(request, 1)});
  request.finish(serving::Outcome::completed, at(0));
  const auto it = of(request);
  EXPECT_EQ((std::vector{it.queue_ns, it.ttft_ns, it.e2e_ns}),
            (std::vector<std::optional<std::int64_t>>{0, 0, 0}));

  serving::RequestOptions options;
  options.arrival_ns = INT64_MIN;
  engine.request("b", 1, options).finish(serving::Outcome::completed, INT64_MAX);
  EXPECT_EQ(new_losses(), (Counts{{"invalid_timestamps", 2}}));
  EXPECT_EQ(outcomes(), (Numbers{2, 0, 0, 0}));

  run(900, 800, {});
  engine.record_step({}, 0);
  engine.record_step({}, INT64_MIN, INT64_MAX);
  EXPECT_EQ(new_losses(), invalid_calls(3));
  EXPECT_EQ(engine.metrics().steps, 1U);
}

TEST_F(BadServing, AStepThatIsToldLateStillCountsItsTokens) {
  auto request = arrive("a", 0);
  run(5'000'000'000, 6'000'000'000, {serving::decode(request)});
  run(100, 200, {serving::decode(request)});
  request.finish();
  EXPECT_EQ(new_losses(), (Counts{{"late_records", 1}}));
  EXPECT_EQ(of(request).output_tokens, 2U);
  EXPECT_EQ(of(request).tpot_ns, 0);
}

TEST_F(BadServing, TheLargestCountsDoNotWrap) {
  auto request = arrive("a", UINT32_MAX);
  const serving::Part most{request.c_handle(), UINT32_MAX, UINT32_MAX, UINT32_MAX, 0};
  engine.step().batch({most});
  engine.step().batch({most, most});
  EXPECT_EQ(new_losses(), (Counts{{"series_over_limit", 3}}));  // For so many drafts.
  request.finish();
  const auto it = engine.metrics();
  EXPECT_EQ((Numbers{it.prefill_tokens, it.output_tokens, it.rejected_tokens}),
            Numbers(3, 2 * std::uint64_t{UINT32_MAX}));
}

TEST_F(BadServing, BadHandlesAndPartsAreCountedAndSpareTheRestOfTheBatch) {
  auto request = arrive("a", 0);
  auto foreign = serving::Engine(own("other")).request("b");
  const serving::Part good = serving::decode(request);
  const wattline_engine_step step = wattline_engine_step_begin(engine.c_handle());
  const serving::Part parts[] = {
      serving::decode(foreign), {{UINT64_MAX}, 0, 1, 0, 0}, serving::verify(request, 1, 2), good};
  wattline_engine_step_add(step, parts, 4, sizeof good);
  EXPECT_EQ(new_losses(), invalid_calls(3));

  wattline_engine_step_add(step, nullptr, 1, sizeof good);
  wattline_engine_step_add(step, &good, SIZE_MAX, sizeof good);
  wattline_engine_step_add(step, &good, 1, 8);
  wattline_engine_step_end(step);
  wattline_engine_step_add(step, &good, 1, sizeof good);
  wattline_engine_step_end(step);
  wattline_engine_step_end({UINT64_MAX});
  wattline_request_finish({UINT64_MAX}, WATTLINE_COMPLETED);
  wattline_request_finish({request.c_handle().id + 1}, WATTLINE_COMPLETED);
  EXPECT_EQ(wattline_engine_step_begin({UINT32_MAX}).id, 0U);
  EXPECT_EQ(new_losses(), invalid_calls(9));

  request.finish();
  foreign.finish();
  EXPECT_EQ((Numbers{engine.metrics().steps, engine.metrics().output_tokens}), (Numbers{1, 1}));
}

TEST_F(BadServing, AnUnknownOutcomeStillReleasesTheRequest) {
  wattline_request_finish(begin_in_c(), 9);
  EXPECT_EQ(new_losses(), (Counts{{"invalid_calls", 1}, {"unfinished_requests", 1}}));
  EXPECT_EQ(states(), (Numbers{0, 0, 0, 0}));
}

TEST_F(BadServing, AStepThatNeverEndsHoldsItsRequestsOnlyUntilItIsDropped) {
  auto request = arrive("a", 0);
  // Each step is a span, and this one's stays open, so it gets a thread of its own.
  on_threads(1, [&](int) {
    const serving::Part part = serving::decode(request);
    wattline_engine_step_add(wattline_engine_step_begin(engine.c_handle()), &part, 1, sizeof part);
  });
  request.finish();
  std::vector<serving::Step> open;
  while (open.size() < 255) open.push_back(engine.step());
  EXPECT_EQ(outcomes(), (Numbers{0, 0, 0, 0}));
  open.push_back(engine.step());
  EXPECT_EQ(outcomes(), (Numbers{1, 0, 0, 0}));
  while (!open.empty()) open.pop_back();
  EXPECT_EQ(new_losses()["dropped_records"], 1U);
}

}  // namespace
