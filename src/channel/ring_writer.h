#pragma once

#include <cstring>
#include <span>

#include "channel/layout.h"

namespace wattline::channel {

// The writing end of a ring with one writer and one reader. It touches the reader's cache line
// only when its remembered room runs out, and stays inside the ring whatever the reader stores.
template <typename Record>
class RingWriter {
 public:
  constexpr RingWriter() = default;
  explicit RingWriter(RingHeader& header)
      : header_(&header),
        records_(reinterpret_cast<Record*>(&header + 1)),
        mask_(header.capacity - 1) {}

  explicit operator bool() const { return header_ != nullptr; }

  [[nodiscard]] bool is_known_to_have_room(std::uint64_t records) const {
    return limit_ - head_ >= records;
  }

  bool has_room(std::uint64_t records) {
    if (is_known_to_have_room(records)) [[likely]] {
      return true;
    }
    // Acquire: pairs with the reader's release of `tail`, made after it copied the records out.
    limit_ = header_->tail.load(std::memory_order_acquire) + mask_ + 1;
    return limit_ - head_ >= records;
  }

  // Needs room, which an earlier `has_room` can have reserved.
  void push(const Record& record) { push_as(record); }

  // For a caller that has a record's bytes in another form.
  template <typename Bytes>
  [[gnu::always_inline]] void push_as(const Bytes& record) {
    static_assert(sizeof(Bytes) == sizeof(Record));
    Record* place = records_ + (head_ & mask_);
    RingHeader* header = header_;
    const std::uint64_t head = ++head_;
    std::memcpy(static_cast<void*>(place), &record, sizeof record);
    // The reader's core was the last to hold the lines ahead.
    __builtin_prefetch(reinterpret_cast<const char*>(place) + 4 * cache_line, 1);
    // Release: pairs with the reader's acquire of `head`.
    header->head.store(head, std::memory_order_release);
  }

  // For a message of many records, which the reader sees whole or not at all. Each piece needs
  // room, and starts a new record.
  [[gnu::always_inline]] void stage(std::span<const std::byte> piece) {
    const std::uint64_t first = head_ & mask_;
    const std::size_t fitting = (capacity() - first) * sizeof(Record);
    if (piece.size() <= fitting) [[likely]] {
      std::memcpy(records_ + first, piece.data(), piece.size());
    } else {
      std::memcpy(records_ + first, piece.data(), fitting);
      std::memcpy(records_, piece.data() + fitting, piece.size() - fitting);
    }
    head_ += (piece.size() + sizeof(Record) - 1) / sizeof(Record);
  }
  // Release: pairs with the reader's acquire of `head`.
  void publish() { header_->head.store(head_, std::memory_order_release); }

  [[nodiscard]] std::uint64_t capacity() const { return mask_ + 1; }

 private:
  RingHeader* header_ = nullptr;
  Record* records_ = nullptr;
  std::uint64_t mask_ = 0;
  std::uint64_t head_ = 0;
  std::uint64_t limit_ = 0;
};

}  // namespace wattline::channel
