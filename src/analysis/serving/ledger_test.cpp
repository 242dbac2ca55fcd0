// What holds of any server's records.
#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include "analysis/energy/period.h"
#include "fuzz/bill_checks.h"
#include "model/serving_checks.h"
#include "support/dice.h"
#include "support/heap.h"
#include "support/planted_causes.h"
#include "support/served.h"

namespace wattline {
namespace {

// Does at random all that a server may do, and keeps totals of its own.
class UnrulyServer {
 public:
  UnrulyServer(Served& served, std::uint64_t seed) : served_(served) { dice_.engine().seed(seed); }

  void run() {
    for (int turn = 0; turn < 300; ++turn) {
      now_ += dice_.between(0, 2) * dice_.between(0, millisecond);
      if (open_.empty() || dice_.one_in(3)) arrive();
      if (dice_.one_in(10)) served_.engine.preempt(any(open_), lately(), dice_.one_in(2));
      if (dice_.one_in(20)) throttle();
      step();
      if (dice_.one_in(4)) end_one();
    }
    told.ended[static_cast<std::size_t>(Outcome::unfinished)] += open_.size();
    served_.finish(now_ + 1);
    add_up_time();
  }

  AccountCounts told;
  Nanos busy_ns = 0;
  double batches_ns = 0;  // Each of the engine's shares is rounded.

 private:
  using Request = ScriptedEngine::Request;

  std::uint32_t up_to(std::uint32_t most) {
    return static_cast<std::uint32_t>(dice_.between(0, most));
  }
  Request& any(std::vector<Request>& among) { return among[dice_.engine()() % among.size()]; }
  Nanos lately() { return now_ - (dice_.one_in(3) ? dice_.between(0, 20 * millisecond) : 0); }

