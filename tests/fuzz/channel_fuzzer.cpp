// Builds a sound channel, fills its blocks from the input, and then lets the input overwrite any of
// its bytes between drains, as a program that has corrupted its memory would.
#include <algorithm>
#include <cstring>
#include <memory>

#include "checks.h"
#include "collector/tap.h"

namespace {

using namespace wattline;
using namespace wattline::channel;

constexpr std::size_t ring_records = 64;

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
  std::array<char, 1'024> log;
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
  for (std::size_t count = input.number(8); count > 0; --count) {
    const Declaration entry{static_cast<std::uint32_t>(input.number(100)),
                            static_cast<Declared>(input.number(9)),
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

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  Bytes input({data, size});
  const auto channel = std::make_unique<SmallChannel>();
  build(*channel, input);
  auto* base = reinterpret_cast<std::byte*>(channel.get());

  std::string recording;
  collector::Recording run(collector::Recording::Host::run, {}, {},
                           [&](std::string_view packets) { recording += packets; });
  run.begin();
  collector::Tap tap(View(base, [] { return sizeof(SmallChannel); }));
  tap.join(run, false);
  for (int round = 0; round < 32 && input.has_more(); ++round) {
    if (input.number(2) == 0) tap.drain_with_totals(second);
    input.fill(base + input.number(sizeof(SmallChannel) - 8), 1 + input.number(8));
  }
  tap.leave(run, second);
  run.finish({});
  fuzz::check_summary(run.summary());
  fuzz::check_recording(recording, run.summary());
  return 0;
}
