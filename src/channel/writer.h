#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "channel/layout.h"
#include "channel/segment.h"
#include "channel/view.h"
#include "model/launcher.h"

namespace wattline::channel {

// Creates a process's channel and appends blocks to it. The caller serialises these calls; none
// is on a hot path. Each returns null or false when there is no room.
class Writer {
 public:
  // Throws std::system_error. The channel becomes visible to the collector only once it is whole.
  // Without a folder, it is in this process's memory alone.
  Writer(const std::string& folder, Level level, std::string_view name, const JobIdentity& job,
         std::uint64_t recording = 0);

  [[nodiscard]] Header& header() const { return *reinterpret_cast<Header*>(segment_->base()); }

  bool declare(Declared kind, std::uint8_t detail, std::string_view bytes);
  ThreadBlock* add_thread();
  TotalsPage* add_totals_page(ThreadBlock& thread, std::size_t page);
  RingHeader* add_device_ring();
  // Each gives the new one's number, or 0.
  std::uint32_t add_engine(std::string_view declaration);
  std::uint32_t add_account(std::string_view declaration, std::size_t most);
  [[nodiscard]] std::size_t accounts() const { return accounts_; }
  // Says whether a collector of this process's own drains the rings.
  void set_read(bool is_read);

  // A zeroed block of whole cache lines, for the caller to publish.
  template <typename Block>
  Block* allocate() {
    static_assert(sizeof(Block) % cache_line == 0);
    const Offset offset = append_small(sizeof(Block));
    return offset == 0 ? nullptr : at<Block>(offset);
  }

  // These three are safe from any thread.
  template <typename Block>
  [[nodiscard]] Block* at(Offset offset) const {
    return reinterpret_cast<Block*>(segment_->base() + offset);
  }
  [[nodiscard]] Offset offset_of(const void* block) const {
    return static_cast<Offset>(static_cast<const std::byte*>(block) - segment_->base());
  }
  [[nodiscard]] View view() const {
    return {segment_->base(), [this] { return size_.load(); }};
  }

  void disown() { segment_->disown(); }

 private:
  Offset append(std::size_t bytes);
  Offset append_small(std::size_t bytes);
  void add_engine_block(std::size_t index);
  // Up to `wanted`, but only a small part of what is left: the program needs that space too.
  [[nodiscard]] std::size_t ring_bytes(std::size_t wanted, std::size_t share) const;
  template <typename Block>
  Block* publish(std::atomic<Offset>& place, Offset offset);

  std::unique_ptr<Segment> segment_;
  std::atomic<std::size_t> size_{0};
  Offset small_next_ = 0;
  std::size_t small_left_ = 0;
  std::size_t small_bytes_ = 0;
  std::size_t threads_ = 0;
  std::uint32_t engines_ = 0;
  std::uint32_t accounts_ = 0;
  std::size_t log_blocks_ = 0;
  Offset log_start_ = 0;
  std::size_t log_used_ = 0;
  std::size_t log_capacity_ = 0;
};

}  // namespace wattline::channel
