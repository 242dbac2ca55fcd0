#include <gtest/gtest.h>
#include <sys/wait.h>

#include <atomic>
#include <thread>

#include "wattline/telemetry.hpp"

namespace wattline {
namespace {

using namespace std::chrono_literals;

// At level basic, so that the way to the exporters is under test too.
class TelemetryThreads : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(set_level(Level::basic)); }
  void TearDown() override { set_level(Level::off); }
};

template <typename Body>
void on_threads(int count, Body body) {
  std::vector<std::jthread> threads(count);
  for (int index = 0; index < count; ++index) threads[index] = std::jthread(body, index);
}

bool holds_in_a_fork(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) std::_Exit(check() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST_F(TelemetryThreads, CountExactly) {
  const ExecutionTelemetry telemetry([](const char*) {},
                                     {.name = "exact", .reporting_interval = 1ms});
  on_threads(8, [&](int index) {
    for (int at = 0; at < 200; ++at) {
      telemetry.record_event("c", "e", {{"at", at}});
      telemetry.record_metric("thread" + std::to_string(index), at);
      telemetry.record_timing("commit", 3, at % 4 != 0);
      telemetry.record_resource_allocation(ResourceType::buffer, 5);
      telemetry.record_resource_release(ResourceType::buffer, 2);
      telemetry.record_error("pool", ErrorCode::busy);
      if (at % 100 != 0) continue;
      const auto report = telemetry.generate_report();
      std::uint64_t total = 0;
      for (const auto& kind : report.event_totals) total += kind.count;
      EXPECT_EQ(total, report.total_events);
    }
  });
  const auto report = telemetry.generate_report();
  EXPECT_EQ(std::tuple(report.total_events, report.metrics.size(), report.errors.at(0).count),
            std::tuple(8'000U, 8U, 1'600U));
  EXPECT_EQ(std::tuple(report.timings.at(0).total_ns, report.timings.at(0).failures,
                       report.resources.at(0).current_bytes),
            std::tuple(4'800, 400U, 4'800));
  const std::string exported = detail::take_text(wattline_prometheus_text());
  for (const char* line :
       {R"(_operation_duration_seconds_count{operation="commit",telemetry="exact"} 1600)",
        R"(_operation_failures_total{operation="commit",telemetry="exact"} 400)",
        R"(_resource_current_bytes{telemetry="exact",type="buffer"} 4800)",
        R"(_errors_total{code="busy",component="pool",telemetry="exact"} 1600)"}) {
    EXPECT_NE(exported.find("\nwattline_telemetry" + std::string(line) + "\n"), std::string::npos)
        << line;
  }
}

TEST_F(TelemetryThreads, MayCloseAndDestroyAnObjectThatOthersUse) {
  for (int round = 0; round < 50; ++round) {
    std::atomic<int> calls = 0;
    const ExecutionTelemetry telemetry([&](const char*) { ++calls; });
    const wattline_telemetry handle = telemetry.c_handle();
    on_threads(4, [&](int index) {
      wattline_status status = WATTLINE_OK;
      for (int at = 0; at < 50 && status == WATTLINE_OK; ++at) {
        status = wattline_telemetry_record_timing(handle, "o", 1, true);
      }
      (index % 2 == 0 ? wattline_telemetry_close : wattline_telemetry_destroy)(handle);
    });
    EXPECT_EQ(calls, 1);
  }
}

TEST_F(TelemetryThreads, LeaveAForkACopyThatWorks) {
  std::atomic<int> calls = 0;
  const ExecutionTelemetry telemetry([&](const char*) { ++calls; }, {.reporting_interval = 1h});
  telemetry.record_timing("first", 1);
  const std::jthread writer([&](const std::stop_token& stop) {
    // Each new object takes the probe's lock inside its own.
    while (!stop.stop_requested()) ExecutionTelemetry().record_timing("busy", 1);
  });
  const std::jthread other_writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) telemetry.record_timing("first", 1);
  });
  for (int round = 0; round < 20; ++round) {
    EXPECT_TRUE(holds_in_a_fork([&] {
      const auto before = telemetry.generate_report();
      return before.total_events == before.timings.at(0).count && telemetry.close() && calls == 1 &&
             ExecutionTelemetry().record_metric("m", 1);
    }));
  }
}

TEST_F(TelemetryThreads, DoNotMakeAForkWaitForALogThatIsAtWork) {
  std::atomic<int> calls = 0;
  std::atomic<bool> may_return = false;
  const ExecutionTelemetry telemetry(
      [&](const char*) {
        ++calls;
        calls.notify_one();
        may_return.wait(false);
      },
      {.reporting_interval = 1ms});
  calls.wait(0);
  EXPECT_TRUE(holds_in_a_fork(
      [&] { return telemetry.close().code() == WATTLINE_TIMED_OUT && calls == 1; }));
  may_return = true;
  may_return.notify_one();
  while (!telemetry.close()) continue;
}

}  // namespace
}  // namespace wattline
