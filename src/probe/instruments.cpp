#include "probe/instruments.h"

#include <cmath>

#include "probe/gate.h"
#include "probe/process.h"
#include "probe/registry.h"

namespace wattline::probe {
namespace {

using channel::index_of;
using channel::Root;
using channel::Since;
using Bytes = std::atomic<std::int64_t>;

// Returns the new value, which stops at the maximum.
std::int64_t grow(Bytes& total, std::int64_t amount) {
  std::int64_t before = total;
  std::int64_t after = 0;
  do {
    after = before;
    accumulate(after, amount);
  } while (!total.compare_exchange_weak(before, after));
  return after;
}

// Returns how much there was to take.
std::int64_t shrink(Bytes& held, std::int64_t amount) {
  std::int64_t before = held;
  while (!held.compare_exchange_weak(before, before - std::min(before, amount))) {
  }
  return std::min(before, amount);
}

void raise_to(Bytes& peak, std::int64_t held) {
  for (std::int64_t seen = peak; seen < held && !peak.compare_exchange_weak(seen, held);) {
  }
}

}  // namespace

// A full file system is asked again only now and then.
bool Instruments::may_grow() { return full_until_ == 0 || now() > full_until_; }

void Instruments::refuse_growth() {
  if (may_grow()) full_until_ = now() + second;
  channel::count_loss(writer_.header().losses, Loss::dropped_records);
}

Root* Instruments::add_root(InstrumentKind kind, std::uint32_t id) noexcept {
  if (!find_instrument(kind, id)) {
    channel::count_loss(writer_.header().losses, Loss::invalid_calls);
    return nullptr;
  }
  std::atomic<Root*>& slot = roots_[static_cast<std::size_t>(kind)][id];
  add_block<Root>([&](Root& made, channel::Offset offset) {
    if (slot) return;  // Another thread came first.
    made.id = id;
    made.kind = kind;
    made.gauge = std::nan("");
    made.counting_from = now();
    for (auto& period : made.periods) period = 1;
    link(writer_.header().roots, made.next, offset);
    slot = &made;
  });
  return slot;
}

void Instruments::allocated(Root& kernel, std::int64_t bytes) noexcept {
  if (memory_epoch_ == 0) memory_epoch_ = current_epoch();
  grow(kernel.allocated_bytes, bytes);
  // First, so that it holds whatever a free can take from the kernel.
  raise_to(all_peak_bytes_, grow(all_held_bytes_, bytes));
  for (const Since since : {Since::start, Since::recording, Since::reset}) {
    raise_to(kernel.peak_bytes[index_of(since)], grow(kernel.held_bytes[index_of(since)], bytes));
  }
}

void Instruments::freed(Root& kernel, std::int64_t bytes) noexcept {
  grow(kernel.freed_bytes, bytes);
  shrink(kernel.held_bytes[index_of(Since::start)], bytes);
  shrink(kernel.held_bytes[index_of(Since::recording)], bytes);
  shrink(all_held_bytes_, shrink(kernel.held_bytes[index_of(Since::reset)], bytes));
}

void Instruments::begin_recording() {
  constexpr std::size_t since = index_of(Since::recording);
  // What was held before the level was off may have been freed unseen.
  const bool was_paused = memory_epoch_ != current_epoch();
  if (was_paused) memory_epoch_ = 0;
  for (const auto& of_kind : roots_) {
    for (Root* each : of_kind) {
      if (!each) continue;
      ++each->periods[since];
      if (was_paused) each->held_bytes[since] = 0;
      each->peak_bytes[since] = each->held_bytes[since].load();
    }
  }
  ++gate.periods;
}

Measurement Instruments::read(InstrumentKind kind, std::uint32_t id) {
  const Root* found = roots_[static_cast<std::size_t>(kind)][id];
  channel::View view = writer_.view();
  return found ? channel::CellReader(view, Since::start).read(*found).measurement : Measurement{};
}

Instruments::KernelSnapshot Instruments::read_one(Root& kernel, bool resets) {
  constexpr std::size_t since = index_of(Since::reset);
  channel::View view = writer_.view();
  channel::InstrumentState whole = channel::CellReader(view, Since::reset).read(kernel);
  whole.by_ranges.clear();
  channel::InstrumentState part = whole;
  part.subtract(at_last_reset_[kernel.id]);
  const Nanos time = now();
  const Nanos counted_for = time - kernel.counting_from;
  if (resets) {
    // Time that was ahead of its count is left for the next snapshot.
    whole.measurement.sum.whole =
        at_last_reset_[kernel.id].measurement.sum.whole + part.measurement.sum.whole;
    at_last_reset_[kernel.id] = std::move(whole);
    ++kernel.periods[since];
    ++gate.periods;
    kernel.counting_from = time;
    shrink(all_held_bytes_, kernel.held_bytes[since].exchange(0));
    kernel.peak_bytes[since] = 0;
  }
  return {std::move(part.measurement), counted_for};
}

Instruments::KernelSnapshot Instruments::read_kernel(std::uint32_t id, bool resets) {
  const auto& kernels = roots_[static_cast<std::size_t>(InstrumentKind::kernel)];
  const std::lock_guard lock(resets_mutex_);
  if (id != 0) return kernels[id] ? read_one(*kernels[id], resets) : KernelSnapshot{};
  KernelSnapshot all;
  all.measurement.kernel.peak_bytes = resets ? all_peak_bytes_.exchange(0) : all_peak_bytes_.load();
  for (Root* kernel : kernels) {
    if (!kernel) continue;
    const KernelSnapshot one = read_one(*kernel, resets);
    all.measurement.merge(one.measurement);
    all.counted_for = std::max(all.counted_for, one.counted_for);
  }
  return all;
}

}  // namespace wattline::probe
