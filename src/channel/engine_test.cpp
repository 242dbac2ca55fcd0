#include <gtest/gtest.h>

#include <cmath>
#include <thread>

#include "channel/engine_writer.h"
#include "channel/reader.h"

namespace wattline::channel {
namespace {

class EngineChannel : public testing::Test {
 protected:
  EngineChannel() { writer.set_read(true); }

  EngineBlock& block() { return *writer.at<EngineBlock>(writer.header().engines[0]); }
  // Before the first write.
  void shrink_ring(std::uint32_t words) { block().ring.capacity = words; }

  void step(std::uint64_t number, std::size_t requests) {
    std::vector<StepPart> parts;
    for (std::uint32_t at = 1; at <= requests; ++at) parts.push_back({at, account, at, 5, 4, 3, 2});
    engine.write(EngineStep{no_track, number, 10, 20, parts});
  }
  void end(RequestNumber number, std::string_view id = "") {
    engine.write(RequestEnd{account, number, 10, 20, id});
  }

  void drain(const std::function<void(const ServingRecord&)>& take) {
    reader.drain({.declaration = [](auto...) {},
                  .serving = [&](auto, auto, const ServingRecord& record) { take(record); }});
  }
  // A letter for each record: Begin, Preemption, Step or End.
  std::string drained() {
    std::string kinds;
    drain([&](const ServingRecord& record) { kinds += "BPSE"[record.index()]; });
    return kinds;
  }

