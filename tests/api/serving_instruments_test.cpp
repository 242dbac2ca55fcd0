#include <cmath>

#include "serving.h"

namespace {

class EngineInstruments : public Serving {};

TEST_F(EngineInstruments, GiveAcceptanceByDepth) {
  for (const std::uint32_t accepted : {0, 1, 3, 3}) engine.verify(3, accepted);
  const auto read = engine.speculation();
  ASSERT_EQ(read.depths, 3U);
  EXPECT_EQ(std::vector(read.acceptance_by_depth, read.acceptance_by_depth + 3),
            (std::vector{0.75, 0.5, 0.5}));
  EXPECT_TRUE(std::isnan(read.acceptance_by_depth[3]));
  EXPECT_EQ(read.verify_steps[3][3], 2U);
  EXPECT_TRUE(is_exposed("serving_verify_steps_total{accepted=\"3\",drafts=\"3\",@} 2\n"));
}

TEST_F(EngineInstruments, GiveAcceptanceByTenthsOfConfidence) {
  for (const bool accepted : {true, true, true, false}) engine.draft(1, accepted);
  for (const double confidence : {0.0, 0.3, 0.39}) engine.draft(confidence, false);
  const auto read = engine.speculation();
  EXPECT_EQ(std::vector(read.drafts_by_confidence, read.drafts_by_confidence + 10),
            (std::vector<std::uint64_t>{1, 0, 0, 2, 0, 0, 0, 0, 0, 4}));
  EXPECT_EQ(read.acceptance_by_confidence[9], 0.75);
  EXPECT_EQ(read.acceptance_by_confidence[3], 0);
  EXPECT_TRUE(std::isnan(read.acceptance_by_confidence[5]));
  EXPECT_TRUE(is_exposed("serving_drafts_total{accepted=\"1\",confidence=\"90\",@} 3\n"));
}

TEST_F(EngineInstruments, KeepTheSchedulersAndCachesFigures) {
  engine.tick({4, 3, 2, 1});
  engine.tick();
  engine.count(serving::Event::stream_sync, 10);
  engine.count(serving::Event::blocking_copy, 11);
  engine.count(serving::Event::graph_capture, 12);
  engine.count(serving::Event::graph_replay, 13);
  engine.kv_blocks(30, 100);
  engine.state_slots(5, 8);
  for (const std::uint32_t tokens : {16, 0, 48}) engine.prefix_lookup(tokens);

  const auto it = engine.metrics();
  EXPECT_EQ((Numbers{it.pending, it.active, it.prefilling, it.swapped, it.ticks}),
            (Numbers{4, 3, 2, 1, 2}));
  EXPECT_EQ((Numbers{it.stream_syncs, it.blocking_copies, it.graph_captures, it.graph_replays}),
            (Numbers{10, 11, 12, 13}));
  EXPECT_EQ((std::vector{it.kv_blocks_free, it.kv_blocks_total, it.state_slots_used,
                         it.state_slots_total}),
            (std::vector<std::int64_t>{30, 100, 5, 8}));
  EXPECT_EQ((Numbers{it.prefix_hits, it.prefix_misses, it.prefix_hit_tokens}), (Numbers{2, 1, 64}));
  for (const char* sample :
       {"serving_requests_pending{@} 4\n", "serving_kv_blocks_free{@} 30\n",
        "serving_graph_replays_total{@} 13\n", "serving_prefix_hit_tokens_total{@} 64\n"}) {
    EXPECT_TRUE(is_exposed(sample)) << sample;
  }
}

TEST_F(EngineInstruments, KeepTheStatesThatATickGave) {
  engine.tick({4, 3, 2, 1});
  engine.request("a").finish();
  EXPECT_EQ(states(), (Numbers{4, 2, 3, 1}));
}

TEST_F(EngineInstruments, TimeAPhaseOnceHoweverItEnds) {
  const std::int64_t start = wattline::now();
  {
    auto moved = engine.phase("schedule");
    auto phase = std::move(moved);
    std::this_thread::sleep_for(2ms);
    phase.end();
    const auto other = engine.phase("sample");
  }
  const auto times = engine.phase_times("schedule");
  EXPECT_EQ((Numbers{times.count, engine.phase_times("sample").count}), (Numbers{1, 1}));
  EXPECT_GT(times.sum, 1e6);
  EXPECT_LE(times.sum, wattline::now() - start);
}

TEST_F(EngineInstruments, HaveNoLanesAtBasicAndCountThoseWithoutCudaAtKernel) {
  EXPECT_FALSE(engine.lane("decode"));
  EXPECT_EQ(new_losses(), Counts{});
  wattline::set_level(wattline::Level::kernel);
  EXPECT_FALSE(engine.lane("decode"));
  EXPECT_EQ(new_losses(), (Counts{{"untimed_lanes", 1}}));
  EXPECT_EQ(engine.lane_times("decode").count, 0U);
}

TEST_F(EngineInstruments, BelongToOneEngineForOneModelDimensionsAndDevices) {
  EXPECT_EQ(serving::Engine(model), engine);
  EXPECT_NE(serving::Engine(model, {{"rank", 1}}), engine);
  EXPECT_EQ(serving::Engine(model, {}, {"GPU-2", "GPU-1"}),
            serving::Engine(model, {}, {"GPU-1", "GPU-2", "GPU-1"}));
  EXPECT_FALSE(serving::Engine(""));
  EXPECT_FALSE(serving::Engine(model, {}, {"GPU-1,GPU-2"}));
  EXPECT_TRUE(has(wattline::last_error(), "nvidia-smi -L"));
}

TEST_F(EngineInstruments, ShowNothingThatWasNeverUsed) {
  engine.tick();
  EXPECT_EQ(engine.metrics().kv_blocks_free, -1);
  EXPECT_EQ(engine.phase_times("schedule").count, 0U);
  EXPECT_TRUE(is_exposed("serving_ticks_total{@} 1\n"));
  for (const char* sample :
       {"serving_kv_blocks_free{@", "serving_prefix_hits_total{@",
        "serving_step_time_seconds_count{@", "serving_energy_joules_total{@"}) {
    EXPECT_FALSE(is_exposed(sample)) << sample;
  }
}

TEST_F(EngineInstruments, MeasureNothingAtLevelOff) {
  wattline::set_level(wattline::Level::off);
  engine.tick();
  engine.record_phase("schedule", 5ns);
  EXPECT_FALSE(has(wattline::prometheus_text(), model));
}

TEST_F(EngineInstruments, CountAndIgnoreBadValues) {
  const wattline_scheduler_state unsized{};
  wattline_engine_tick(engine.c_handle(), &unsized);
  wattline_engine_tick({}, nullptr);
  wattline_engine_record_phase(engine.c_handle(), nullptr, 1);
  engine.record_phase("", 1ns);
  engine.record_phase("schedule", -1ns);
  for (const int event : {-1, 4}) wattline_engine_count(engine.c_handle(), event, 1);
  engine.kv_blocks(2, 1);
  engine.state_slots(0, UINT64_MAX);
  engine.verify(2, 3);
  for (const double bad : {-0.1, 1.1, std::nan("")}) engine.draft(bad, true);
  EXPECT_EQ(new_losses(), invalid_calls(13));
  EXPECT_FALSE(has(wattline::prometheus_text(), model));

  wattline_distribution read{sizeof read};
  EXPECT_EQ(wattline_engine_read_distribution(engine.c_handle(), 7, &read),
            WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_engine_read_phase(engine.c_handle(), nullptr, &read),
            WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_engine_read_lane({}, "decode", &read), WATTLINE_INVALID_HANDLE);
  EXPECT_EQ(wattline_engine_read_speculation(engine.c_handle(), nullptr),
            WATTLINE_INVALID_ARGUMENT);
}

TEST_F(EngineInstruments, JoinAFloodOfPhasesAndKeepTheirTime) {
  for (int at = 0; at < 1'000; ++at) {
    engine.record_phase(std::to_string(at), 7ns);
  }
  EXPECT_EQ(engine.phase_times("63").sum, 7);
  EXPECT_EQ(engine.phase_times("(other)").sum, 936 * 7);
  EXPECT_EQ(new_losses(), (Counts{{"series_over_limit", 936}}));
}

TEST_F(EngineInstruments, StayApartForEnginesThatDifferOnlyInDevices) {
  const serving::Engine first(model, {}, {"GPU-1"});
  const serving::Engine second(model, {}, {"GPU-2", "GPU-3"});
  first.record_phase("schedule", 1'000ns);
  second.record_phase("schedule", 2'000ns);
  EXPECT_EQ(first.phase_times("schedule").sum, 1'000);
  EXPECT_TRUE(is_exposed(
      "serving_phase_time_seconds_sum{devices=\"GPU-2,GPU-3\",@,phase=\"schedule\"} 2e-06\n"));
}

TEST_F(EngineInstruments, KeepAnEnginesOwnDimensionOfTheSameName) {
  const serving::Engine prefiller(model, {{"phase", "prefill"}});
  prefiller.record_phase("schedule", 1ns);
  EXPECT_TRUE(is_exposed(
      "serving_phase_time_seconds_count{@,phase=\"prefill\",serving_phase=\"schedule\"} 1\n"));
}

TEST_F(EngineInstruments, CountExactlyFromManyThreads) {
  on_threads(4, [&](int) {
    for (int at = 0; at < 500; ++at) {
      engine.tick();
      engine.record_phase("schedule", 3ns);
    }
  });
  EXPECT_TRUE(is_exposed("serving_ticks_total{@} 2000\n"));
  EXPECT_EQ(engine.phase_times("schedule").sum, 6'000);
}

}  // namespace