  void arrive() {
    const std::uint32_t prompt = up_to(1) * up_to(4'000);
    open_.push_back(served_.engine.begin(std::to_string(up_to(50)), lately(), prompt,
                                         std::to_string(up_to(3)), up_to(prompt)));
    told.tokens.prompt += prompt;
  }
  void throttle() {
    served_.scene.sample(clock_, now_, up_to(2'000));
    served_.scene.sample(reasons_, now_, up_to(3));
  }
  void step() {
    std::vector<ScriptedEngine::Part> parts;
    for (const Request request : open_) {
      if (dice_.one_in(3)) parts.push_back({request, up_to(1) * up_to(500), up_to(2), up_to(1)});
    }
    for (const auto& part : parts) told.tokens.output += part.output;
    if (!ended_.empty() && dice_.one_in(10)) parts.push_back({any(ended_)});
    for (const auto& part : parts) told.tokens.prefill += part.prefill;
    const Nanos start = lately();
    now_ += dice_.one_in(20) ? 0 : dice_.between(1, 10 * millisecond);
    steps_.push_back({{start, now_}, !parts.empty()});
    served_.engine.step(start, now_, parts);
  }
  void add_up_time() {
    std::set<Nanos> edges;
    for (const auto& [run, has_batch] : steps_) edges.insert({run.from, run.to});
    Nanos from = 0;
    for (const Nanos to : edges) {
      int running = 0;
      int batches = 0;
      for (const auto& [run, has_batch] : steps_) {
        if (run.from > from || run.to < to) continue;
        ++running;
        batches += has_batch ? 1 : 0;
      }
      const Nanos length = to - std::exchange(from, to);
      if (running == 0) continue;
      busy_ns += length;
      batches_ns += energy::ratio(length * batches, running);
    }
  }
  void end_one() {
    std::swap(any(open_), open_.back());
    const std::uint32_t outcome = up_to(2);
    served_.engine.finish(ended_.emplace_back(open_.back()), lately(),
                          static_cast<Outcome>(outcome));
    open_.pop_back();
    ++told.ended[outcome];
  }

  Served& served_;
  Dice dice_;
  TrackId gpu_ = served_.scene.add_sensors("GPU-a");
  TrackId clock_ = served_.scene.add_sensor(gpu_, SensorUse::clock);
  TrackId reasons_ = served_.scene.add_sensor(gpu_, SensorUse::throttle_reasons);
  Nanos now_ = second;
  std::vector<std::pair<energy::Period, bool>> steps_;  // With whether each had a batch.
  std::vector<Request> open_;
  std::vector<Request> ended_;
};

void expect_totals(const BillTotals& billed, const AccountCounts& told) {
  EXPECT_EQ(billed.counts.ended, told.ended);
  EXPECT_EQ(billed.counts.tokens.prompt, told.tokens.prompt);
  EXPECT_EQ(billed.counts.tokens.prefill, told.tokens.prefill);
  EXPECT_EQ(billed.counts.tokens.output, told.tokens.output);
}

void expect_parts_to_add_up(const Summary& summary) {
  EXPECT_FALSE(summary.requests.empty());
  for (const RequestSummary& each : summary.requests) {
    ASSERT_GE(std::ranges::min(each.by_cause_ns), 0);
    ASSERT_EQ(std::reduce(each.by_cause_ns.begin(), each.by_cause_ns.end()), each.e2e_ns);
  }
}

class AnyServer : public testing::TestWithParam<std::uint64_t> {};
INSTANTIATE_TEST_SUITE_P(Seeds, AnyServer, testing::Range<std::uint64_t>(0, 20));

TEST_P(AnyServer, HasAllOfItsTimeExplainedAndBilled) {
  Served served;
  UnrulyServer server(served, GetParam());
  server.run();
  const Summary& summary = served.analysis.summary();
  expect_totals(served.all_rows(), server.told);
  expect_parts_to_add_up(summary);
  EXPECT_EQ(summary.requests.size(), served.all_rows().requests());
  EXPECT_FALSE(served.all_rows().lacks_steps);
  EXPECT_EQ(summary.engines[0].busy_ns, server.busy_ns);
  EXPECT_NEAR(static_cast<double>(served.all_rows().gpu_ns), server.batches_ns, 100);
  Nanos gpu_ns = 0;
  for (const RequestSummary& each : summary.requests) {
    gpu_ns += each.gpu_ns;
    if (each.outcome == Outcome::unfinished) continue;
    EXPECT_EQ(each.by_cause_ns[static_cast<std::size_t>(Cause::unknown)], 0);
  }
  EXPECT_EQ(gpu_ns, served.all_rows().gpu_ns);
}

TEST_P(AnyServer, HasExactTotalsThoughRecordsAreDropped) {
  Served served;
  Dice dice;
  dice.engine().seed(GetParam());
  served.engine.drops = [&] { return dice.one_in(2 + static_cast<int>(GetParam())); };
  UnrulyServer server(served, GetParam());
  server.run();
  expect_totals(served.all_rows(), server.told);
  expect_parts_to_add_up(served.analysis.summary());
  EXPECT_TRUE(served.all_rows().lacks_steps);
  EXPECT_LE(served.analysis.summary().requests.size(), served.all_rows().requests());
}

TEST_P(AnyServer, HasBillsOfNeighbouringWindowsThatAddUp) {
  const analysis::Moment cut{second + static_cast<Nanos>(GetParam() + 1) * 60 * millisecond};
  Served before({.to = cut});
  Served after({.from = cut});
  UnrulyServer(before, GetParam()).run();
  UnrulyServer server(after, GetParam());
  server.run();
  BillTotals both = before.all_rows();
  EXPECT_GT(std::min(both.requests(), after.all_rows().requests()), 0);
  both.merge(after.all_rows());
  expect_totals(both, server.told);
  EXPECT_NEAR(static_cast<double>(both.gpu_ns), server.batches_ns, 100);
}

// Gives whatever a reader would pass on from a damaged file, beside a meter's readings.
class Nonsense {
 public:
  Nonsense(RecordSink& sink, std::uint64_t seed) : scene_(sink) {
    dice_.engine().seed(seed);
    rarity_ = 2 << dice_.between(0, 9);
    for (const char* devices : {"GPU-a", "", "GPU-b,GPU-a"}) {
      Engine& engine =
          engines_.emplace_back(add({TrackKind::engine, scene_.process, "", 0, devices}));
      for (TrackId& account : engine.accounts) account = add({TrackKind::account, engine.track});
    }
    for (const char* uuid : {"GPU-a", "GPU-b"}) {
      const TrackId gpu = scene_.add_sensors(uuid);
      for (const SensorUse use : {dice_.one_in(2) ? SensorUse::energy : SensorUse::power,
                                  SensorUse::clock, SensorUse::throttle_reasons}) {
        sensors_.push_back(scene_.add_sensor(gpu, use));
      }
    }
  }

  void run() {
    for (int turn = 0; turn < 60; ++turn) {
      now_ += dice_.between(0, is_wild() ? 1'000 * second : 200 * millisecond);
      for (const TrackId sensor : sensors_) {
        scene_.sink.add(Sample{sensor, now_, static_cast<double>(amount(99)) / 32 + 20 * turn});
      }
      Engine& engine = engines_[dice_.between(0, 2)];
      const auto account = [&] { return engine.accounts[dice_.between(0, 1)]; };
      const auto request = [&] { return turn / 4 + amount(4); };
      send(RequestBegin{account(), request(), time(), "", tokens(), 0});
      std::vector<StepPart> parts(dice_.between(0, 3));
      for (StepPart& part : parts) {
        part = {request(), account(), tokens(), tokens(), tokens() / 8, tokens(), tokens()};
      }
      const EngineStep step{engine.track, engine.steps += 1 + amount(1) / 2, time(),
                            time() + 50 * millisecond, parts};
      if (!engine.checks.admit(step)) scene_.sink.add(step);
      if (dice_.one_in(4)) send(Preemption{account(), request(), time()});
      std::array times{time(), time(), time(), time(), time()};
      std::ranges::sort(times);
      const auto outcome = static_cast<Outcome>(dice_.between(0, 3));
      send(RequestEnd{account(), request(), times[0], times[4], "", outcome, counts(), amount(3),
                      times[1], times[2], times[3]});
      if (!dice_.one_in(8)) continue;
      scene_.sink.add(AccountTotal{account(), {{amount(9), amount(9)}, amount(3), counts()}});
    }
    scene_.sink.end_source({.end = std::max(latest_, now_)});
  }

 private:
  struct Engine {
    TrackId track;
    std::array<TrackId, 2> accounts{};
    std::uint64_t steps = 0;
    StepChecks checks{};
  };

  TrackId add(Track track) { return scene_.catalog.tracks.add(std::move(track), scene_.losses); }
  bool is_wild() { return dice_.one_in(rarity_); }
  std::uint64_t amount(std::int64_t usual) {
    return is_wild() ? ~0ULL >> dice_.between(0, 1) * dice_.between(0, 63)
                     : dice_.between(0, usual);
  }
  std::uint32_t tokens() { return static_cast<std::uint32_t>(dice_.between(0, 1) * amount(500)); }
  TokenCounts counts() { return {amount(500), 0, amount(500), amount(50), amount(1), amount(1)}; }
  Nanos time() {
    const std::array wild{Nanos{1}, end_of_time - 50 * millisecond - 1, now_ + 3'600 * second,
                          now_ - 3'600 * second};
    const Nanos time =
        is_wild() ? wild[dice_.between(0, 3)] : now_ + dice_.between(0, 2) * 20 * millisecond;
    latest_ = std::max(latest_, time + 50 * millisecond);
    return time;
  }
  void send(const auto& record) {
    if (!fault_of(record)) scene_.sink.add(record);
  }

  Scene scene_;
  Dice dice_;
  int rarity_;
  Nanos now_ = Scene::origin;
  Nanos latest_ = 0;
  std::vector<Engine> engines_;
  std::vector<TrackId> sensors_;
};

TEST(Nonsense, GivesABillThatAddsUp) {
  for (const std::uint64_t seed : {0, 1, 14, 15, 52}) {
    analysis::Options options{.group_by = {"gpu"}, .spreads_idle = seed % 2 == 0};
    if (seed % 3 == 0) options.from = analysis::Moment{2 * second};
    analysis::Analysis analysis(options);
    Nonsense(analysis, seed).run();
    EXPECT_FALSE(analysis.summary().requests.empty());
    fuzz::check_bill(analysis.summary());
  }
}

TEST(FinishedRequests, TakeBoundedMemory) {
  Served served;
  const std::int64_t before = heap_bytes();
  std::int64_t most = 0;
  for (Nanos at = 0; at < 40'000; ++at) {
    const auto request = served.engine.begin(std::to_string(at), at * millisecond, 100);
    served.engine.step(at * millisecond, (at + 1) * millisecond, {{request, 100}});
    served.engine.finish(request, (at + 1) * millisecond);
    if (at % 100 == 0) most = std::max(most, heap_bytes() - before);
  }
  EXPECT_LT(most, 20 << 20);
  EXPECT_EQ(served.finish().requests.back().id, "39999");
}

TEST(PlantedCause, IsNamedFirstThoughItLeadsTheNextByOnlyAQuarter) {
  for (std::size_t cause = 0; cause < planted::kinds; ++cause) {
    const planted::Score score = planted::score(static_cast<Cause>(cause), 1.25, 0, 100);
    EXPECT_GE(score.named, 95) << cause_keys[cause];
    EXPECT_LT(score.misplaced, 0.03) << cause_keys[cause];
  }
}

}  // namespace
}  // namespace wattline
