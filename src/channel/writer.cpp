#include "channel/writer.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <system_error>
#include <utility>

#include "channel/engines.h"
#include "channel/session.h"
#include "channel/system.h"

namespace wattline::channel {
namespace {

constexpr std::size_t kibibyte = 1'024;
constexpr std::size_t mebibyte = kibibyte * kibibyte;

std::size_t whole_pages(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  return (bytes + page - 1) / page * page;
}

}  // namespace

Writer::Writer(const std::string& folder, Level level, std::string_view name,
               const JobIdentity& job, std::uint64_t recording) {
  const std::string stem = folder + "/" + random_name();
  segment_ = folder.empty() ? Segment::in_memory() : Segment::create(stem);
  size_ = whole_pages(sizeof(Header));
  segment_->reserve(0, size_);

  Identity& identity = header().identity;
  identity.magic = channel_magic;
  identity.version = layout_version;
  identity.pid = getpid();
  store_text(identity.name, name);
  store_text(identity.rank, job.rank);
  store_text(identity.job, job.job);
  identity.recording = recording;
  identity.job_size = job.size;
  header().own_level = header().level = static_cast<std::uint8_t>(level);
  if (folder.empty()) return;
  header().is_read = 1;
  segment_->rename(stem + std::string(channel_suffix));
}

Offset Writer::append(std::size_t bytes) {
  bytes = whole_pages(bytes);
  try {
    segment_->reserve(size_, bytes);
  } catch (const std::system_error&) {
    return 0;
  }
  size_ += bytes;
  return static_cast<Offset>(size_ - bytes);
}

Offset Writer::append_small(std::size_t bytes) {
  if (bytes > small_left_) {
    // Instruments may take half of a channel, so that rings and names keep their room.
    const std::size_t more = whole_pages(std::clamp(small_bytes_, 16 * kibibyte, 256 * kibibyte));
    const Offset start = small_bytes_ < most_channel_bytes / 2 ? append(more) : 0;
    if (start == 0) return 0;
    small_next_ = start;
    small_left_ = more;
    small_bytes_ += more;
  }
  small_left_ -= bytes;
  return std::exchange(small_next_, static_cast<Offset>(small_next_ + bytes));
}

std::size_t Writer::ring_bytes(std::size_t wanted, std::size_t share) const {
  return std::clamp(std::bit_floor(segment_->space_left() / share), 16 * kibibyte, wanted);
}

template <typename Block>
Block* Writer::publish(std::atomic<Offset>& place, Offset offset) {
  if (offset == 0) return nullptr;
  // Release: pairs with the reader's acquire of the offset.
  place.store(offset, std::memory_order_release);
  return reinterpret_cast<Block*>(segment_->base() + offset);
}

bool Writer::declare(Declared kind, std::uint8_t detail, std::string_view bytes) {
  const Declaration declaration{static_cast<std::uint32_t>(bytes.size()), kind, detail};
  const std::size_t needed = sizeof declaration + bytes.size();
  if (log_used_ + needed > log_capacity_) {
    if (log_blocks_ == header().log.size()) return false;
    const std::size_t capacity =
        std::max(needed, std::clamp(2 * log_capacity_, 16 * kibibyte, mebibyte));
    const Offset start = append(capacity);
    if (!publish<std::byte>(header().log[log_blocks_].offset, start)) return false;
    ++log_blocks_;
    log_start_ = start;
    log_used_ = 0;
    log_capacity_ = capacity;
  }
  char* place = reinterpret_cast<char*>(segment_->base()) + log_start_ + log_used_;
  std::memcpy(place, &declaration, sizeof declaration);
  bytes.copy(place + sizeof declaration, bytes.size());
  log_used_ += needed;
  // Release: pairs with the reader's acquire of `used`.
  header().log[log_blocks_ - 1].used.store(static_cast<std::uint32_t>(log_used_),
                                           std::memory_order_release);
  return true;
}

ThreadBlock* Writer::add_thread() {
  if (threads_ == most_threads) return nullptr;
  const std::size_t bytes = ring_bytes(threads_ < 16 ? 2 * mebibyte : 128 * kibibyte, 64);
  const Offset offset = append(sizeof(ThreadBlock) + bytes);
  if (offset == 0) return nullptr;
  reinterpret_cast<ThreadBlock*>(segment_->base() + offset)->ring.capacity =
      static_cast<std::uint32_t>(bytes / sizeof(ThreadRecord));
  return publish<ThreadBlock>(header().threads[threads_++], offset);
}

TotalsPage* Writer::add_totals_page(ThreadBlock& thread, std::size_t page) {
  return publish<TotalsPage>(thread.totals[page], append(sizeof(TotalsPage)));
}

RingHeader* Writer::add_device_ring() {
  const std::size_t bytes = ring_bytes(4 * mebibyte, 32);
  const Offset offset = append(sizeof(RingHeader) + bytes);
  if (offset == 0) return nullptr;
  reinterpret_cast<RingHeader*>(segment_->base() + offset)->capacity =
      static_cast<std::uint32_t>(bytes / sizeof(DeviceRecord));
  return publish<RingHeader>(header().device_ring, offset);
}

void Writer::add_engine_block(std::size_t index) {
  const std::size_t bytes = ring_bytes(index < 8 ? 4 * mebibyte : 256 * kibibyte, 32);
  const Offset offset = append(sizeof(EngineBlock) + bytes);
  if (offset == 0) return;
  at<EngineBlock>(offset)->ring.capacity = static_cast<std::uint32_t>(bytes / sizeof(Word));
  publish<EngineBlock>(header().engines[index], offset);
}

std::uint32_t Writer::add_engine(std::string_view declaration) {
  if (engines_ == most_engines || declaration.size() > most_declaration_bytes ||
      !declare(Declared::engine, 0, declaration)) {
    return 0;
  }
  // Without a ring, its totals still count.
  if (header().is_read != 0) add_engine_block(engines_);
  return ++engines_;
}

std::uint32_t Writer::add_account(std::string_view declaration, std::size_t most) {
  if (accounts_ >= most || declaration.size() > most_declaration_bytes) return 0;
  std::atomic<Offset>& page = header().accounts[accounts_ / accounts_per_page];
  if (page == 0 && !publish<AccountPage>(page, append_small(sizeof(AccountPage)))) return 0;
  return declare(Declared::account, 0, declaration) ? ++accounts_ : 0;
}

void Writer::set_read(bool is_read) {
  for (std::size_t index = 0; is_read && index < engines_; ++index) {
    if (const Offset offset = header().engines[index]) {
      at<EngineBlock>(offset)->answers.metering = Metering::undecided;
    } else {
      add_engine_block(index);
    }
  }
  header().is_read = is_read ? 1 : 0;
}

}  // namespace wattline::channel
