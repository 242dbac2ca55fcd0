#include <algorithm>
#include <cmath>
#include <random>

#include "measuring.h"

using Metrics = Measuring;

TEST_F(Metrics, ACounterSumsWholeAndRealAmounts) {
  const auto counter = wattline::counter(own("counter"));
  EXPECT_EQ(counter.value(), 0);
  counter.add();
  counter.add(0);
  counter.add(0xffffff);
  counter.add(0x1000000U);
  counter.add(5'000'000'000'000);
  counter.add(0.25);
  EXPECT_EQ(counter.value(), 5'000'033'554'432.25);
}

TEST_F(Metrics, HugeSumsNeverWrapOrBecomeInfinite) {
  const auto counter = wattline::counter(own("counter"));
  const auto gauge = wattline::gauge(own("gauge"));
  const auto histogram = wattline::histogram(own("histogram"));
  const auto kernel = wattline::kernel(own("kernel"));
  for (int round = 0; round < 5; ++round) {
    counter.add(INT64_MAX);
    histogram.record(INT64_MAX);
    kernel.record(INT64_MAX);
    kernel.allocated(INT64_MAX);
    EXPECT_GE(counter.value(), 9e18);
    EXPECT_GE(histogram.snapshot().sum, 9e18);
    EXPECT_EQ(kernel.metrics().total_execution_time_ns(), INT64_MAX);
    EXPECT_EQ(kernel.metrics().total_memory_allocated_bytes(), INT64_MAX);
    EXPECT_GT(kernel.metrics().current_memory_usage_bytes(), 0);
  }
  for (int round = 0; round < 5; ++round) {
    kernel.freed(INT64_MAX);
    counter.add(1e308);
    gauge.add(1e308);
    histogram.record(1e308);
    kernel.energy(1e308);
  }
  EXPECT_TRUE(std::isfinite(counter.value()));
  EXPECT_TRUE(std::isfinite(gauge.value().value()));
  EXPECT_TRUE(std::isfinite(histogram.snapshot().sum));
  EXPECT_TRUE(std::isfinite(kernel.metrics().energy_j().value()));
  new_losses();  // Refusing such amounts is as good as holding the sum at its limit.
}

TEST_F(Metrics, AGaugeIsUnknownUntilItIsSet) {
  const auto gauge = wattline::gauge(own("gauge"));
  EXPECT_EQ(gauge.value(), std::nullopt);
  gauge.set(0);
  EXPECT_EQ(gauge.value(), 0);
  gauge.set(4);
  gauge.add(-6.5);
  EXPECT_EQ(gauge.value(), -2.5);

  const auto only_added = wattline::gauge(own("only_added"));
  only_added.add(3);
  EXPECT_EQ(only_added.value(), 3);
}

TEST_F(Metrics, AHistogramHasExactTotalsAndExtremes) {
  const auto histogram = wattline::histogram(own("histogram"));
  EXPECT_EQ(histogram.snapshot().max, 0);
  for (const int value : {1'000'003, 0, 17}) histogram.record(value);
  histogram.record(0.5);
  const wattline::Distribution seen = histogram.snapshot();
  EXPECT_EQ(seen.count, 4U);
  EXPECT_EQ(seen.sum, 1'000'020.5);
  EXPECT_EQ(seen.min, 0);
  EXPECT_EQ(seen.max, 1'000'003);
}