  Writer writer{"", Level::basic, "server", {}};
  EngineWriter engine = EngineWriter::add(writer, "llama", {}, {}).value();
  TrackId account = engine.add_account({{"tenant", "acme"}}, false).value();
  Reader reader{writer.view()};
};

TEST_F(EngineChannel, CarriesEveryFieldAndAnyBytesOfAnId) {
  const std::string id("a\0\xff", 3);
  const TokenCounts tokens{70, 60, 50, 40, 30, 20, 10};
  const std::vector<StepPart> parts{{9, account, 5, 4, 3, 2, 1}, {7, account}};
  engine.write(RequestBegin{account, 9, 100, id, 70, 60});
  engine.write(Preemption{account, 9, 110});
  engine.write(EngineStep{no_track, 3, 120, 130, parts});
  engine.write(RequestEnd{account, 9, 100, 150, std::string(300, 'x'), Outcome::failed, tokens, 6,
                          120, 130, 140});
  std::size_t seen = 0;
  drain([&](const ServingRecord& record) {
    ASSERT_EQ(record.index(), seen++);
    if (const auto* it = std::get_if<RequestBegin>(&record)) {
      EXPECT_EQ(std::tuple(it->account, it->number, it->arrival, it->id, it->prompt_tokens,
                           it->cached_tokens),
                std::tuple(account, 9U, 100, id, 70U, 60U));
    } else if (const auto* wait = std::get_if<Preemption>(&record)) {
      EXPECT_EQ(std::tuple(wait->account, wait->number, wait->time), std::tuple(account, 9U, 110));
    } else if (const auto* pass = std::get_if<EngineStep>(&record)) {
      EXPECT_EQ(std::tuple(pass->number, pass->start, pass->end), std::tuple(3U, 120, 130));
      EXPECT_TRUE(std::ranges::equal(pass->parts, parts));
    } else {
      const auto& last = std::get<RequestEnd>(record);
      EXPECT_EQ(last.id, std::string(256, 'x'));
      EXPECT_TRUE(last.outcome == Outcome::failed && last.tokens == tokens);
      EXPECT_EQ((std::array{last.arrival, last.first_step, last.first_token, last.last_token,
                            last.time, Nanos(last.steps)}),
                (std::array<Nanos, 6>{100, 120, 130, 140, 150, 6}));
    }
  });
  EXPECT_EQ(seen, 4U);
  EXPECT_EQ(reader.losses(), Losses{});
}

TEST_F(EngineChannel, ShowsAStepAsOpenUntilTheDrainThatHasItsRecord) {
  engine.set_oldest_open_step(10);
  EXPECT_EQ(drained(), "");
  step(1, 1);
  engine.set_oldest_open_step(0);
  EXPECT_EQ(reader.engines().oldest_open_step(1), 10);
  EXPECT_EQ(drained(), "S");
  EXPECT_EQ(reader.engines().oldest_open_step(1), 0);
}

TEST_F(EngineChannel, DeliversWholeOrCountsEachMessageOfARingThatWrapsMeanwhile) {
  constexpr std::uint64_t rounds = 5'000;
  shrink_ring(128);
  std::atomic<bool> is_done = false;
  const std::jthread server([&] {
    for (std::uint64_t number = 1; number <= rounds; ++number) {
      step(number, number % 7);
      end(number, std::string(number % 41, static_cast<char>(number)));
      if (number % 3 == 0) std::this_thread::yield();
    }
    is_done = true;
  });
  std::uint64_t delivered = 0;
  for (bool was_done = false; !was_done; std::this_thread::yield()) {
    was_done = is_done;
    drain([&](const ServingRecord& record) {
      ++delivered;
      if (const auto* pass = std::get_if<EngineStep>(&record)) {
        ASSERT_EQ(pass->parts.size(), pass->number % 7);
        for (const StepPart& part : pass->parts) ASSERT_EQ(part.context_tokens, part.request);
      } else {
        const auto& last = std::get<RequestEnd>(record);
        ASSERT_EQ(last.id, std::string(last.number % 41, static_cast<char>(last.number)));
      }
    });
  }
  Losses expected;
  expected.add(Loss::dropped_records, 2 * rounds - delivered);
  EXPECT_EQ(reader.losses(), expected);
}

TEST_F(EngineChannel, HoldsHundredsOfLargeStepsAndStillHasRoomForTheirEnds) {
  for (std::uint64_t number = 1; number <= 600; ++number) step(number, 256);
  for (RequestNumber number = 1; number <= 4'000; ++number) end(number, "chatcmpl-0123456789");
  const std::string kinds = drained();
  const auto steps = std::ranges::count(kinds, 'S');
  EXPECT_GE(steps, 300);
  EXPECT_EQ(std::ranges::count(kinds, 'E'), 4'000);
  EXPECT_EQ(reader.losses()[Loss::dropped_records], 600U - steps);
  EXPECT_LT(steps, 600);
}

TEST_F(EngineChannel, StaysInsideItsRingWhateverTheReaderStores) {
  shrink_ring(128);
  block().ring.tail = 1'000'000;
  step(1, 64);
  EXPECT_EQ(block().ring.head, 0U);
  EXPECT_EQ(reader.losses()[Loss::dropped_records], 1U);
}

TEST_F(EngineChannel, TakesNoRingAndLosesNothingUntilACollectorReads) {
  writer.set_read(false);
  EngineWriter late = EngineWriter::add(writer, "mistral", {}, {}).value();
  const TrackId own = late.add_account({}, false).value();
  late.write(RequestBegin{own, 1, 10, "unread"});
  EXPECT_EQ(writer.header().engines[1], 0U);
  EXPECT_FALSE(late.is_metered());
  writer.set_read(true);
  late.write(Preemption{own, 1, 20});
  EXPECT_EQ(drained(), "P");
  EXPECT_EQ(reader.losses(), Losses{});
}

TEST_F(EngineChannel, KeepsAnAccountForEachEnginesFlood) {
  std::size_t accounts = 1;
  while (engine.add_account({}, false)) ++accounts;
  EXPECT_EQ(accounts, 4'096U - 256);
  writer.set_read(false);
  TrackId last = engine.add_account({}, true).value();
  for (int more = 0; more < 255; ++more) {
    last = EngineWriter::add(writer, "", {}, {}).value().add_account({}, true).value();
  }
  EXPECT_EQ(last, 4'096U);
  EXPECT_FALSE(EngineWriter::add(writer, "", {}, {}));
}

TEST_F(EngineChannel, KeepsExactTotalsForEachAccount) {
  TrackId far = no_track;
  for (int more = 0; more < 40; ++more) far = engine.add_account({}, false).value();
  for (int request = 0; request < 3; ++request) {
    engine.count_begin(far);
    engine.count(far, {7, 6, 5, 4, 3, 2, 1});
  }
  engine.count_end(far, Outcome::cancelled);
  const AccountCounts expected{{0, 1, 0, 0}, 2, {21, 18, 15, 12, 9, 6, 3}};
  EXPECT_EQ(engine.counts(far), expected);
  EXPECT_EQ(reader.engines().totals().at(far - 1), expected);
  EXPECT_EQ(reader.engines().totals().at(account - 1), AccountCounts{});
}

TEST_F(EngineChannel, CountsAndLeavesOutWhatBreaksAGuarantee) {
  const TrackId foreign = EngineWriter::add(writer, "", {}, {})->add_account({}, false).value();
  const std::vector<StepPart> twice{{5, account}, {2, account}, {5, account}};
  const std::vector<StepPart> strange{{5, foreign}};
  engine.write(EngineStep{no_track, 2, 10, 20, {}});
  engine.write(EngineStep{no_track, 2, 20, 30, {}});
  engine.write(EngineStep{no_track, 3, 20, 30, twice});
  engine.write(EngineStep{no_track, 4, 20, 30, strange});
  engine.write(RequestBegin{99, 1, 10, ""});
  engine.write(RequestBegin{account, 1, 10, "", 5, 6});
  engine.write(RequestEnd{account, 1, 10, 20, "", Outcome{4}});

  engine.write(EngineStep{no_track, 5, 10, 19, {}});

  engine.write(EngineStep{no_track, 6, 31, 30, {}});
  engine.write(Preemption{account, 1, 0});
  engine.write(
      RequestEnd{.account = account, .number = 1, .arrival = 10, .time = 20, .first_token = 21});
  end(1);
  EXPECT_EQ(drained(), "SE");
  Losses expected;
  expected.add(Loss::malformed_records, 6);
  expected.add(Loss::late_records, 1);
  expected.add(Loss::invalid_timestamps, 3);
  EXPECT_EQ(reader.losses(), expected);
}

TEST_F(EngineChannel, GoesOnAtTheHeadAfterAMessageOfAWrongSize) {
  end(1);
  end(2);
  reinterpret_cast<MessageHeader*>(&block().ring + 1)->trailing_bytes = 256;
  EXPECT_EQ(drained(), "");
  end(3);
  EXPECT_EQ(drained(), "E");
  EXPECT_EQ(reader.losses()[Loss::malformed_records], 1U);
}

TEST_F(EngineChannel, RemembersTheLastSettledRequestsWhateverTheirNumbers) {
  // All would meet in one place, if that went by the number.
  for (RequestNumber at = 5'000; at >= 1; --at) store_joules(block().answers, at << 12, double(at));
  EXPECT_EQ(engine.joules_of(1 << 12), 1);
  EXPECT_EQ(engine.joules_of(4'096 << 12), 4'096);
  EXPECT_FALSE(engine.joules_of(4'097 << 12));
  EXPECT_FALSE(engine.joules_of(0));
}

TEST_F(EngineChannel, RefusesJoulesThatCannotBe) {
  EXPECT_FALSE(engine.energy());
  for (const double bad : {-1.0, double(NAN), double(INFINITY)}) {
    store_joules(block().answers, 1, bad);
    store_energy(block().answers, {.costs = TokenCosts{.decode_context_j = bad}});
    EXPECT_FALSE(engine.joules_of(1));
    EXPECT_FALSE(engine.energy());
  }
}

TEST_F(EngineChannel, NeverShowsAnAnswerHalfWritten) {
  const auto energy_at = [](std::uint64_t at) {
    const auto joules = double(at);
    return EngineEnergy{joules, at, joules, at, TokenCosts{joules, joules, joules, joules, joules}};
  };
  constexpr std::uint64_t last = 20'000;
  const std::jthread collector([&] {
    for (std::uint64_t at = 1; at <= last; ++at) {
      store_joules(block().answers, at, double(at));
      store_energy(block().answers, energy_at(at));
    }
  });
  for (std::uint64_t at = 0; at != last; std::this_thread::yield()) {
    const std::optional<EngineEnergy> seen = engine.energy();
    if (!seen) continue;
    at = seen->output_tokens;
    ASSERT_EQ(*seen, energy_at(at));
    const RequestNumber oldest = std::max(at, remembered_requests) - remembered_requests + 1;
    ASSERT_EQ(engine.joules_of(oldest).value_or(double(oldest)), double(oldest));
  }
}

}  // namespace
}  // namespace wattline::channel
