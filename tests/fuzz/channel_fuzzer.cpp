// Builds a sound channel, fills its blocks from the input, and then lets the input overwrite any of
// its bytes between drains, as a program that has corrupted its memory would. An engine goes on
// writing meanwhile and is billed by a meter, and a second recording may join late.
#include <algorithm>
#include <cstring>
#include <memory>

#include "channel/ring_writer.h"
#include "checks.h"
#include "collector/tap.h"

namespace {

using namespace wattline;
using namespace wattline::channel;

constexpr std::size_t ring_records = 64;
constexpr int rounds = 64;
constexpr Nanos tick = 100 * millisecond;  // Of each round.

struct SmallChannel {
  Header header;
  ThreadBlock thread;
  std::array<ThreadRecord, ring_records> thread_records;
  RingHeader device_ring;
  std::array<DeviceRecord, ring_records> device_records;
  TotalsPage totals;
  Root root;
  SpreadCell cell;
  BucketRow row;
  PathCell path;
  std::array<char, 2'048> log;
  AccountPage accounts;
  EngineBlock engine;
  std::array<Word, 2 * ring_records> engine_words;
};

class Bytes {
 public:
  explicit Bytes(std::string_view data) : data_(data) {}

  // Leaves zeros once the input has run out.
  void fill(void* place, std::size_t size) {
    data_.remove_prefix(data_.copy(static_cast<char*>(place), size));
  }
  std::size_t number(std::size_t below) {
    std::uint16_t value = 0;
    fill(&value, sizeof value);
    return value % below;
  }
  [[nodiscard]] bool has_more() const { return !data_.empty(); }

