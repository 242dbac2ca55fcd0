#include <gtest/gtest.h>

#include "analysis/serving/requests.h"
#include "model/bill.h"
#include "model/bounds.h"
#include "support/served.h"

namespace wattline {
namespace {

using Ended = std::array<std::uint64_t, outcome_names.size()>;

// 10 prompt tokens and 2 output tokens, in two steps of `step_ns`.
void serve_one(ScriptedEngine& engine, std::string id, Nanos arrival, Nanos step_ns = millisecond,
               const std::string& tenant = "acme") {
  const auto request = engine.begin(std::move(id), arrival, 10, tenant);
  engine.step(arrival, arrival + step_ns, {{request, 10}});
  engine.step(arrival + step_ns, arrival + 2 * step_ns, {{request}});
  engine.finish(request, arrival + 2 * step_ns);
}

TEST(Bill, HasEachTenantsRequestsTokensAndTimeButNoJoulesWithoutAMeter) {
  Served served;
  ScriptedEngine& engine = served.engine;
  const auto cached = engine.begin("cached", 0, 100, "globex", 60);
  engine.step(0, 30, {{cached, 40}});
  engine.step(30, 40, {{cached, 0, 2, 3}});
  engine.preempt(cached, 40);
  engine.step(50, 100, {{cached, 103}});
  engine.finish(cached, 100, Outcome::cancelled);
  serve_one(engine, "a", 100, 7);
  serve_one(engine, "b", 200, 7);
  const Summary& summary = served.finish();
  EXPECT_EQ(served.row("globex").counts,
            (AccountCounts{{0, 1, 0, 0}, 0, {100, 60, 143, 4, 3, 103, 1}}));
  EXPECT_EQ(served.row("acme").counts, (AccountCounts{{2, 0, 0, 0}, 0, {20, 0, 20, 4}}));
  EXPECT_EQ(served.row("globex").gpu_ns, 90);
  EXPECT_EQ(served.row("acme").gpu_ns, 28);
  EXPECT_EQ(served.row("acme").e2e.max(), 14);
  EXPECT_EQ(served.row("acme").ttft.max(), 7);
  EXPECT_FALSE(served.all_rows().lacks_steps);
  EXPECT_FALSE(served.all_rows().energy || served.request("a").energy || summary.serving_energy);
  EXPECT_EQ(served.request("a").dimensions,
            (Dimensions{{"model", "llama"}, {"rank", 3}, {"tenant", "acme"}}));
}

// The GPU idles at 50 W. It draws 250 W for 2 s of acme's work, and later for 6 s of globex's.
void serve_metered(Served& served) {
  Scene& scene = served.scene;
  const TrackId counter = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::energy);
  constexpr Nanos tick = 20 * millisecond;
  ScriptedEngine::Request request;
  double joules = 0;
  for (Nanos now = 0; now < 30 * second; now += tick) {
    scene.sample(counter, now, joules);
    if (now == 5 * second) request = served.engine.begin("short", now, 0, "acme");
    if (now == 15 * second) request = served.engine.begin("long", now, 0, "globex");
    if (now == 7 * second || now == 21 * second) {
      served.engine.finish(std::exchange(request, {}), now);
    }
    if (request.number != 0) served.engine.step(now, now + tick, {{request}});
    joules += request.number != 0 ? 5 : 1;
  }
  scene.sample(counter, 30 * second, joules);
  served.finish(30 * second);
}

TEST(Bill, GivesRequestsAndTenantsTheJoulesAboveIdle) {
  Served served;
  serve_metered(served);
  const RequestEnergy acme = served.row("acme").energy.value();
  const RequestEnergy globex = served.row("globex").energy.value();
  EXPECT_NEAR(acme.joules, 400, 8);
  EXPECT_NEAR(globex.joules, 1'200, 8);
  EXPECT_FALSE(acme.is_partial || served.request("long").energy.value().is_partial);
  EXPECT_NEAR(served.request("long").energy.value().joules, globex.joules, 1e-6);
  const ServingEnergy all = served.analysis.summary().serving_energy.value();
  EXPECT_NEAR(all.total_j, 3'100, 1);
  EXPECT_NEAR(all.requests_j, acme.joules + globex.joules, 1e-6);
  EXPECT_NEAR(all.requests_j + all.idle_j + all.unattributed_j, all.total_j, 1e-6);
}

TEST(Bill, SpreadsIdleJoulesByGpuTimeIfAsked) {
  Served served({.spreads_idle = true});
  serve_metered(served);
  EXPECT_NEAR(served.row("acme").energy.value().spread_idle_j, 1'500 / 4.0, 2);
  EXPECT_NEAR(served.request("long").energy.value().joules, 1'200 + 1'500 * 3 / 4.0, 10);
  const ServingEnergy all = served.analysis.summary().serving_energy.value();
  EXPECT_EQ(all.idle_j, 0);
  EXPECT_NEAR(served.all_rows().energy.value().joules + all.unattributed_j, all.total_j, 1e-6);
}

TEST(Bill, OfAWindowHasOnlyItsJoules) {
  Served served({.from = analysis::Moment{10 * second}, .to = analysis::Moment{18 * second}});
  serve_metered(served);
  EXPECT_EQ(served.analysis.summary().bill.size(), 1);
  EXPECT_NEAR(served.row("globex").energy.value().joules, 600, 8);
  EXPECT_TRUE(served.request("long").energy.value().is_partial);
}

TEST(Bill, OfAWindowSaysHowManyRequestsItCannotPlace) {
  Served served({.to = analysis::Moment{second}});
  serve_one(served.engine, "seen", 0);
  served.engine.drops = [] { return true; };
  serve_one(served.engine, "dropped", 10 * millisecond);
  serve_one(served.engine, "dropped", 20 * millisecond);
  const Note& note = served.finish().sources[0].status.notes.at(0);
  EXPECT_EQ(served.row("acme").requests(), 1);
  EXPECT_EQ(note.code, "requests_left_out");
  EXPECT_TRUE(note.text.starts_with("The recording lacks the ends of 2 "));
}

TEST(Bill, CountsARequestThatEndsTwiceOnce) {
  Served served;
  const auto request = served.engine.begin("twice", 0, 10);
  served.engine.finish(request, 5);
  served.scene.sink.add(RequestEnd{request.account, request.number, Scene::origin,
                                   Scene::origin + 9, "twice", Outcome::failed});
  served.finish();
  EXPECT_EQ(served.row("acme").counts.ended, (Ended{1, 0, 0, 0}));
  EXPECT_EQ(served.request("twice").e2e_ns, 5);
}

TEST(Bill, ChargesTheStepInWhichARequestWasCancelled) {
  Served served;
  const auto request = served.engine.begin("gone", 0, 10);
  served.engine.step(0, 10, {{request, 10}});
  served.engine.finish(request, 15, Outcome::cancelled);
  served.engine.step(10, 20, {{request}});
  EXPECT_EQ(served.finish().requests.size(), 1);
  EXPECT_EQ(served.row("acme").counts, (AccountCounts{{0, 1, 0, 0}, 0, {10, 0, 10, 1, 1}}));
  EXPECT_EQ(served.request("gone").gpu_ns, 20);
  EXPECT_EQ(served.request("gone").e2e_ns, 15);
}

TEST(Bill, KeepsRequestsWithOneIdApart) {
  Served served({.request = "same"});
  serve_one(served.engine, "same", 0, 5);
  serve_one(served.engine, "same", 100, 7);
  const std::vector<RequestSummary>& listed = served.finish().requests;
  ASSERT_EQ(listed.size(), 2);
  EXPECT_EQ(std::pair(listed[0].e2e_ns, listed[1].e2e_ns), (std::pair<Nanos, Nanos>(10, 14)));
  EXPECT_TRUE(listed[0].is_sought && listed[1].is_sought);
}

TEST(Bill, OfAFileThatWasCutHasWhatItsRecordsShow) {
  Served served;
  serve_one(served.engine, "early", 0);
  served.engine.send_totals();
  serve_one(served.engine, "late", second);
  served.engine.step(2 * second, 3 * second, {{served.engine.begin("open", 2 * second, 5), 5}});
  served.scene.finish();
  EXPECT_EQ(served.row("acme").counts, (AccountCounts{{2, 0, 0, 1}, 0, {25, 0, 25, 5}}));
  EXPECT_EQ(served.analysis.summary().losses[Loss::unfinished_requests], 1);
}

TEST(Bill, CoversAllRequestsThoughOnlyTheNewestTheSlowestAndTheSoughtAreListed) {
  constexpr std::size_t all = 30'000;
  Served served({.request = "7"});
  for (Nanos at = 0; at < Nanos{all}; ++at) {
    serve_one(served.engine, std::to_string(at), at * millisecond, at % 200 == 1 ? 900 : 100);
  }
  const Summary& summary = served.finish();
  EXPECT_EQ(served.row("acme").counts,
            (AccountCounts{{all, 0, 0, 0}, 0, {10 * all, 0, 10 * all, 2 * all}}));
  EXPECT_EQ(served.row("acme").gpu_ns, all * 200 + 150 * 1'600);
  // Of the 150 slow ones the last 100 stay, and 50 of those are among the newest.
  EXPECT_EQ(summary.requests.size(), limits::newest_requests + 50 + 1);
  EXPECT_EQ(summary.requests[0].id, "7");
  EXPECT_EQ(summary.requests[1].id, "10001");
  EXPECT_EQ(summary.requests[51].id, "20000");
}

TEST(Bill, CountsAFloodOfRequestsThatNeverFinish) {
  constexpr std::size_t all = serving::Requests::most_open_in_engine * 3 / 2;
  Served served;
  const auto first = served.engine.begin("first", 0, 1);
  served.engine.send_totals();  // The file is cut before any later ones.
  for (std::size_t at = 1; at < all; ++at) served.engine.begin("", 1, 1);
  served.engine.finish(first, 9);
  served.scene.finish();
  const Summary& summary = served.analysis.summary();
  EXPECT_EQ(served.row("acme").counts, (AccountCounts{{1, 0, 0, all - 1}, 0, {all}}));
  EXPECT_EQ(served.request("first").e2e_ns, 9);
  EXPECT_EQ(summary.sources[0].status.notes.at(0).code, "too_many_open_requests");
}

TEST(Bill, JoinsAFloodOfTenantsInOneRow) {
  Served served;
  for (std::size_t at = 0; at < limits::series_per_source + 50; ++at) {
    served.engine.finish(served.engine.begin("", 0, 1, std::to_string(at)), 1);
  }
  const Summary& summary = served.finish();
  EXPECT_EQ(summary.bill.size(), limits::series_per_source + 1);
  EXPECT_EQ(served.row("(other)").requests(), 50);
}

TEST(Bill, OfManySourcesNamesTheRowThatTheRestJoin) {
  const auto tenant = [](const DimensionValue& value) { return Group{Dimension{"tenant", value}}; };
  const std::vector<std::string> names{"tenant"};
  Table<BillTotals> bill;
  Losses losses;
  for (const std::int64_t each : {1, 2, 3, 1, 4}) {
    ++row_for(bill, tenant(each), names, 2, losses).gpu_ns;
  }
  EXPECT_EQ(bill.at({.group = tenant(1)}).gpu_ns, 2);
  EXPECT_EQ(bill.at({.group = tenant("(other)")}).gpu_ns, 2);
  EXPECT_EQ(losses[Loss::series_over_limit], 2);
}

TEST(Bill, KeepsEnginesApartAndAddsUpSources) {
  analysis::Analysis analysis({.group_by = {"model"}});
  for (const Nanos start : {second, Nanos{0}}) {
    Scene scene(analysis);
    ScriptedEngine large(scene, "large");
    ScriptedEngine small(scene, "small");
    serve_one(large, "large", start, 50);
    serve_one(small, "small", start + 1, 5);
    scene.finish();
  }
  const Summary& summary = analysis.summary();
  EXPECT_EQ(summary.bill.at({.group = {Dimension{"model", "large"}}}).gpu_ns, 200);
  EXPECT_EQ(summary.bill.at({.group = {Dimension{"model", "small"}}}).gpu_ns, 20);
  EXPECT_EQ(summary.engines.at(3).source, 1);
  std::vector<std::size_t> sources;
  sources.reserve(summary.requests.size());
  for (const RequestSummary& each : summary.requests) sources.push_back(each.source);
  EXPECT_EQ(sources, (std::vector<std::size_t>{1, 1, 0, 0}));
}

}  // namespace
}  // namespace wattline
