#include "channel/reader.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "channel/system.h"
#include "model/error.h"

namespace wattline::channel {
namespace {

void add_counters(Losses& losses, const LossCounters& counters) {
  for (std::size_t kind = 0; kind < counters.size(); ++kind) {
    accumulate(losses.counts[kind], counters[kind].load());
  }
}

}  // namespace

Reader::Reader(View view) : view_(std::move(view)) {
  if (const Header* found = view_.header()) identity_ = found->identity;
  if (identity_.magic != channel_magic) throw Error("its channel is damaged");
  if (identity_.version != layout_version) {
    throw Error("it loaded another version of libwattline.so");
  }
}

// Notes how far a ring has been written, for `take`.
template <typename Record>
void Reader::look(Ring& ring, std::size_t offset) {
  ring.head = ring.tail;
  ring.header = view_.locate<RingHeader>(offset);
  if (!ring.header) return;
  if (std::exchange(ring.is_new, false)) ring.head = ring.tail = ring.header->tail;
  ring.capacity = ring.header->capacity;
  const std::uint64_t head = published(ring.header->head);
  if (!std::has_single_bit(ring.capacity) || head - ring.tail > ring.capacity ||
      !view_.locate<RingHeader>(offset, sizeof(RingHeader) + ring.capacity * sizeof(Record))) {
    view_.mark_damaged();
    return;
  }
  ring.head = head;
}

template <typename Record, typename Deliver>
std::size_t Reader::take(Ring& ring, Deliver deliver) {
  const std::size_t taken = ring.head - ring.tail;
  if (taken == 0) return 0;
  std::array<Record, 16'384 / sizeof(Record)> batch;
  const auto* records = reinterpret_cast<const Record*>(ring.header + 1);
  while (ring.tail != ring.head) {
    const std::uint64_t first = ring.tail & (ring.capacity - 1);
    const std::size_t count =
        std::min({ring.head - ring.tail, ring.capacity - first, std::uint64_t{batch.size()}});
    std::memcpy(batch.data(), records + first, count * sizeof(Record));
    ring.tail += count;
    // Release: pairs with the writer's acquire in `has_room`.
    ring.header->tail.store(ring.tail, std::memory_order_release);
    deliver(std::span<const Record>(batch.data(), count));
  }
  return taken;
}

template <typename Visit>
void Reader::for_each_thread(const Header& all, Visit visit) {
  for (std::size_t index = 0; index < most_threads; ++index) {
    const Offset offset = published(all.threads[index]);
    const ThreadBlock* block = view_.locate<ThreadBlock>(offset);
    if (!block) return;
    visit(index, offset, *block);
  }
}

void Reader::read_log(const Header& all, LogPlace& place, LogPlace end, const Receiver& receiver) {
  const auto& log = all.log;
  std::string bytes;
  while (true) {
    // Looked at first: once a later block exists, this one's length is final.
    const bool is_final =
        place.block + 1 < log.size() && published(log[place.block + 1].offset) != 0;
    const std::size_t used = published(log[place.block].used);
    const char* block = view_.locate<char>(published(log[place.block].offset), used);
    if (!block) return;
    while (place < end && place.read + sizeof(Declaration) <= used) {
      Declaration entry{};
      std::memcpy(&entry, block + place.read, sizeof entry);
      const std::size_t start = place.read + sizeof entry;
      if (entry.size > used - start || entry.size > most_declaration_bytes) {
        return view_.mark_damaged();
      }
      bytes.assign(block + start, entry.size);
      place.read = start + entry.size;
      receiver.declaration(entry.kind, entry.detail, bytes);
    }
    if (!is_final || place >= end) return;
    place = {place.block + 1, 0};
  }
}

void Reader::replay_declarations(const Receiver& receiver) {
  LogPlace place;
  if (const Header* all = view_.header()) read_log(*all, place, log_place_, receiver);
}

std::vector<ThreadRecord> Reader::owners() {
  std::vector<ThreadRecord> records;
  const Header* all = view_.header();
  if (!all) return records;
  for_each_thread(*all, [&](std::size_t, Offset, const ThreadBlock& thread) {
    const std::uint64_t owner = thread.owner;
    records.push_back({0, static_cast<std::uint32_t>(owner >> 32), static_cast<Label>(owner),
                       default_domain, ThreadEvent::new_thread});
  });
  return records;
}

// What a record depends on was written before it. So looking at the rings and the log in one
// order, and delivering them in the opposite one, always delivers the dependency first.
std::size_t Reader::drain(const Receiver& receiver) {
  const Header* all = view_.header();
  if (!all) return 0;
  look<DeviceRecord>(device_ring_, published(all->device_ring));
  for_each_thread(*all, [&](std::size_t index, Offset offset, const ThreadBlock&) {
    if (index == thread_rings_.size()) thread_rings_.emplace_back();
    look<ThreadRecord>(thread_rings_[index], offset + offsetof(ThreadBlock, ring));
  });

  read_log(*all, log_place_, {SIZE_MAX}, receiver);
  std::size_t records = 0;
  for (std::size_t index = 0; index < thread_rings_.size(); ++index) {
    records += take<ThreadRecord>(thread_rings_[index],
                                  [&](auto batch) { receiver.thread_records(index, batch); });
  }
  return records + take<DeviceRecord>(device_ring_, std::cref(receiver.device_records));
}

std::vector<Reader::Total> Reader::totals() {
  std::vector<Total> sums;
  const Header* all = view_.header();
  if (!all) return sums;
  for_each_thread(*all, [&](std::size_t, Offset, const ThreadBlock& thread) {
    for (std::size_t index = 0; index < thread.totals.size(); ++index) {
      const TotalsPage* page = view_.locate<TotalsPage>(published(thread.totals[index]));
      if (!page) continue;
      sums.resize(std::max(sums.size(), (index + 1) * labels_per_page));
      Total* sum = &sums[index * labels_per_page];
      for (const RangeTotal& total : *page) {
        accumulate(sum->count, published(total.count));
        accumulate(sum->total_ns, std::max<Nanos>(total.total_ns, 0));
        ++sum;
      }
    }
  });
  return sums;
}

Losses Reader::losses() {
  Losses sum;
  if (const Header* all = view_.header()) {
    add_counters(sum, all->losses);
    for_each_thread(*all, [&](std::size_t, Offset, const ThreadBlock& thread) {
      add_counters(sum, thread.losses);
    });
  }
  if (view_.is_damaged()) sum.add(Loss::malformed_records);
  return sum;
}

std::uint64_t Reader::records_in_flight() {
  std::uint64_t sum = 0;
  if (const Header* all = view_.header()) {
    for (const PaddedCounter& counter : all->in_flight) sum += counter.value;
  }
  // The counters of a live process can be caught between two changes.
  return std::max<std::int64_t>(static_cast<std::int64_t>(sum), 0);
}

ApiState Reader::state_of(Api api) {
  const Header* all = view_.header();
  return all ? ApiState{all->api_states[static_cast<std::size_t>(api)].load()} : ApiState::unused;
}

Reader::OwnLevel Reader::own_level() {
  const Header* all = view_.header();
  if (!all) return {};
  const Nanos changed_at = all->level_changed_at;
  return {std::min(Level{all->own_level.load()}, Level::kernel),
          is_valid_interval(changed_at, changed_at) ? changed_at : 0};
}

void Reader::end_recording() {
  Header* all = view_.header();
  if (!all) return;
  all->recording_has_ended = 1;
  change_and_wake(all->doorbell);
}

void Reader::leave() {
  Header* all = view_.header();
  if (!all) return;
  all->is_read = 0;
  all->level = static_cast<std::uint8_t>(Level::off);
  end_recording();
}

std::uint32_t Reader::last_answered() {
  const Header* all = view_.header();
  return all ? all->answered.load() : 0;
}

void Reader::answer(std::uint32_t request, int error_code) {
  Header* all = view_.header();
  if (!all) return;
  all->answer = error_code;
  all->answered = request;
  wake_all(all->answered);
}

void Reader::set_level(Level level) {
  Header* all = view_.header();
  const auto wanted = static_cast<std::uint8_t>(level);
  if (all && all->level.exchange(wanted) != wanted) change_and_wake(all->doorbell);
}

}  // namespace wattline::channel
