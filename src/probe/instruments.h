#pragma once

#include <mutex>
#include <vector>

#include "channel/cell_reader.h"
#include "channel/writer.h"
#include "probe/guard.h"
#include "probe/setup_lock.h"

namespace wattline::probe {

// One process's instruments: the parts that its threads share. Safe from any thread.
class Instruments {
 public:
  explicit Instruments(channel::Writer& writer) : writer_(writer) {}

  // Made at its first use. Null, and counted, for a bad number or if there is no room.
  channel::Root* root(InstrumentKind kind, std::uint32_t id) noexcept {
    if (id < channel::most_instruments) {
      if (channel::Root* known = roots_[static_cast<std::size_t>(kind)][id]) return known;
    }
    return add_root(kind, id);
  }

  // Null, and counted, if there is no room. `publish` runs under the set-up lock.
  template <typename Block, typename Publish>
  Block* add_block(Publish publish) noexcept;

  void allocated(channel::Root& kernel, std::int64_t bytes) noexcept;
  void freed(channel::Root& kernel, std::int64_t bytes) noexcept;

  // Starts the extremes and peaks of a recording.
  void begin_recording();

  // Since the process began. Empty for an instrument that it has not used.
  Measurement read(InstrumentKind kind, std::uint32_t id);

  struct KernelSnapshot {
    Measurement measurement;
    Nanos counted_for = 0;
  };
  // Since its last reset. The id 0 stands for all kernels together.
  KernelSnapshot read_kernel(std::uint32_t id, bool resets);

 private:
  channel::Root* add_root(InstrumentKind kind, std::uint32_t id) noexcept;
  KernelSnapshot read_one(channel::Root& kernel, bool resets);
  bool may_grow();
  void refuse_growth();

  channel::Writer& writer_;
  std::array<std::array<std::atomic<channel::Root*>, channel::most_instruments>,
             channel::instrument_kinds>
      roots_{};
  std::atomic<Nanos> full_until_{0};

  std::atomic<std::uint32_t> memory_epoch_{0};  // Since when no free has been missed; 0 if unused.
  std::atomic<std::int64_t> all_held_bytes_{0};
  std::atomic<std::int64_t> all_peak_bytes_{0};

  std::mutex resets_mutex_;
  std::map<std::uint32_t, channel::InstrumentState> at_last_reset_;
};

template <typename Block, typename Publish>
Block* Instruments::add_block(Publish publish) noexcept {
  Block* block = nullptr;
  if (may_grow()) {
    guarded([&] {
      const std::lock_guard lock(setup_mutex());
      block = writer_.allocate<Block>();
      if (block) publish(*block, writer_.offset_of(block));
    });
  }
  if (!block) refuse_growth();
  return block;
}

// Makes a block the newest of a list.
inline void link(std::atomic<channel::Offset>& list, std::atomic<channel::Offset>& next,
                 channel::Offset offset) {
  next = list.load();
  list = offset;
}

}  // namespace wattline::probe
