#include <gtest/gtest.h>

#include "channel/engine_writer.h"
#include "collector/sensor_log.h"
#include "collector/tap.h"
#include "formats/perfetto/reader.h"

namespace wattline::collector {
namespace {

using channel::EngineWriter;
using Words = std::vector<std::string>;

// What a recording holds of serving. An account reads as "model/tenant/stage".
struct ServingLog final : SensorLog {
  using SensorLog::add;

  void begin_source(const Source&, const Catalog& catalog) override { tracks = &catalog.tracks; }
  void add(const ServingRecord& record) override {
    if (const auto* total = std::get_if<AccountTotal>(&record)) {
      totals[name(total->account)].push_back(total->counts);
    } else if (const auto* begin = std::get_if<RequestBegin>(&record)) {
      records.push_back("begin " + std::string(begin->id) + " " + name(begin->account));
    } else if (const auto* end = std::get_if<RequestEnd>(&record)) {
      records.push_back("end " + std::string(end->id) + " " + name(end->account));
    } else if (const auto* step = std::get_if<EngineStep>(&record)) {
      const Track& engine = (*tracks)[step->engine];
      records.push_back("step " + engine.name + " on " + engine.identity);
      for (const StepPart& part : step->parts) records.back() += " " + name(part.account);
    }
  }

  [[nodiscard]] std::string name(TrackId account) const {
    std::string text;
    for (const char* each : {"model", "tenant", "stage"}) {
      const std::optional<Dimension> found = tracks->dimension(account, each);
      text += (text.empty() ? "" : "/") + (found ? to_string(found->value) : "");
    }
    return text;
  }

  const Tracks* tracks = nullptr;
  Words records;
  std::map<std::string, std::vector<AccountCounts>> totals;
};

struct Server {
  explicit Server(const Dimensions& dimensions = {}, const Words& devices = {})
      : engine(EngineWriter::add(writer, "llama", dimensions, devices).value()) {
    writer.set_read(true);
  }

  TrackId account(const Dimensions& dimensions, bool is_other = false) {
    return engine.add_account(dimensions, is_other).value();
  }
  void begin(TrackId account, const std::string& id, Nanos arrival = 100) {
    engine.count_begin(account);
    engine.count(account, {.prompt = 10});
    engine.write(RequestBegin{account, numbers[id] = numbers.size() + 1, arrival, id, 10});
  }
  void end(TrackId account, const std::string& id) {
    engine.count(account, {.output = 3});
    engine.count_end(account, Outcome::completed);
    engine.write(RequestEnd{account, numbers[id], 100, 900, id, Outcome::completed, {10, 0, 0, 3}});
  }

  channel::Writer writer{"", Level::basic, "server", {}};
  EngineWriter engine;
  Tap tap{writer.view()};
  std::map<std::string, RequestNumber> numbers;
};

struct Taken {
  explicit Taken(const Dimensions& dimensions = {})
      : recording(Recording::Host::recorder, {.origin = "wattline", .start = 500}, dimensions,
                  [this](std::string_view packets) { file += packets; }) {
    recording.begin();
  }

  ServingLog finish() {
    recording.finish({.end = second});
    MemoryInput input(file);
    ServingLog log;
    perfetto::read_trace(input, log);
    return log;
  }
  ServingLog finish(Server& server) {
    server.tap.leave(recording, second);
    return finish();
  }

