#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "formats/json/report.h"
#include "model/any_sink.h"
#include "support/random_job.h"
#include "support/simulated_server.h"

namespace wattline::analysis {
namespace {

// Gives `reader` what a recording at its cap would: the records from `cut` on, and the collector's
// totals.
class Trimmer final : public AnySink<Trimmer> {
 public:
  explicit Trimmer(Analysis& reader) : reader_(reader) {}

  void begin_source(const Source& source, const Catalog& catalog) override {
    collector.begin_source(source, catalog);
    reader_.begin_source(source, catalog);
  }
  void take(const auto& record) {
    collector.add(record);
    if (start_ != 0) reader_.add(record);
  }
  void cut(Nanos time) { reader_.add(CarriedTotals{Summary{}, start_ = Scene::origin + time}); }
  void carry(const SourceStatus& status) {
    reader_.add(CarriedTotals{collector.so_far(status), start_});
  }
  void end_source(const SourceStatus& status) override {
    collector.end_source(status);
    if (!status.truncated) reader_.add(CarriedTotals{collector.summary(), start_});
    reader_.end_source(status);
  }

  Analysis collector{{.groups_by_all = true}};

 private:
  Analysis& reader_;
  Nanos start_ = 0;
};

struct TrimmedJob {
  Summary trimmed;
  Summary whole;  // Of the same job, with all of its records.
};

TrimmedJob trimmed_job(const Options& options, std::uint64_t seed, bool is_killed) {
  Analysis reader(options);
  Trimmer file(reader);
  Analysis uncapped(options);
  RandomJob job(file, seed);
  RandomJob same(uncapped, seed);
  for (int step = 0; step < 400; ++step) {
    if (step == 100) file.cut(job.now);
    if (step == 200 || step == 300) file.carry(job.status());
    job.step();
    same.step();
  }
  SourceStatus status = job.status();
  status.truncated = is_killed;
  status.losses.add(Loss::dropped_records, 5);
  file.end_source(status);
  uncapped.end_source(status);
  return {std::move(reader).take_summary(), std::move(uncapped).take_summary()};
}

bool has_note(const Summary& summary, std::string_view code) {
  return std::ranges::count(summary.sources.back().status.notes, code, &Note::code) > 0;
}

TEST(CarriedTotals, GiveTheReportOfTheWholeRun) {
  for (const std::vector<std::string>& names :
       {std::vector<std::string>{}, {"rank"}, {"gpu", "since1"}, {"machine", "phase"}}) {
    auto [trimmed, whole] = trimmed_job({.group_by = names}, names.size(), false);
    EXPECT_TRUE(std::exchange(trimmed.sources.at(0).timeline_start, std::nullopt));
    EXPECT_EQ(json::render(trimmed), json::render(whole));
  }
}

TEST(CarriedTotals, AreFollowedByTheRecordsThatAKilledCollectorWroteAfterThem) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const auto [trimmed, whole] = trimmed_job({.group_by = {"rank"}}, seed, true);
    for (const char* table : {"kernels", "copies", "calls", "failures", "marks", "metrics"}) {
      EXPECT_EQ(json::flat_table(trimmed, table), json::flat_table(whole, table));
    }
    for (const auto& [key, row] : whole.spans) {
      EXPECT_EQ(trimmed.spans.at(key).kernels, row.kernels);
      // It lacks the fifth of the last quarter that reached only the exact totals.
      EXPECT_LE(trimmed.spans.at(key).host.count, row.host.count);
      EXPECT_GE(trimmed.spans.at(key).host.count + 20, row.host.count);
    }
    EXPECT_EQ(trimmed.losses, whole.losses);
    EXPECT_TRUE(has_note(trimmed, "totals_behind"));
  }
}