 private:
  std::string_view data_;
};

void build(SmallChannel& channel, Bytes& input) {
  Header& header = channel.header;
  header.identity = {channel_magic, layout_version, 42};
  header.threads[0] = offsetof(SmallChannel, thread);
  header.device_ring = offsetof(SmallChannel, device_ring);
  header.log[0].offset = offsetof(SmallChannel, log);
  channel.thread.totals[0] = offsetof(SmallChannel, totals);
  channel.thread.ring.capacity = channel.device_ring.capacity = ring_records;
  header.engines[0] = offsetof(SmallChannel, engine);
  header.accounts[0] = offsetof(SmallChannel, accounts);
  channel.engine.ring.capacity = static_cast<std::uint32_t>(channel.engine_words.size());

  input.fill(&channel.row, sizeof channel.row);
  header.roots = offsetof(SmallChannel, root);
  channel.root.id = 1;
  channel.root.kind = static_cast<InstrumentKind>(input.number(instrument_kinds));
  channel.root.cells = offsetof(SmallChannel, cell);
  channel.root.paths = offsetof(SmallChannel, path);
  channel.cell.rows[input.number(bucket_rows)] = offsetof(SmallChannel, row);

  std::size_t used = 0;
  const auto declare = [&](Declared kind, const std::string& bytes) {
    const Declaration entry{static_cast<std::uint32_t>(bytes.size()), kind};
    std::memcpy(&channel.log[used], &entry, sizeof entry);
    used += sizeof entry + bytes.copy(&channel.log[used + sizeof entry], bytes.size());
  };
  declare(Declared::instrument, encode(Instrument{channel.root.kind, "x"}));
  declare(Declared::track, encode(OwnTrack{.is_device = input.number(2) == 0}));
  declare(Declared::engine, encode(EngineDeclaration{"m", {{"stage", 1}}, {"GPU-a"}}));
  declare(Declared::account, encode(AccountDeclaration{1, true}));
  declare(Declared::account, encode(AccountDeclaration{1, false, {{"tenant", "a"}}}));
  declare(Declared::group, encode(GroupDeclaration{0, 4, 2}));
  for (std::size_t count = input.number(8); count > 0; --count) {
    const Declaration entry{static_cast<std::uint32_t>(input.number(100)),
                            static_cast<Declared>(input.number(12)),
                            static_cast<std::uint8_t>(input.number(4))};
    std::memcpy(&channel.log[used], &entry, sizeof entry);
    input.fill(&channel.log[used + sizeof entry], entry.size);
    used += sizeof entry + entry.size;
  }
  header.log[0].used = static_cast<std::uint32_t>(used);
  channel.thread.ring.head = input.number(ring_records);
  channel.device_ring.head = input.number(ring_records / 4);
  input.fill(channel.thread_records.data(), channel.thread.ring.head * sizeof(ThreadRecord));
  input.fill(channel.device_records.data(), channel.device_ring.head * sizeof(DeviceRecord));
}

// Its numbers are small, so that it is often sound and often meets another.
void write_message(RingWriter<Word>& ring, SmallChannel& channel, Bytes& input) {
  const auto send = [&]<typename Body>(const Body& body, const auto& trailing) {
    const auto bytes = std::as_bytes(std::span(trailing));
    const MessageHeader header{Body::event, static_cast<std::uint32_t>(bytes.size())};
    if (!ring.has_room(words_for(sizeof header + sizeof body + bytes.size()))) return;
    ring.stage(std::as_bytes(std::span(&header, 1)));
    ring.stage(std::as_bytes(std::span(&body, 1)));
    if (!bytes.empty()) ring.stage(bytes);
    ring.publish();
  };
  const auto few = [&] { return static_cast<std::uint32_t>(input.number(64)); };
  const auto time = [&] { return few() * tick; };
  const TrackId account = few() % 3;
  AccountCell& cell = channel.accounts[(account + 1) % 2];
  switch (static_cast<EngineEvent>(input.number(4))) {
    case EngineEvent::begin:
      ++cell.begun;
      return send(BeginBody{few(), time(), account, few(), few()}, std::string("id"));
    case EngineEvent::preemption:
      return send(PreemptionBody{few(), time(), account}, std::string());
    case EngineEvent::step: {
      std::vector<StepPart> parts(input.number(4));
      for (StepPart& part : parts) part = {few(), account, few(), few(), few(), few(), few()};
      return send(StepBody{few(), time(), time()}, parts);
    }
    case EngineEvent::end:
      ++cell.ended[0];
      return send(EndBody{few(),
                          time(),
                          time(),
                          {few(), few(), few(), few()},
                          few(),
                          time(),
                          time(),
                          time(),
                          account},
                  std::string("\xff"));
  }
}

// The collector only writes an engine's answers, which would take most of the changes.
void corrupt(SmallChannel& channel, Bytes& input) {
  std::size_t offset = input.number(sizeof(SmallChannel) - sizeof(Answers) - 8);
  if (offset >= offsetof(SmallChannel, engine)) offset += sizeof(Answers);
  input.fill(reinterpret_cast<std::byte*>(&channel) + offset, 1 + input.number(8));
}

double watts_in(int round) { return round / 8 % 2 == 0 ? 50 : 250; }

std::shared_ptr<const MeterLog> power_log() {
  LoggedDevice gpu{.uuid = "GPU-a"};
  for (int round = 0; round < rounds; ++round) {
    gpu[SensorUse::power].push_back({1 + round * tick, watts_in(round)});
  }
  return std::make_shared<MeterLog>(MeterLog{.devices = {gpu}});
}

DeviceSnapshot poll_in(int round) {
  const Reading power{
      .use = SensorUse::power, .timestamp = 1 + round * tick, .value = watts_in(round)};
  return {.id = "GPU-a", .kind = TrackKind::gpu_sensors, .readings = {power}};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  Bytes input({data, size});
  const auto channel = std::make_unique<SmallChannel>();
  build(*channel, input);
  auto* base = reinterpret_cast<std::byte*>(channel.get());

  std::string recording;
  collector::Recording run(collector::Recording::Host::run, {}, {},
                           [&](std::string_view packets) { recording += packets; },
                           {.group_by = {"tenant"}, .meter = power_log()});
  run.begin();
  collector::LiveJoules live;
  collector::Tap tap(View(base, [] { return sizeof(SmallChannel); }));
  tap.bill_in(live);
  tap.join(run, false);
  RingWriter<Word> ring(channel->engine.ring);
  std::optional<collector::Recording> late;
  for (int round = 0; round < rounds; ++round) {
    live.add(poll_in(round));
    if (!input.has_more()) continue;
    const std::size_t action = input.number(8);
    if (action == 0) {
      tap.drain_with_totals(second);
      live.answer(round * tick, true);
    } else if (action < 4) {
      write_message(ring, *channel, input);
    } else if (action == 4 && !late) {
      late.emplace(collector::Recording::Host::recorder, Source{.start = 1}, Dimensions{},
                   [](std::string_view) {});
      late->begin();
      tap.join(*late, true);
    } else {
      corrupt(*channel, input);
    }
  }
  if (late) tap.leave(*late, second);
  tap.leave(run, second);
  live.answer(rounds * tick, false);
  run.finish({.end = rounds * tick});
  fuzz::check_summary(run.summary());
  fuzz::check_recording(recording, run.summary());
  return 0;
}
