#include <dirent.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <thread>

#include "wattline/telemetry.hpp"

namespace wattline {
namespace {

using namespace std::chrono_literals;

template <typename Condition>
void wait_until(Condition holds) {
  while (!holds()) std::this_thread::sleep_for(200us);
}

std::set<std::string> thread_ids() {
  std::set<std::string> all;
  DIR* tasks = opendir("/proc/self/task");
  while (const dirent* task = readdir(tasks)) all.insert(task->d_name);
  closedir(tasks);
  return all;
}

// An object of the C interface, whose log is `body`.
struct Logged {
  explicit Logged(std::chrono::nanoseconds interval, std::function<bool(Logged&)> log_body)
      : body(std::move(log_body)) {
    const wattline_telemetry_options options{
        .size = sizeof options,
        .log =
            [](void* data, const char*) {
              auto& self = *static_cast<Logged*>(data);
              EXPECT_EQ(self.releases, 0);
              ++self.calls;
              return self.body(self);
            },
        .release = [](void* data) { ++static_cast<Logged*>(data)->releases; },
        .user_data = this,
        .reporting_interval_ns = interval.count()};
    EXPECT_EQ(wattline_telemetry_create(&options, &handle), WATTLINE_OK);
  }
  ~Logged() {
    wattline_telemetry_destroy(handle);
    wait_until([&] { return releases > 0; });
    EXPECT_EQ(releases, 1);
  }

  [[nodiscard]] std::uint64_t failures() const {
    detail::TelemetrySnapshot<wattline_telemetry_report> report;
    EXPECT_EQ(wattline_telemetry_generate_report(handle, &report.c), WATTLINE_OK);
    return report.copy().log_failures;
  }

