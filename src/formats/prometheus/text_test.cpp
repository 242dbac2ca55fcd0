#include "formats/prometheus/text.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

namespace wattline::prometheus {
namespace {

using enum InstrumentKind;
using Lines = std::vector<std::string>;

Series count(std::string name, std::int64_t total, Dimensions dimensions = {}) {
  return {{counter, std::move(name), "", "", std::move(dimensions)}, {.sum = {total}}};
}

Series level(std::string name, std::optional<double> value, std::string unit = "") {
  return {{gauge, std::move(name), std::move(unit)}, {.gauge = value}};
}

Series spread(InstrumentKind kind, std::string name, std::string unit,
              const std::vector<double>& values) {
  Series series{{kind, std::move(name), std::move(unit)}};
  for (const double value : values) {
    series.measurement.buckets.add(value);
    series.measurement.sum.real += value;
  }
  return series;
}

// The samples, without the losses that end every text.
Lines samples(std::vector<Series> series, std::vector<SpanSeries> spans = {}) {
  std::istringstream text(render({std::move(series), std::move(spans)}));
  Lines lines;
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with("# HELP wattline_losses_total ")) break;
    if (!line.starts_with('#')) lines.push_back(line);
  }
  return lines;
}

void expect_among(const Lines& lines, const Lines& wanted) {
  for (const std::string& line : wanted) EXPECT_EQ(std::ranges::count(lines, line), 1) << line;
}

