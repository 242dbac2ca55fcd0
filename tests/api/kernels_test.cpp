#include <algorithm>
#include <sstream>

#include "measuring.h"

using wattline::KernelMetrics;

class Kernels : public Measuring {
 protected:
  Kernels() { wattline::reset_kernel_metrics(); }

  const wattline::Kernel gemm = wattline::kernel(own("gemm"));
  const wattline::Kernel scan = wattline::kernel(own("scan"));
};

namespace {

// All of a snapshot's counts, in the order of their declaration.
std::vector<std::uint64_t> counts_in(const KernelMetrics& seen) {
  const auto of = [](auto... all) { return std::vector{static_cast<std::uint64_t>(all)...}; };
  return of(seen.execution_count(), seen.successful_executions(), seen.failed_executions(),
            seen.total_execution_time_ns(), seen.average_latency_ns(), seen.min_latency_ns(),
            seen.max_latency_ns(), seen.total_memory_allocated_bytes(),
            seen.total_memory_deallocated_bytes(), seen.current_memory_usage_bytes(),
            seen.peak_memory_usage_bytes(), seen.total_messages_processed());
}

void expect_zeros(const KernelMetrics& seen) {
  EXPECT_EQ(counts_in(seen), std::vector<std::uint64_t>(12));
  EXPECT_EQ(seen.p99_latency_ns(), 0);
  EXPECT_EQ(seen.throughput_messages_per_second(), 0);
  EXPECT_EQ(seen.success_rate(), 0);
  EXPECT_EQ(seen.failure_rate(), 0);
  EXPECT_EQ(seen.average_memory_per_execution(), 0);
  EXPECT_EQ(seen.memory_utilization(), 0);
  EXPECT_EQ(seen.energy_j(), std::nullopt);
}

void use(wattline::Kernel kernel) {
  kernel.record(1000);
  kernel.record(2us);
  kernel.record(503);
  kernel.record(4000, false);
  kernel.allocated(1027);
  kernel.freed(500);
  kernel.allocated(100);
  kernel.messages(3);
  kernel.messages();
  kernel.energy(0.5);
  kernel.energy(0.25);
}

const std::vector<std::uint64_t> counts_of_one_use{4,    3,    1,   7503, 1875, 503,
                                                   4000, 1127, 500, 627,  1027, 4};

}  // namespace

TEST_F(Kernels, ASnapshotHasEveryField) {
  use(gemm);
  const KernelMetrics seen = gemm.metrics();
  EXPECT_EQ(seen.kernel_id(), own("gemm"));
  EXPECT_EQ(counts_in(seen), counts_of_one_use);
  EXPECT_EQ(seen.success_rate(), 75);
  EXPECT_EQ(seen.failure_rate(), 25);
  EXPECT_EQ(seen.average_memory_per_execution(), 281);
  EXPECT_DOUBLE_EQ(seen.memory_utilization(), 500.0 / 1127);
  EXPECT_EQ(seen.energy_j(), 0.75);
  const std::chrono::system_clock::time_point collected(1ns * seen.collection_timestamp());
  EXPECT_LT(std::chrono::abs(std::chrono::system_clock::now() - collected), 10min);
}

TEST_F(Kernels, EmptyAndUnusedOnesAreAllZeros) {
  const auto empty = KernelMetrics::empty("unknown");
  EXPECT_EQ(empty.kernel_id(), "unknown");
  EXPECT_EQ(empty.collection_timestamp(), 0);
  expect_zeros(empty);
  expect_zeros(gemm.metrics());
  expect_zeros(wattline::all_kernel_metrics());
}

TEST_F(Kernels, ZeroIsAMeasurementLikeAnyOther) {
  gemm.record(0);
  gemm.record(10);
  gemm.energy(0);
  EXPECT_EQ(gemm.metrics().execution_count(), 2U);
  EXPECT_EQ(gemm.metrics().min_latency_ns(), 0);
  EXPECT_EQ(gemm.metrics().energy_j(), 0);
}

TEST_F(Kernels, ASnapshotStaysAsItWasAndComparesByValue) {
  use(gemm);
  const KernelMetrics before = gemm.metrics();
  const std::vector<KernelMetrics> copies(1, before);
  use(gemm);
  EXPECT_EQ(counts_in(before), counts_of_one_use);
  EXPECT_EQ(before, copies[0]);
  EXPECT_NE(before, gemm.metrics());
  EXPECT_EQ(KernelMetrics::empty("a"), KernelMetrics::empty(std::string("a")));
  EXPECT_NE(KernelMetrics::empty("a"), KernelMetrics::empty("b"));
}

TEST_F(Kernels, ASnapshotPrintsWithUnits) {
  gemm.record(3ms);
  gemm.allocated(2 << 20);
  std::ostringstream printed;
  printed << gemm.metrics();
  for (const std::string& part : std::vector<std::string>{own("gemm"), "3.00 ms", "2.00 MiB"}) {
    EXPECT_PRED2(has, printed.str(), part);
  }
  EXPECT_PRED2(has, KernelMetrics::empty("idle").to_string(), "idle");
}

TEST_F(Kernels, PercentilesAreWithinTwoPercent) {
  for (int micros = 1; micros <= 1000; ++micros) (micros % 2 ? gemm : scan).record(1us * micros);
  const KernelMetrics all = wattline::all_kernel_metrics();
  EXPECT_NEAR(static_cast<double>(all.p50_latency_ns()), 500'000, 10'000);
  EXPECT_NEAR(static_cast<double>(all.p90_latency_ns()), 900'000, 18'000);
  EXPECT_NEAR(static_cast<double>(all.p99_latency_ns()), 990'000, 19'800);
  EXPECT_NEAR(static_cast<double>(gemm.metrics().p50_latency_ns()), 499'000, 9'980);
}