  std::string file;
  Recording recording;
};

AccountCounts counts_of(std::uint64_t completed, std::uint64_t open, std::uint64_t prompt,
                        std::uint64_t output) {
  return {{completed}, open, {.prompt = prompt, .output = output}};
}

TEST(ServingFeed, GivesAnAccountItsEnginesDimensionsUnlessItDiffersOrStandsForAFlood) {
  const std::string uuid(40, 'a');
  Server server(Dimensions{{"stage", "decode"}}, Words(8, uuid));
  Taken taken;
  server.tap.join(taken.recording, false);
  const std::vector<StepPart> parts{{1, server.account({{"tenant", "acme"}})},
                                    {2, server.account({{"model", "lora"}, {"stage", 1}})},
                                    {3, server.account({{"model", "llama"}}, true)}};
  server.engine.write(EngineStep{no_track, 1, 600, 700, parts});
  std::string devices = uuid;
  for (int more = 0; more < 7; ++more) devices += "," + uuid;
  const ServingLog log = taken.finish(server);
  EXPECT_EQ(log.records,
            Words{"step llama on " + devices + " llama/acme/decode lora//1 llama/(other)/(other)"});
  EXPECT_EQ(log.losses, Losses{});
}

TEST(ServingFeed, KeepsInheritedDimensionsAndCountsOnlyWhatTheUserContradicted) {
  Server server(Dimensions{{"stage", "decode"}});
  Taken taken(Dimensions{{"model", "fleet"}, {"stage", "canary"}});
  server.tap.join(taken.recording, false);
  server.begin(server.account({{"tenant", "a"}}), "1");
  server.begin(server.account({{"model", "llama"}, {"stage", "decode"}, {"tenant", "b"}}), "2");
  server.begin(server.account({{"model", "lora"}, {"tenant", "c"}}), "3");
  const ServingLog log = taken.finish(server);
  EXPECT_EQ(log.records,
            (Words{"begin 1 fleet/a/canary", "begin 2 fleet/b/canary", "begin 3 fleet/c/canary"}));
  EXPECT_EQ(log.losses[Loss::conflicting_dimension_value], 2U);  // The engine's stage, and lora.
}

TEST(ServingFeed, PassesOnTotalsOnlyWhenTheyHaveChanged) {
  Server server;
  Taken taken;
  server.tap.join(taken.recording, false);
  const TrackId account = server.account({{"tenant", "a"}});
  server.account({{"tenant", "unused"}});
  server.begin(account, "1");
  for (int checkpoint = 0; checkpoint < 3; ++checkpoint) server.tap.drain_with_totals(second);
  server.end(account, "1");
  EXPECT_EQ(taken.finish(server).totals,
            (decltype(ServingLog::totals){
                {"llama/a/", {counts_of(0, 1, 10, 0), counts_of(1, 0, 10, 3)}}}));
}

TEST(ServingFeed, OneThatJoinsLateGoesByTheRingAndNotByTimes) {
  Server server;
  Taken whole;
  server.tap.join(whole.recording, false);
  const TrackId account = server.account({{"tenant", "a"}});
  server.begin(server.account({{"tenant", "gone"}}), "done");
  server.end(2, "done");
  server.begin(account, "open");
  server.tap.drain();
  server.begin(account, "undrained", 800);

  Taken late;
  server.tap.join(late.recording, true);
  server.begin(account, "backdated", 1);
  server.end(account, "open");
  const ServingLog log = late.finish(server);
  EXPECT_EQ(log.records, (Words{"begin backdated llama/a/", "end open llama/a/"}));
  EXPECT_EQ(log.totals, (decltype(log.totals){{"llama/a/", {counts_of(1, 2, 10, 3)}}}));
  EXPECT_EQ(whole.finish(server).totals.at("llama/a/").back(), counts_of(1, 2, 30, 3));
}

TEST(ServingFeed, JoinsTheAccountsPastASourcesLimitAndKeepsTheirTotalsExact) {
  std::string file;
  Outputs outputs([&](std::string_view packets) { file += packets; }, std::nullopt);
  outputs.writer.begin_source({.origin = "wattline", .start = 1}, outputs.catalog);
  outputs.accounts = 16'384 - 1;
  MemoryLedger ledger(outputs);
  Server server(Dimensions{{"stage", "decode"}});
  channel::Reader& reader = server.tap.reader();
  ProcessFeed feed(reader, outputs, ledger, "host", {});
  for (const char* tenant : {"last", "b", "c", "d"}) {
    server.begin(server.account({{"tenant", tenant}}), tenant);
  }
  server.end(2, "b");
  server.begin(server.account({{"model", "lora"}}), "e");
  feed.read_totals();
  reader.drain(feed.receiver());
  feed.pass_on_totals(second);
  outputs.writer.end_source({.end = second});

  MemoryInput input(file);
  ServingLog log;
  perfetto::read_trace(input, log);
  EXPECT_EQ(log.totals,
            (decltype(log.totals){{"llama/last/decode", {counts_of(0, 1, 10, 0)}},
                                  {"llama/(other)/decode", {counts_of(1, 2, 30, 3)}},
                                  {"(other)/(other)/(other)", {counts_of(0, 1, 10, 0)}}}));
  EXPECT_EQ(outputs.status.losses[Loss::series_over_limit], 4U);
}

}  // namespace
}  // namespace wattline::collector
