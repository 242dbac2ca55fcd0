#include <cmath>

#include "measuring.h"

namespace {

class EngineInstruments : public Measuring {
 protected:
  wattline_engine make(const std::vector<wattline_dimension>& dimensions = {},
                       const std::vector<const char*>& devices = {}) {
    const wattline_engine_options options{sizeof options,    model.c_str(),  dimensions.data(),
                                          dimensions.size(), devices.data(), devices.size()};
    wattline_engine made{};
    EXPECT_EQ(wattline_engine_get(&options, &made), WATTLINE_OK);
    return made;
  }

  [[nodiscard]] wattline_engine_metrics metrics() const {
    wattline_engine_metrics read{sizeof read};
    EXPECT_EQ(wattline_engine_read(engine, &read), WATTLINE_OK);
    return read;
  }
  [[nodiscard]] wattline_speculation_metrics speculation() const {
    wattline_speculation_metrics read{sizeof read};
    EXPECT_EQ(wattline_engine_read_speculation(engine, &read), WATTLINE_OK);
    return read;
  }
  static wattline_distribution phase(wattline_engine of, const std::string& name) {
    wattline_distribution read{sizeof read};
    EXPECT_EQ(wattline_engine_read_phase(of, name.c_str(), &read), WATTLINE_OK);
    return read;
  }
  // `sample` has "@" for this test's model.
  [[nodiscard]] bool is_exposed(std::string sample) const {
    sample.replace(sample.find('@'), 1, "model=\"" + model + '"');
    return has(wattline::prometheus_text(), '\n' + sample);
  }

