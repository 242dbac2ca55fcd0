#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "channel/view.h"

namespace wattline::channel {

// The reading end of a ring. It stays inside the channel whatever the writer stores, and goes on
// where the ring's last reader stopped.
template <typename Record>
class RingReader {
 public:
  // Notes how far the ring has been written. No more than that is unread until the next look.
  void look(View& view, std::size_t offset) {
    head_ = tail_;
    header_ = view.locate<RingHeader>(offset);
    if (!header_) return;
    if (std::exchange(is_new_, false)) head_ = tail_ = header_->tail;
    capacity_ = header_->capacity;
    const std::uint64_t head = published(header_->head);
    if (!std::has_single_bit(capacity_) || head - tail_ > capacity_ ||
        !view.locate<RingHeader>(offset, sizeof(RingHeader) + capacity_ * sizeof(Record))) {
      view.mark_damaged();
      return;
    }
    head_ = head;
  }

  [[nodiscard]] std::uint64_t position() const { return tail_; }
  [[nodiscard]] std::size_t unread() const { return head_ - tail_; }

  // Copies out the records that hold so many bytes. They must be unread, and at least one.
  void read(void* place, std::size_t bytes) {
    const auto* records = reinterpret_cast<const Record*>(header_ + 1);
    const std::uint64_t first = tail_ & (capacity_ - 1);
    const std::size_t before_wrap = std::min(bytes, (capacity_ - first) * sizeof(Record));
    std::memcpy(place, records + first, before_wrap);
    std::memcpy(static_cast<std::byte*>(place) + before_wrap, records, bytes - before_wrap);
    tail_ += (bytes + sizeof(Record) - 1) / sizeof(Record);
  }
  void skip_unread() { tail_ = head_; }

  // Gives the room of what has been read back to the writer.
  // Release: pairs with the writer's acquire in `has_room`.
  void release() { header_->tail.store(tail_, std::memory_order_release); }

 private:
  RingHeader* header_ = nullptr;
  std::uint64_t capacity_ = 0;
  std::uint64_t tail_ = 0;
  std::uint64_t head_ = 0;
  bool is_new_ = true;
};

}  // namespace wattline::channel
