#include <gtest/gtest.h>

#include <cmath>

#include "wattline/telemetry.hpp"

namespace wattline {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

std::int64_t utc_now() { return std::chrono::system_clock::now().time_since_epoch() / 1ns; }

TelemetryValue integer(std::int64_t value) { return value; }

TEST(TelemetryStore, KeepsAnEventWithItsTimeAndTypedPropertiesAtLevelOff) {
  ASSERT_EQ(level(), Level::off);
  const ExecutionTelemetry telemetry;
  const std::int64_t before = utc_now();
  ASSERT_TRUE(telemetry.record_event(
      "queue", "stall", {{"depth", -3}, {"share", 0.25}, {"again", true}, {"why", "full"}}));
  const auto events = telemetry.recent_events();
  ASSERT_EQ(events.size(), 1U);
  EXPECT_GE(events[0].timestamp, before);
  EXPECT_LE(events[0].timestamp, utc_now());
  EXPECT_EQ(events[0].category + "/" + events[0].name, "queue/stall");
  EXPECT_EQ(events[0].properties,
            (TelemetryValues{
                {"depth", integer(-3)}, {"share", 0.25}, {"again", true}, {"why", "full"s}}));
}

TEST(TelemetryStore, KeepsTheLastValueOfAMetricWhateverItsType) {
  const ExecutionTelemetry telemetry;
  telemetry.record_metric("streams", 4);
  const TelemetryValues earlier = telemetry.metrics();
  telemetry.record_metric("streams", "many");
  telemetry.record_metric("load", 0.5);
  telemetry.record_metric("unified", false);
  telemetry.record_metric("bytes", INT64_MAX);
  EXPECT_EQ(earlier, (TelemetryValues{{"streams", integer(4)}}));
  EXPECT_EQ(telemetry.metrics(),
            (TelemetryValues{
                {"streams", "many"s}, {"load", 0.5}, {"unified", false}, {"bytes", INT64_MAX}}));
  EXPECT_EQ(telemetry.generate_report().metrics, telemetry.metrics());
  EXPECT_TRUE(telemetry.recent_events().empty());
}

TEST(TelemetryStore, KeepsAnOperationsWholeDistributionAndItsFailures) {
  const ExecutionTelemetry telemetry;
  for (int at = 100; at > 0; --at) telemetry.record_timing("commit", at * 1us, at % 10 != 1);
  const auto report = telemetry.generate_report();
  ASSERT_EQ(report.timings.size(), 1U);
  const auto& timing = report.timings[0];
  EXPECT_EQ(std::tuple(timing.operation, timing.count, timing.failures),
            std::tuple("commit", 100U, 10U));
  EXPECT_EQ(std::tuple(timing.total_ns, timing.mean_ns, timing.min_ns, timing.max_ns),
            std::tuple(5'050'000, 50'500, 1'000, 100'000));
  EXPECT_LE(std::abs(timing.p50_ns - 50'000), 550);
  EXPECT_LE(std::abs(timing.p90_ns - 90'000), 990);
  EXPECT_LE(std::abs(timing.p99_ns - 99'000), 1'089);
  EXPECT_EQ(report.recent_events.back().properties,
            (TelemetryValues{
                {"operation", "commit"s}, {"duration_ns", integer(1'000)}, {"success", false}}));
}

TEST(TelemetryStore, CountsNoBytesForAFailedAllocationAndTakesReleasesAway) {
  const ExecutionTelemetry telemetry;
  telemetry.record_resource_release(ResourceType::texture, 64);
  telemetry.record_resource_allocation(ResourceType::texture, 10);
  telemetry.record_resource_allocation(ResourceType::buffer, 1'000);
  telemetry.record_resource_allocation(ResourceType::buffer, 500);
  telemetry.record_resource_allocation(ResourceType::buffer, 1'000'000, false);
  telemetry.record_resource_release(ResourceType::buffer, 1'000);
  const auto report = telemetry.generate_report();
  ASSERT_EQ(report.resources.size(), 2U);
  const auto& buffer = report.resources[0];
  EXPECT_EQ(std::tuple(buffer.type, buffer.allocations, buffer.failures, buffer.releases),
            std::tuple(ResourceType::buffer, 2U, 1U, 1U));
  EXPECT_EQ(std::tuple(buffer.allocated_bytes, buffer.released_bytes, buffer.current_bytes,
                       buffer.peak_bytes),
            std::tuple(1'500, 1'000, 500, 1'500));
  EXPECT_EQ(report.resources[1].current_bytes, 10);
  EXPECT_EQ(report.total_events, 6U);
  EXPECT_EQ(
      report.recent_events[4].properties,
      (TelemetryValues{{"type", "buffer"s}, {"bytes", integer(1'000'000)}, {"success", false}}));
  EXPECT_EQ(report.recent_events[5].name, "release");
}

TEST(TelemetryStore, StopsTotalsAtTheirMaximum) {
  const ExecutionTelemetry telemetry;
  for (const auto type : {ResourceType::buffer, ResourceType::buffer, ResourceType::texture}) {
    telemetry.record_resource_allocation(type, INT64_MAX);
    telemetry.record_timing("age", INT64_MAX);
  }
  const auto report = telemetry.generate_report();
  EXPECT_EQ(report.resources.at(0).allocated_bytes, INT64_MAX);
  EXPECT_EQ(report.timings.at(0).total_ns, INT64_MAX);
}

TEST(TelemetryStore, CountsErrorsByComponentAndCodeAndKeepsTheNativeCode) {
  const ExecutionTelemetry telemetry;
  const NativeError native{ErrorDomain::metal_command_buffer, 8};
  telemetry.record_error("pool", native, "no room");
  telemetry.record_error("pool", ErrorCode::out_of_memory, "still none");
  telemetry.record_error("pool", ErrorCode::busy);
  telemetry.record_error("queue", ErrorCode::busy);
  const auto report = telemetry.generate_report();
  ASSERT_EQ(report.errors.size(), 3U);
  const auto& [component, code, count, message, kept] = report.errors[1];
  EXPECT_EQ(std::tuple(component, code, count, message),
            std::tuple("pool", ErrorCode::out_of_memory, 2U, "still none"));
  EXPECT_EQ(kept, native);
  EXPECT_EQ(report.errors[0].native, std::nullopt);
  EXPECT_EQ(report.recent_events[0].properties,
            (TelemetryValues{{"component", "pool"s},
                             {"code", "out_of_memory"s},
                             {"message", "no room"s},
                             {"domain", "metal_command_buffer"s},
                             {"native_code", integer(8)}}));
}

TEST(TelemetryStore, GivesTheNewestEventsOldestFirstAndCountsAllEver) {
  const ExecutionTelemetry telemetry;
  for (int at = 0; at < 2'345; ++at) telemetry.record_event("c", at % 5 ? "b" : "a", {{"at", at}});
  const auto expect_last = [](const std::vector<TelemetryEvent>& events, int count) {
    ASSERT_EQ(std::ssize(events), count);
    for (int at = 0; at < count; ++at) {
      ASSERT_EQ(events[at].properties.at("at"), integer(2'345 - count + at));
    }
  };
  expect_last(telemetry.recent_events(), 100);
  expect_last(telemetry.recent_events(0), 0);
  expect_last(telemetry.recent_events(SIZE_MAX), 1'000);
  const std::int64_t before = utc_now();
  const auto report = telemetry.generate_report();
  expect_last(report.recent_events, 50);
  EXPECT_GE(report.timestamp, before);
  EXPECT_EQ(report.total_events, 2'345U);
  ASSERT_EQ(report.event_totals.size(), 2U);
  EXPECT_EQ(std::tuple(report.event_totals[0].category, report.event_totals[0].name,
                       report.event_totals[0].count, report.event_totals[1].count),
            std::tuple("c", "a", 469U, 1'876U));
}

TEST(TelemetryStore, KeepsAsManyEventsAsItIsTold) {
  const ExecutionTelemetry telemetry({.events_kept = 2});
  for (const char* name : {"a", "b", "c"}) telemetry.record_event("", name);
  const auto events = telemetry.recent_events();
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(events[0].name + events[1].name, "bc");
}

TEST(TelemetryStore, JoinsNamesPastTheLimitInOtherAndCountsThem) {
  const ExecutionTelemetry telemetry;
  const auto lost_before = losses()["series_over_limit"];
  for (int at = 0; at < 1'250; ++at) {
    const std::string name = "n" + std::to_string(at);
    telemetry.record_event("c", name);
    telemetry.record_metric(name, at);
    telemetry.record_timing(name, 1);
    telemetry.record_error(name, ErrorCode::busy);
  }
  telemetry.record_timing("n0", 1);
  telemetry.record_resource_allocation(ResourceType::buffer, 1);
  const auto report = telemetry.generate_report();
  EXPECT_EQ(report.series_over_limit, 1'000U);
  EXPECT_EQ(losses()["series_over_limit"] - lost_before, 1'000U);
  EXPECT_EQ(std::tuple(report.metrics.size(), report.timings.size(), report.errors.size()),
            std::tuple(1'001U, 1'001U, 1'001U));
  EXPECT_EQ(report.metrics.at("(other)"), integer(1'249));
  EXPECT_EQ(
      std::tuple(report.timings[0].operation, report.timings[0].count, report.timings[1].count),
      std::tuple("(other)", 250U, 2U));
  EXPECT_EQ(std::tuple(report.errors[0].component, report.errors[0].code, report.errors[0].count),
            std::tuple("(other)", ErrorCode::busy, 250U));
  EXPECT_EQ(std::tuple(report.event_totals[0].name, report.event_totals[0].count),
            std::tuple("(other)", 250U));
  EXPECT_EQ(report.event_totals.back().name, "allocation");
}

TEST(TelemetryStore, CutsLongTextBetweenCharactersAndCountsIt) {
  const ExecutionTelemetry telemetry;
  const auto lost_before = losses()["names_cut"];
  const std::string name = std::string(255, 'n') + "é";
  const std::string text(5'000, 't');
  telemetry.record_metric(name, text);
  EXPECT_EQ(telemetry.metrics(),
            (TelemetryValues{{std::string(255, 'n'), std::string(1'024, 't')}}));
  // The fourth text finds no room in the event, and the number after it does.
  const std::string fits(1'024, 't');
  telemetry.record_event("c", "e", {{"a", fits}, {"b", fits}, {"c", fits}, {"d", fits}, {"e", 1}});
  const auto report = telemetry.generate_report();
  EXPECT_EQ(report.recent_events.at(0).properties,
            (TelemetryValues{{"a", fits}, {"b", fits}, {"c", fits}, {"e", integer(1)}}));
  EXPECT_EQ(report.names_cut, 3U);
  EXPECT_EQ(losses()["names_cut"] - lost_before, 3U);
}

TEST(TelemetryStore, PrintsAReportInWhichNamesStayText) {
  const ExecutionTelemetry telemetry({.name = "me\ntal"});
  telemetry.record_metric("load", 0.25);
  telemetry.record_timing("commit", 1'500us, false);
  telemetry.record_resource_allocation(ResourceType::buffer, 2'048);
  telemetry.record_error("pool", {ErrorDomain::opencl, -4}, "\x1b[2J");
  const auto report = telemetry.generate_report();
  EXPECT_EQ(report.summary,
            "telemetry me\\ntal: 3 events, 1 metric, 1 timing (1 failed), 1 allocation, 2.00 KiB "
            "held, 1 error");
  const std::time_t seconds = report.timestamp / 1'000'000'000;
  std::array<char, 64> moment{};
  std::strftime(moment.data(), moment.size(), "\nAs of %FT%T.", std::gmtime(&seconds));
  const std::string printed = (std::ostringstream() << report).str();
  for (const char* part : std::initializer_list<const char*>{
           report.summary.c_str(), moment.data(), "\nMetrics\n  load = 0.25\n",
           "\n  commit: 1 time, 1 failed; mean 1.50 ms, p50 1.50 ms, p99 1.50 ms, max 1.50 ms\n",
           "\n  buffer: 2.00 KiB held, 2.00 KiB at most; 1 allocated (2.00 KiB), 0 released",
           "\n  pool: buffer_allocation_failed, 1 time (opencl -4): \\x1b[2J\n",
           "\n  performance.timing: 1\n",
           "Z resource.allocation type=\"buffer\" bytes=2048 success=true\n"}) {
    EXPECT_NE(printed.find(part), std::string::npos) << part << " is not in\n" << printed;
  }
}

TEST(TelemetryStore, RefusesAndCountsBadWrites) {
  const ExecutionTelemetry telemetry;
  const auto lost_before = losses()["invalid_calls"];
  const std::vector<std::pair<Status, const char*>> refusals{
      {telemetry.record_event(nullptr, "e"), "category"},
      {telemetry.record_event("c", ""), "name"},
      {telemetry.record_event("c", "e", {{"x", NAN}}), "'x'"},
      {telemetry.record_event("c", "e", std::vector<Property>(33, {"x", 1})), "32"},
      {telemetry.record_metric("", 1), "name"},
      {telemetry.record_metric("m", INFINITY), "'m'"},
      {Status(wattline_telemetry_record_metric(telemetry.c_handle(), nullptr)), "metric"},
      {telemetry.record_timing(nullptr, 1), "operation"},
      {telemetry.record_timing("o", -1ms), "duration"},
      {telemetry.record_resource_allocation(ResourceType::buffer, -1), "bytes"},
      {telemetry.record_resource_allocation(ResourceType{7}, 1), "resource type"},
      {telemetry.record_resource_release(ResourceType::buffer, -1), "bytes"},
      {telemetry.record_resource_release(ResourceType{255}, 1), "resource type"},
      {telemetry.record_error("", ErrorCode::busy), "component"},
      {telemetry.record_error("c", ErrorCode{31}), "error code"},
      {telemetry.record_error("c", {ErrorDomain{4}, 0}), "error domain"}};
  for (const auto& [status, word] : refusals) {
    EXPECT_EQ(status.code(), WATTLINE_INVALID_ARGUMENT) << word;
    EXPECT_NE(std::string(status.message()).find(word), std::string::npos) << status.message();
  }
  EXPECT_EQ(losses()["invalid_calls"] - lost_before, refusals.size());
  EXPECT_EQ(telemetry.generate_report().total_events, 0U);
  EXPECT_TRUE(telemetry.metrics().empty());
}

TEST(TelemetryStore, RefusesBadOptions) {
  for (const TelemetryOptions& options :
       std::vector<TelemetryOptions>{{.name = ""},
                                     {.name = std::string(257, 'n')},
                                     {.reporting_interval = -1s},
                                     {.reporting_interval = 999us},
                                     {.events_kept = 100'001}}) {
    const ExecutionTelemetry telemetry([](const char*) { FAIL(); }, options);
    EXPECT_FALSE(telemetry);
    EXPECT_EQ(telemetry.status().code(), WATTLINE_INVALID_ARGUMENT);
    EXPECT_EQ(telemetry.record_metric("m", 1).code(), WATTLINE_INVALID_HANDLE);
    EXPECT_TRUE(telemetry.recent_events().empty());
  }
  const wattline_telemetry_options unsized{};
  wattline_telemetry handle{};
  EXPECT_EQ(wattline_telemetry_create(&unsized, &handle), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_telemetry_create(nullptr, nullptr), WATTLINE_INVALID_ARGUMENT);
}

TEST(TelemetryStore, RefusesAStaleHandleAndLetsASnapshotOutliveIt) {
  wattline_telemetry stale{};
  ASSERT_EQ(wattline_telemetry_create(nullptr, &stale), WATTLINE_OK);
  wattline_telemetry_record_error(stale, "pool", WATTLINE_ERROR_BUSY, nullptr);
  const wattline_telemetry_report* report = nullptr;
  ASSERT_EQ(wattline_telemetry_generate_report(stale, &report), WATTLINE_OK);
  EXPECT_EQ(wattline_telemetry_generate_report(stale, nullptr), WATTLINE_INVALID_ARGUMENT);
  ASSERT_EQ(wattline_telemetry_destroy(stale), WATTLINE_OK);

  const ExecutionTelemetry successor;
  for (const wattline_telemetry handle : {stale, wattline_telemetry{}, {UINT64_MAX}}) {
    const wattline_telemetry_report* none = report;
    EXPECT_EQ(wattline_telemetry_generate_report(handle, &none), WATTLINE_INVALID_HANDLE);
    EXPECT_EQ(none, nullptr);
    EXPECT_EQ(wattline_telemetry_record_timing(handle, "o", 1, true), WATTLINE_INVALID_HANDLE);
    EXPECT_EQ(wattline_telemetry_close(handle), WATTLINE_INVALID_HANDLE);
    EXPECT_EQ(wattline_telemetry_destroy(handle), WATTLINE_INVALID_HANDLE);
  }
  EXPECT_TRUE(successor.record_timing("o", 1));
  EXPECT_STREQ(report->name, "default");
  EXPECT_STREQ(report->errors[0]->component, "pool");
  EXPECT_EQ(
      std::tuple(report->size, report->errors[0]->size,
                 report->recent_events->events[0]->properties[0]->size),
      std::tuple(sizeof *report, sizeof(wattline_telemetry_error), sizeof(wattline_property)));
  wattline_telemetry_free(report);
  wattline_telemetry_free(nullptr);
}

TEST(TelemetryStore, RefusesAnObjectPastTheLimitUntilOneIsDestroyed) {
  std::vector<ExecutionTelemetry> all(1'024);
  EXPECT_TRUE(all.back());
  EXPECT_EQ(ExecutionTelemetry().status().code(), WATTLINE_OVER_LIMIT);
  all.erase(all.begin());
  EXPECT_TRUE(ExecutionTelemetry());
}

}  // namespace
}  // namespace wattline