TEST_F(Metrics, PercentilesAreWithinTwoPercentAtEveryScale) {
  std::mt19937 random(1);
  for (const double scale : {1e-6, 0.3, 4.0, 1e3, 1e7, 1e12}) {
    const auto histogram = wattline::histogram(own(std::to_string(scale)));
    std::lognormal_distribution<double> draw(std::log(scale), 1.5);
    std::vector<double> values(2'000);
    for (double& value : values) {
      value = draw(random);
      if (scale < 1) {
        histogram.record(value);
      } else {
        value = std::floor(value);
        histogram.record(static_cast<std::int64_t>(value));
      }
    }
    std::sort(values.begin(), values.end());
    const wattline::Distribution seen = histogram.snapshot();
    for (const auto& [found, rank] :
         {std::pair{seen.p50, 1'000}, {seen.p90, 1'800}, {seen.p99, 1'980}, {seen.p999, 1'998}}) {
      EXPECT_NEAR(found, values[rank - 1], 0.02 * values[rank - 1]) << scale << " " << rank;
    }
  }
}

TEST_F(Metrics, ATimerTakesAnyDuration) {
  const auto timer = wattline::timer(own("timer"));
  timer.record(7ns);
  timer.record(2us);
  timer.record(1min);
  timer.record(std::chrono::duration<double>(0.000'29));
  EXPECT_EQ(timer.snapshot().sum, 60'000'292'007);
  EXPECT_EQ(timer, wattline::histogram(own("timer"), {}, "ns"));
}

TEST_F(Metrics, ATimingRecordsItsScopeOnce) {
  const auto timer = wattline::timer(own("timer"));
  const std::int64_t before_ns = wattline::now();
  {
    auto first = timer.time();
    std::this_thread::sleep_for(2ms);
    auto moved = std::move(first);
    moved.end();
  }
  const auto around_ns = static_cast<double>(wattline::now() - before_ns);
  EXPECT_EQ(timer.snapshot().count, 1U);
  EXPECT_GE(timer.snapshot().sum, 1.9e6);
  EXPECT_LE(timer.snapshot().sum, around_ns);
}

TEST_F(Metrics, ASeriesIsItsNameAndItsDimensionsValues) {
  const auto series = [&](const wattline::Dimensions& dimensions) {
    const auto counter = wattline::counter(own("counter"), dimensions);
    EXPECT_TRUE(counter) << wattline::last_error();
    return counter;
  };
  const auto first = series({{"rank", 5}, {"stage", "decode"}});
  EXPECT_EQ(first, series({{"stage", "decode"}, {"rank", 5, "a label"}}));
  EXPECT_NE(first, series({{"rank", "5"}, {"stage", "decode"}}));
  EXPECT_NE(first, series({{"rank", 5}}));
  EXPECT_NE(series({{"ab", "c"}}), series({{"a", "bc"}}));
}

TEST_F(Metrics, ANameKeepsItsTypeAndUnit) {
  const auto first = wattline::counter(own("size"), {}, "bytes");
  EXPECT_FALSE(wattline::gauge(own("size"), {}, "bytes"));
  EXPECT_PRED2(has, wattline::last_error(), own("size"));
  EXPECT_FALSE(wattline::histogram(own("size"), {{"rank", 1}}, "bytes"));
  EXPECT_FALSE(wattline::counter(own("size"), {}, "tokens"));
  EXPECT_EQ(wattline::counter(own("size"), {}, "bytes", "Another help text"), first);
}

TEST_F(Metrics, LongTextIsCutBetweenCharacters) {
  const std::string kept(255, 'a');
  wattline::info(own("info")).set(kept + "\xc3\xa9");
  EXPECT_PRED2(has, wattline::prometheus_text(), '"' + kept + '"');
  EXPECT_EQ(new_losses(), (Counts{{"names_cut", 1}}));
}

TEST_F(Metrics, PrometheusTextHoldsWhatWasMeasured) {
  wattline::counter(own("tokens"), {{"rank", 3, "east"}}, {}, "Tokens made").add(42);
  wattline::gauge(own("depth"), {{"queue", "a\"b\n"}}).set(-1.5);
  wattline::info(own("model")).set(std::string_view("llama and more", 5));
  wattline::timer(own("wait")).record(250ms);
  wattline::kernel(own("gemm")).record(1500);
  wattline::span(own("load")).end();

  const std::string text = wattline::prometheus_text();
  for (const char* line :
       {"tokens_total{rank=\"3\"} 42\n", "tokens_total Tokens made\n", "tokens_total counter\n",
        "depth{queue=\"a\\\"b\\n\"} -1.5\n", "wait_seconds_sum 0.25\n", "wait_seconds_count 1\n",
        "gemm\"", "load\""}) {
    EXPECT_PRED2(has, text, own(line));
  }
  EXPECT_PRED2(has, text, "\"llama\"");
}
