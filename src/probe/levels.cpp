#include "probe/levels.h"

#include "probe/gate.h"
#include "wattline/c/base.h"

std::uint32_t wattline_epoch = 0;

namespace wattline::probe {

constinit Gate gate;
constinit Levels levels;

namespace {

constinit std::uint32_t last_epoch = 0;
constinit std::array<std::atomic<std::uint32_t*>, 16> other_copies{};

void set_epoch(std::uint32_t epoch) {
  gate.epoch = epoch;
  std::atomic_ref(wattline_epoch).store(epoch);
  for (std::uint32_t* word : other_copies) {
    if (word) std::atomic_ref(*word).store(epoch);
  }
}

}  // namespace

void open_gate() { set_epoch(++last_epoch); }

void apply_levels(channel::Header* header) {
  const Level level = header ? levels.in_force() : Level::off;
  gate.level = level;
  gate.traces_gpu = level == Level::kernel && header->is_read != 0;
  if (header && Level{header->own_level.load()} != level) {
    header->own_level = static_cast<std::uint8_t>(level);
    header->level_changed_at = now();
  }
  if (level == Level::off) {
    set_epoch(0);
  } else if (gate.epoch == 0) {
    open_gate();
  }
}

void share_epoch(std::uint32_t& word) {
  const std::atomic_ref shared(word);
  for (std::atomic<std::uint32_t*>& slot : other_copies) {
    if (std::uint32_t* none = nullptr; !slot.compare_exchange_strong(none, &word)) continue;
    while (shared != gate.epoch) shared = gate.epoch;
    return;
  }
  // Its calls then always come to us, where the level is tested again.
  shared = UINT32_MAX;
}

}  // namespace wattline::probe
