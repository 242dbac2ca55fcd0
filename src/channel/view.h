#pragma once

#include <functional>

#include "channel/layout.h"

namespace wattline::channel {

// Acquire: pairs with the writer's release of an offset, a length, a count or a head.
template <typename Value>
Value published(const std::atomic<Value>& value) {
  return value.load(std::memory_order_acquire);
}

// Finds the blocks of a channel without trusting their offsets.
class View {
 public:
  // `reserved_bytes` tells how much may be touched now.
  View(std::byte* base, std::function<std::size_t()> reserved_bytes)
      : base_(base), reserved_bytes_(std::move(reserved_bytes)) {}

  // Every reading starts here, and so with the file's present size. Null if that has no header.
  Header* header() {
    size_ = reserved_bytes_();
    if (size_ >= sizeof(Header)) return reinterpret_cast<Header*>(base_);
    mark_damaged();
    return nullptr;
  }

  // Null for the offset 0, and for one that is out of place.
  template <typename Block>
  Block* locate(std::size_t offset, std::size_t bytes = sizeof(Block)) {
    if (offset == 0) return nullptr;
    if (offset + bytes > size_) size_ = reserved_bytes_();
    if (offset < sizeof(Header) || offset % alignof(Block) != 0 || offset + bytes > size_) {
      mark_damaged();
      return nullptr;
    }
    return reinterpret_cast<Block*>(base_ + offset);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  void mark_damaged() { is_damaged_ = true; }
  [[nodiscard]] bool is_damaged() const { return is_damaged_; }

 private:
  std::byte* base_;
  std::function<std::size_t()> reserved_bytes_;
  std::size_t size_ = 0;
  bool is_damaged_ = false;
};

}  // namespace wattline::channel
