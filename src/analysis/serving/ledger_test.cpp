// What holds of any server's records.
#include <gtest/gtest.h>

#include <numeric>

#include "support/dice.h"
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
  }

  AccountCounts told;
  Nanos batches_ns = 0;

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
    if (!parts.empty()) batches_ns += now_ - std::max(start, last_end_);
    last_end_ = now_;
    served_.engine.step(start, now_, parts);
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
  Nanos last_end_ = 0;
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
  EXPECT_EQ(served.all_rows().gpu_ns, server.batches_ns);
  Nanos gpu_ns = 0;
  for (const RequestSummary& each : summary.requests) {
    gpu_ns += each.gpu_ns;
    if (each.outcome == Outcome::unfinished) continue;
    EXPECT_EQ(each.by_cause_ns[static_cast<std::size_t>(Cause::unknown)], 0);
  }
  EXPECT_EQ(gpu_ns, server.batches_ns);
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
  EXPECT_EQ(both.gpu_ns, server.batches_ns);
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