TEST_F(Kernels, AllTogetherHaveTheTruePeak) {
  gemm.allocated(100);
  scan.allocated(30);
  gemm.freed(100);
  scan.allocated(50);
  gemm.record(10);
  scan.record(31, false);
  // Neither the sum of the two peaks, 180, nor the higher one, 100.
  const std::vector<std::uint64_t> expected{2, 1, 1, 41, 20, 10, 31, 180, 100, 80, 130, 0};
  EXPECT_EQ(counts_in(wattline::all_kernel_metrics()), expected);
  EXPECT_EQ(wattline::all_kernel_metrics().kernel_id(), "(all)");
}

TEST_F(Kernels, FreeingTooMuchLeavesNoDebtAndTakesNothingFromOthers) {
  scan.allocated(40);
  gemm.allocated(10);
  gemm.freed(25);
  EXPECT_EQ(gemm.metrics().current_memory_usage_bytes(), 0);
  gemm.allocated(7);
  EXPECT_EQ(gemm.metrics().current_memory_usage_bytes(), 7);
  EXPECT_EQ(wattline::all_kernel_metrics().current_memory_usage_bytes(), 47);
}

TEST_F(Kernels, AnAbsurdAllocationSpoilsNoLaterPeak) {
  gemm.allocated(40);
  scan.allocated(INT64_MAX);
  scan.freed(INT64_MAX);
  wattline::reset_kernel_metrics();
  gemm.allocated(100);
  scan.allocated(30);
  gemm.freed(100);
  EXPECT_EQ(wattline::all_kernel_metrics().peak_memory_usage_bytes(), 130);
}

TEST_F(Kernels, OverlappingExecutionsAreEachTimed) {
  auto longer = gemm.time();
  std::this_thread::sleep_for(2ms);
  const std::int64_t before_ns = wattline::now();
  auto shorter = gemm.time();
  shorter.end();
  const std::int64_t around_ns = wattline::now() - before_ns;
  longer.end();
  const KernelMetrics seen = gemm.metrics();
  EXPECT_EQ(seen.execution_count(), 2U);
  EXPECT_LE(seen.min_latency_ns(), around_ns);
  EXPECT_GE(seen.max_latency_ns(), around_ns + 1'900'000);
}

TEST_F(Kernels, AnExecutionFailsByItsWordOrByAnException) {
  struct Cleanup {
    wattline::Kernel kernel;
    ~Cleanup() { kernel.time().end(); }
  };
  const auto throwing = [&] {
    const Cleanup succeeds_while_unwinding{scan};
    const auto execution = gemm.time();
    throw std::runtime_error("lost");
  };
  EXPECT_THROW(throwing(), std::runtime_error);
  gemm.time().fail();
  gemm.time().end();
  EXPECT_EQ(gemm.metrics().failed_executions(), 2U);
  EXPECT_EQ(gemm.metrics().successful_executions(), 1U);
  EXPECT_EQ(scan.metrics().successful_executions(), 1U);
}

TEST_F(Kernels, ThroughputCountsFromTheFirstUseOrReset) {
  for (const bool after_reset : {false, true}) {
    std::this_thread::sleep_for(20ms);
    const std::int64_t before_ns = wattline::now();
    if (after_reset) gemm.reset();
    gemm.messages(1000);
    std::this_thread::sleep_for(2ms);
    const double rate = gemm.metrics().throughput_messages_per_second();
    EXPECT_GE(rate, 1000 * 1e9 / static_cast<double>(wattline::now() - before_ns)) << after_reset;
    EXPECT_LE(rate, 1000 / 0.0019) << after_reset;
  }
}

TEST_F(Kernels, AResetEndsOneKernelsSnapshot) {
  use(gemm);
  use(scan);
  EXPECT_EQ(counts_in(gemm.reset()), counts_of_one_use);
  expect_zeros(gemm.metrics());
  EXPECT_EQ(counts_in(scan.metrics()), counts_of_one_use);
  EXPECT_EQ(wattline::all_kernel_metrics().execution_count(), 4U);

  gemm.record(1200);  // Between the old extremes.
  gemm.allocated(5);
  const std::vector<std::uint64_t> expected{1, 1, 0, 1200, 1200, 1200, 1200, 5, 0, 5, 5, 0};
  EXPECT_EQ(counts_in(gemm.metrics()), expected);
}

TEST_F(Kernels, AResetOfAllEndsEveryOne) {
  use(gemm);
  use(scan);
  EXPECT_EQ(wattline::reset_kernel_metrics().total_execution_time_ns(), 2 * 7503);
  expect_zeros(scan.metrics());
  expect_zeros(wattline::all_kernel_metrics());
  use(gemm);
  EXPECT_EQ(counts_in(wattline::all_kernel_metrics()), counts_of_one_use);
}

TEST_F(Kernels, AreListedInTheirOrderOnceForEachSetOfDimensions) {
  const auto half = wattline::kernel(own("gemm"), {{"bits", 16}});
  EXPECT_EQ(wattline::kernel(own("gemm")), gemm);
  const auto all = wattline::kernels();
  ASSERT_GE(all.size(), 3U);
  EXPECT_EQ(std::vector(all.end() - 3, all.end()), (std::vector{gemm, scan, half}));
}