TEST(Prometheus, WritesEachFamilyOnceWithItsHelpAndType) {
  Series helped = count("jobs", 9'007'199'254'740'993, {{"rank", 1}});
  helped.instrument.help = "Jobs \"done\"\\\nso far";
  EXPECT_TRUE(render({{count("jobs", 2, {{"rank", 0}}), level("depth", -1.5), helped}})
                  .starts_with("# HELP jobs_total Jobs \"done\"\\\\\\nso far\n"
                               "# TYPE jobs_total counter\n"
                               "jobs_total{rank=\"0\"} 2\n"
                               "jobs_total{rank=\"1\"} 9007199254740993\n"
                               "# HELP depth The program's \"depth\".\n"
                               "# TYPE depth gauge\n"
                               "depth -1.5\n"));
}

TEST(Prometheus, MakesNamesLegalAndPutsTheUnitInThem) {
  Series sent = count("sent_total", 1);
  sent.instrument.unit = "bytes";
  EXPECT_EQ(
      samples({sent, level("bytes_free", 2, "bytes"), level("wait_ns", 1'500'000'000, "ns"),
               level("9 lives!", 3), level("", 4), level("rate", 5, "tokens/second"),
               count("(other)", 6), level("load", 7, "%")}),
      (Lines{"sent_bytes_total 1", "bytes_free 2", "wait_seconds 1.5", "_9_lives 3", "unnamed 4",
             "rate_tokens_per_second 5", "wattline_other_counters_total 6", "load_percent 7"}));
}

TEST(Prometheus, LeavesOutWhatWasNeverSetButKeepsItsName) {
  const std::vector series{level("a.b", {}), level("a_b", 1), Series{{info, "model"}}};
  EXPECT_TRUE(render({series}).starts_with("# HELP a_b_2 "));
  EXPECT_EQ(samples(series), Lines{"a_b_2 1"});
}

TEST(Prometheus, KeepsTextAsText) {
  const Series model{{info, "model", "", "", {{"value", "x"}}}, {.info = "a\"b\\c\nd\xff"}};
  EXPECT_EQ(samples({model}),
            Lines{"model_info{exported_value=\"x\",value=\"a\\\"b\\\\c\\nd\ufffd\"} 1"});
}

TEST(Prometheus, CountsAValueOnABoundInThatBoundsBucket) {
  expect_among(samples({spread(histogram, "batch", "", {0, 1, 4, 4.5, 0x1p41})}),
               {R"(batch_bucket{le="0.0009765625"} 1)", R"(batch_bucket{le="1"} 2)",
                R"(batch_bucket{le="2"} 2)", R"(batch_bucket{le="4"} 3)",
                R"(batch_bucket{le="8"} 4)", R"(batch_bucket{le="1099511627776"} 4)",
                R"(batch_bucket{le="+Inf"} 5)", "batch_sum 2199023255561.5", "batch_count 5"});
}

TEST(Prometheus, GivesKernelsSpansAndLossesFamiliesOfTheirOwn) {
  Series gemm = spread(kernel, "gemm", "", {1'024, 1'025});
  gemm.measurement.kernel = {1, 3, 1'024, 512, 500, 900, 0.25};
  const Lines lines = samples({gemm, spread(kernel, "idle", "", {})}, {{"load", "", 2, 2'500'000}});
  expect_among(lines, {R"(wattline_kernel_duration_seconds_bucket{kernel="gemm",le="1.024e-06"} 1)",
                       R"(wattline_kernel_duration_seconds_bucket{kernel="gemm",le="2.048e-06"} 2)",
                       R"(wattline_kernel_duration_seconds_sum{kernel="gemm"} 2.049e-06)",
                       R"(wattline_kernel_executions_total{kernel="gemm"} 2)",
                       R"(wattline_kernel_failures_total{kernel="gemm"} 1)",
                       R"(wattline_kernel_messages_total{kernel="gemm"} 3)",
                       R"(wattline_kernel_allocated_bytes_total{kernel="gemm"} 1024)",
                       R"(wattline_kernel_freed_bytes_total{kernel="gemm"} 512)",
                       R"(wattline_kernel_memory_bytes{kernel="gemm"} 500)",
                       R"(wattline_kernel_peak_memory_bytes{kernel="gemm"} 900)",
                       R"(wattline_kernel_energy_joules_total{kernel="gemm"} 0.25)",
                       R"(wattline_span_duration_seconds_sum{span="load"} 0.0025)",
                       R"(wattline_span_duration_seconds_count{span="load"} 2)"});
  EXPECT_EQ(render({{spread(kernel, "idle", "", {})}}).find("joules"), std::string::npos);

  Exposition lossy;
  lossy.losses.add(Loss::invalid_calls, 4);
  EXPECT_NE(render(lossy).find("\nwattline_losses_total{kind=\"invalid_calls\"} 4\n"),
            std::string::npos);
}

TEST(Prometheus, KeepsApartFamiliesWhoseNamesCollide) {
  expect_among(
      samples({count("a.b", 1), count("a_b", 2), count("a_b_2", 3), count("a-b", 4),
               level("x_count", 5), spread(histogram, "x", "", {}), level("x!", 6),
               count("wattline_losses", 7), level("a_b_total", 8)}),
      {"a_b_total 1", "a_b_2_total 2", "a_b_2_2_total 3", "a_b_3_total 4", "x_count_value 5",
       "x_count 0", "x_2 6", "wattline_losses_2_total 7", "a_b_total_value 8"});
}

TEST(Prometheus, KeepsApartSeriesWhoseLabelsCollide) {
  EXPECT_EQ(
      samples({count("n", 1, {{"k", 5}}), count("n", 2, {{"k", "5"}}), count("n", 3),
               count("n", 4, {{"k", ""}}), count("n", 5, {{"duplicate", 2}}),
               count("n", 6, {{"__name__", 1}, {"a.b", 2}, {"a_b", 3}, {"le", 4}})}),
      (Lines{R"(n_total{k="5"} 1)", R"(n_total{k="5",duplicate="2"} 2)", "n_total 3",
             R"(n_total{duplicate="2"} 4)", R"(n_total{exported_duplicate="2"} 5)",
             R"(n_total{a_b="2",exported___name__="1",exported_a_b="3",exported_le="4"} 6)"}));
  Series named = spread(kernel, "\xfe", "", {});
  named.instrument.dimensions = {{"kernel", 1}};
  expect_among(samples({spread(kernel, "\xfe", "", {}), spread(kernel, "\xff", "", {}), named}),
               {"wattline_kernel_executions_total{kernel=\"\ufffd\"} 0",
                "wattline_kernel_executions_total{kernel=\"\ufffd\",duplicate=\"2\"} 0",
                "wattline_kernel_executions_total{kernel=\"\ufffd\",exported_kernel=\"1\"} 0"});
}

}  // namespace
}  // namespace wattline::prometheus