  std::function<bool(Logged&)> body;
  std::atomic<int> calls = 0;
  std::atomic<int> releases = 0;
  wattline_telemetry handle{};
};

TEST(TelemetryLog, GetsOneLastSummaryAfterWhichReadsWorkAndWritesAreIgnored) {
  std::vector<std::string> lines;
  {
    const ExecutionTelemetry telemetry([&](const char* line) { lines.emplace_back(line); });
    telemetry.record_event("c", "e");
    const std::string summary = telemetry.generate_report().summary;
    EXPECT_TRUE(lines.empty());
    EXPECT_TRUE(telemetry.close());
    EXPECT_TRUE(telemetry.close());
    EXPECT_EQ(lines, std::vector{summary});

    EXPECT_TRUE(telemetry.record_event("c", "e"));
    EXPECT_TRUE(telemetry.record_metric("m", 1));
    EXPECT_TRUE(telemetry.record_timing("o", 1));
    EXPECT_TRUE(telemetry.record_resource_allocation(ResourceType::buffer, 1));
    EXPECT_TRUE(telemetry.record_resource_release(ResourceType::buffer, 1));
    EXPECT_TRUE(telemetry.record_error("c", ErrorCode::busy));
    EXPECT_EQ(telemetry.recent_events().size(), 1U);
    EXPECT_EQ(telemetry.generate_report().summary, summary);
  }
  EXPECT_EQ(lines.size(), 1U);
}

TEST(TelemetryLog, GetsTheLastSummaryFromTheDestructorAndIsThenDestroyed) {
  const auto calls = std::make_shared<int>();
  {
    ExecutionTelemetry first([calls](const char*) { ++*calls; },
                             {.reporting_interval = std::chrono::nanoseconds::max()});
    const ExecutionTelemetry second = std::move(first);
  }
  EXPECT_EQ(*calls, 1);
  EXPECT_EQ(calls.use_count(), 1);
}

TEST(TelemetryLog, HasAThreadOnlyWithAnIntervalAndUntilItIsClosed) {
  const auto before = thread_ids();
  const auto has_new_thread = [&] { return !std::ranges::includes(before, thread_ids()); };
  const Logged without(0s, [](Logged&) { return true; });
  EXPECT_FALSE(has_new_thread());
  const Logged with(1h, [](Logged&) { return true; });
  EXPECT_TRUE(has_new_thread());
  wattline_telemetry_close(with.handle);
  wait_until([&] { return !has_new_thread(); });
}

TEST(TelemetryLog, IsCalledAtItsIntervalAndNeverAfterClose) {
  const auto start = std::chrono::steady_clock::now();
  const Logged logged(5ms, [](Logged&) { return true; });
  wait_until([&] { return logged.calls >= 3; });
  EXPECT_GE(std::chrono::steady_clock::now() - start, 15ms);
  wait_until([&] { return wattline_telemetry_close(logged.handle) == WATTLINE_OK; });
  EXPECT_EQ(logged.releases, 1);
  const int calls = logged.calls;
  std::this_thread::sleep_for(15ms);
  EXPECT_EQ(logged.calls, calls);
}

// In a new process, where the library's own unwinder has never run.
void close_with_a_log_that_throws() {
  const Logged logged(0s, [](Logged&) -> bool { throw std::runtime_error("full"); });
  const bool is_closed = wattline_telemetry_close(logged.handle) == WATTLINE_OK;
  std::_Exit(is_closed && logged.failures() == 1 && std::uncaught_exceptions() == 0 ? 0 : 1);
}

TEST(TelemetryLog, MayThrowThroughTheCInterface) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(close_with_a_log_that_throws(), testing::ExitedWithCode(0), "^$");
  const Logged logged(1ms, [](Logged& self) {
    if (self.calls == 1) throw 42;
    if (self.calls == 2) throw std::string("no std::exception");
    return self.calls != 3;
  });
  wait_until([&] { return logged.calls > 3; });
  EXPECT_EQ(logged.failures(), 3U);
}

TEST(TelemetryLog, MayThrowInCpp) {
  const ExecutionTelemetry telemetry([](const char*) { throw 42; });
  EXPECT_TRUE(telemetry.close());
  const auto report = telemetry.generate_report();
  EXPECT_EQ(report.log_failures, 1U);
  EXPECT_TRUE(report.text.ends_with("\nSummaries not logged: 1"));
}

TEST(TelemetryLog, MayBlockWithoutHoldingUpWritesOrClose) {
  std::atomic<bool> may_return = false;
  const Logged logged(1ms, [&](Logged&) {
    wait_until([&] { return may_return.load(); });
    return true;
  });
  wait_until([&] { return logged.calls == 1; });
  EXPECT_EQ(wattline_telemetry_record_timing(logged.handle, "o", 1, true), WATTLINE_OK);
  EXPECT_EQ(wattline_telemetry_close(logged.handle), WATTLINE_TIMED_OUT);
  EXPECT_EQ(logged.failures(), 1U);
  EXPECT_EQ(logged.releases, 0);
  may_return = true;
  wait_until([&] { return logged.releases == 1; });
  EXPECT_EQ(logged.calls, 1);
}

TEST(TelemetryLog, MayUseCloseAndDestroyItsOwnObject) {
  for (const auto interval : {0ms, 1ms}) {
    const Logged logged(interval, [](Logged& self) {
      EXPECT_EQ(wattline_telemetry_record_timing(self.handle, "log", 1, true), WATTLINE_OK);
      EXPECT_EQ(self.failures(), 0U);
      EXPECT_EQ(wattline_telemetry_close(self.handle), WATTLINE_OK);
      EXPECT_EQ(wattline_telemetry_destroy(self.handle), WATTLINE_OK);
      EXPECT_EQ(self.releases, 0);
      return true;
    });
    if (interval == 0ms) {
      EXPECT_EQ(wattline_telemetry_destroy(logged.handle), WATTLINE_OK);
    }
    wait_until([&] { return logged.releases == 1; });
    EXPECT_EQ(logged.calls, 1);
  }
}

void exit_with_live_objects() {
  static std::atomic<int> calls = 0;
  static std::optional<ExecutionTelemetry> closed_late;
  // Stands for a logger that exit destroys before the objects that use it.
  static const struct Sink {
    ~Sink() {
      const int before = calls;
      std::this_thread::sleep_for(20ms);
      if (calls != before || !closed_late->record_timing("exit", 1)) std::_Exit(1);
    }
  } sink;
  closed_late.emplace([](const char* line) { std::fputs(line, stderr); },
                      TelemetryOptions{.reporting_interval = 1h});
  static auto* const never_closed =
      new ExecutionTelemetry([](const char*) { ++calls; }, {.reporting_interval = 1ms});
  wait_until([] { return calls > 0; });
  std::exit(*never_closed ? 0 : 1);
}

TEST(TelemetryLog, StopsAtExitButForALastSummaryDuringStaticDestruction) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_live_objects(), testing::ExitedWithCode(0), "1 timing");
}

}  // namespace
}  // namespace wattline