  std::string model = own("model");
  wattline_engine engine = make();
};

TEST_F(EngineInstruments, GiveAcceptanceByDepth) {
  for (const std::uint32_t accepted : {0, 1, 3, 3}) wattline_engine_verify(engine, 3, accepted);
  const auto read = speculation();
  ASSERT_EQ(read.depths, 3U);
  EXPECT_EQ(std::vector(read.acceptance_by_depth, read.acceptance_by_depth + 3),
            (std::vector{0.75, 0.5, 0.5}));
  EXPECT_TRUE(std::isnan(read.acceptance_by_depth[3]));
  EXPECT_EQ(read.verify_steps[3][3], 2U);
  EXPECT_TRUE(is_exposed("serving_verify_steps_total{accepted=\"3\",drafts=\"3\",@} 2\n"));
}

TEST_F(EngineInstruments, CountALongRunOfDraftsAsItsFirst32) {
  wattline_engine_verify(engine, 100, 40);
  EXPECT_EQ(speculation().verify_steps[32][32], 1U);
}

TEST_F(EngineInstruments, GiveAcceptanceByTenthsOfConfidence) {
  for (const bool accepted : {true, true, true, false}) wattline_engine_draft(engine, 1, accepted);
  for (const double confidence : {0.0, 0.3, 0.39}) wattline_engine_draft(engine, confidence, false);
  const auto read = speculation();
  EXPECT_EQ(std::vector(read.drafts_by_confidence, read.drafts_by_confidence + 10),
            (std::vector<std::uint64_t>{1, 0, 0, 2, 0, 0, 0, 0, 0, 4}));
  EXPECT_EQ(read.acceptance_by_confidence[9], 0.75);
  EXPECT_EQ(read.acceptance_by_confidence[3], 0);
  EXPECT_TRUE(std::isnan(read.acceptance_by_confidence[5]));
  EXPECT_TRUE(is_exposed("serving_drafts_total{accepted=\"1\",confidence=\"90\",@} 3\n"));
}

TEST_F(EngineInstruments, KeepTheSchedulersAndCachesFigures) {
  const wattline_scheduler_state state{sizeof state, 4, 3, 2, 1};
  wattline_engine_tick(engine, &state);
  wattline_engine_tick(engine, nullptr);
  for (const int event : {0, 1, 2, 3}) wattline_engine_count(engine, event, 10 + event);
  wattline_engine_set_kv_blocks(engine, 30, 100);
  wattline_engine_set_state_slots(engine, 5, 8);
  for (const std::uint32_t tokens : {16, 0, 48}) wattline_engine_prefix_lookup(engine, tokens);

  const auto it = metrics();
  using Numbers = std::vector<std::uint64_t>;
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

TEST_F(EngineInstruments, ShowNothingThatWasNeverUsed) {
  wattline_engine_tick(engine, nullptr);
  EXPECT_EQ(metrics().kv_blocks_free, -1);
  EXPECT_EQ(phase(engine, "schedule").count, 0U);
  EXPECT_TRUE(is_exposed("serving_ticks_total{@} 1\n"));
  for (const char* sample :
       {"serving_kv_blocks_free{@", "serving_prefix_hits_total{@",
        "serving_step_time_seconds_count{@", "serving_energy_joules_total{@"}) {
    EXPECT_FALSE(is_exposed(sample)) << sample;
  }
}

TEST_F(EngineInstruments, MeasureNothingAtLevelOff) {
  wattline::set_level(wattline::Level::off);
  wattline_engine_tick(engine, nullptr);
  wattline_engine_record_phase(engine, "schedule", 5);
  EXPECT_FALSE(has(wattline::prometheus_text(), model));
}

TEST_F(EngineInstruments, CountAndIgnoreBadValues) {
  const wattline_scheduler_state unsized{};
  wattline_engine_tick(engine, &unsized);
  wattline_engine_tick({}, nullptr);
  wattline_engine_record_phase(engine, nullptr, 1);
  wattline_engine_record_phase(engine, "", 1);
  wattline_engine_record_phase(engine, "schedule", -1);
  for (const int event : {-1, 4}) wattline_engine_count(engine, event, 1);
  wattline_engine_set_kv_blocks(engine, 2, 1);
  wattline_engine_set_state_slots(engine, 0, UINT64_MAX);
  wattline_engine_verify(engine, 2, 3);
  for (const double bad : {-0.1, 1.1, std::nan("")}) wattline_engine_draft(engine, bad, true);
  EXPECT_EQ(new_losses(), invalid_calls(13));
  EXPECT_FALSE(has(wattline::prometheus_text(), model));

  wattline_distribution read{sizeof read};
  EXPECT_EQ(wattline_engine_read_distribution(engine, 7, &read), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_engine_read_phase(engine, nullptr, &read), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_engine_read_lane({}, "decode", &read), WATTLINE_INVALID_HANDLE);
  EXPECT_EQ(wattline_engine_read_speculation(engine, nullptr), WATTLINE_INVALID_ARGUMENT);
}

TEST_F(EngineInstruments, JoinAFloodOfPhasesAndKeepTheirTime) {
  for (int at = 0; at < 1'000; ++at) {
    wattline_engine_record_phase(engine, std::to_string(at).c_str(), 7);
  }
  EXPECT_EQ(phase(engine, "63").sum, 7);
  EXPECT_EQ(phase(engine, "(other)").sum, 936 * 7);
  EXPECT_EQ(new_losses(), (Counts{{"series_over_limit", 936}}));
}

TEST_F(EngineInstruments, StayApartForEnginesThatDifferOnlyInDevices) {
  const wattline_engine first = make({}, {"GPU-1"});
  const wattline_engine second = make({}, {"GPU-2", "GPU-3"});
  wattline_engine_record_phase(first, "schedule", 1'000);
  wattline_engine_record_phase(second, "schedule", 2'000);
  EXPECT_EQ(phase(first, "schedule").sum, 1'000);
  EXPECT_TRUE(is_exposed(
      "serving_phase_time_seconds_sum{devices=\"GPU-2,GPU-3\",@,phase=\"schedule\"} 2e-06\n"));
}

TEST_F(EngineInstruments, KeepAnEnginesOwnDimensionOfTheSameName) {
  const wattline_engine prefiller = make({{sizeof(wattline_dimension), "phase", "prefill"}});
  wattline_engine_record_phase(prefiller, "schedule", 1);
  EXPECT_TRUE(is_exposed(
      "serving_phase_time_seconds_count{@,phase=\"prefill\",serving_phase=\"schedule\"} 1\n"));
}

TEST_F(EngineInstruments, CountExactlyFromManyThreads) {
  on_threads(4, [&](int) {
    for (int at = 0; at < 500; ++at) {
      wattline_engine_tick(engine, nullptr);
      wattline_engine_record_phase(engine, "schedule", 3);
    }
  });
  EXPECT_TRUE(is_exposed("serving_ticks_total{@} 2000\n"));
  EXPECT_EQ(phase(engine, "schedule").sum, 6'000);
}

}  // namespace