TEST(CarriedTotals, LeaveToTheTimelineWhatOnlyItCanGive) {
  const Summary trimmed = trimmed_job({.group_by = {"process"}}, 1, false).trimmed;
  const Moment start{trimmed.sources.at(0).timeline_start.value(), true};
  const Summary window = trimmed_job({.group_by = {"process"}, .from = start}, 1, false).whole;
  EXPECT_TRUE(has_note(trimmed, "timeline_only"));
  EXPECT_EQ(trimmed.sources.at(0).window.from, start.value);
  for (const char* table : {"calls", "marks", "metrics"}) {
    EXPECT_EQ(json::flat_table(trimmed, table), json::flat_table(window, table));
  }
  for (const auto& [key, row] : window.spans) EXPECT_EQ(trimmed.spans.at(key).host, row.host);
}

// As a file that has nothing left but its totals.
void add_totals_alone(const Summary& totals, Analysis& reader) {
  const Catalog nothing;
  const SourceSummary& source = totals.sources.at(0);
  reader.begin_source(source.source, nothing);
  reader.add(CarriedTotals{totals, source.status.end});
  reader.end_source(source.status);
}

TEST(CarriedTotals, SpreadIdleJoulesAndFindARequest) {
  const SimulatedServer server(2, {.length = 5 * second});
  const Summary totals = server.report({.groups_by_all = true});
  const Options options{
      .group_by = {"tenant"}, .request = totals.requests.at(3).id, .spreads_idle = true};
  Analysis reader(options);
  add_totals_alone(totals, reader);
  const Summary whole = server.report(options);
  ASSERT_GT(whole.bill.begin()->second.energy.value().spread_idle_j, 0);
  for (const auto& [key, row] : whole.bill) {
    EXPECT_NEAR(reader.summary().bill.at(key).energy.value().joules, row.energy->joules, 1e-6);
  }
  const RequestSummary& request = reader.summary().requests.at(3);
  EXPECT_TRUE(request.is_sought);
  EXPECT_NEAR(request.energy.value().joules, whole.requests.at(3).energy.value().joules, 1e-6);
}

TEST(CarriedTotals, CountAMeterOnceThatTwoFilesShare) {
  const Summary totals = SimulatedServer(2, {.length = 5 * second}).report({.groups_by_all = true});
  Analysis reader;
  add_totals_alone(totals, reader);
  add_totals_alone(totals, reader);
  const Summary& both = reader.summary();
  EXPECT_EQ(total_energy(both.sensed).value().total_j, total_energy(totals.sensed)->total_j);
  EXPECT_EQ(both.serving_energy.value().total_j, totals.serving_energy->total_j);
  EXPECT_TRUE(has_note(both, "meter_in_several_sources"));
}

TEST(CarriedTotals, TakeTheCountsOfRequestsThatEndedAfterThem) {
  Analysis reader;
  Trimmer file(reader);
  Scene scene(file);
  Tracks& tracks = scene.catalog.tracks;
  const TrackId engine = tracks.add({TrackKind::engine, scene.process, "llama"}, scene.losses);
  const TrackId account = tracks.add({TrackKind::account, engine}, scene.losses);
  AccountCounts counts;
  for (RequestNumber number = 1; number <= 9; ++number) {
    const Nanos time = Scene::origin + static_cast<Nanos>(number) * second;
    const std::string id = std::to_string(number);
    if (number == 4) file.cut(time - Scene::origin);
    file.add(RequestBegin{account, number, time, id, 10});
    counts.open = 1;
    counts.tokens.prompt += 10;
    file.add(AccountTotal{account, counts});
    if (number == 6) file.carry({.end = time});
    if (number == 9) break;
    file.add(RequestEnd{account, number, time, time + 5, id, Outcome::completed, {.prompt = 10}});
    ++counts.ended[0];
  }
  file.end_source({.end = Scene::origin + 10 * second, .truncated = true});
  const Summary& whole = reader.summary();
  const BillTotals& bill = whole.bill.begin()->second;
  EXPECT_EQ(bill.counts, (AccountCounts{.ended = {8, 0, 0, 1}, .tokens = {.prompt = 90}}));
  EXPECT_TRUE(bill.lacks_steps);
  EXPECT_EQ(whole.requests.size(), 9);
  EXPECT_EQ(whole.losses[Loss::unfinished_requests], 1);
}

}  // namespace
}  // namespace wattline::analysis
