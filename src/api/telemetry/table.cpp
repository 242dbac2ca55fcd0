#include "api/telemetry/table.h"

#include <pthread.h>

#include <array>
#include <span>
#include <utility>

namespace wattline::api::telemetry {
namespace {

// Both locks are held to change a slot.
struct alignas(64) Slot {
  std::mutex mutex;
  std::atomic<std::uint64_t> id = 0;  // Zero, or a number whose remainder is the slot's index.
  Object* object = nullptr;
};

constinit std::mutex table_mutex;
constinit std::array<Slot, limits::telemetry::objects> slots{};
constinit std::size_t slots_used = 0;  // The rest have never been locked.
constinit std::uint64_t objects_made = 0;

Slot& slot_of(wattline_telemetry handle) { return slots[handle.id % slots.size()]; }

void lock_objects() {
  table_mutex.lock();
  for (Slot& slot : std::span(slots).first(slots_used)) {
    if (slot.object) slot.mutex.lock();
  }
}

void unlock_objects() {
  for (Slot& slot : std::span(slots).first(slots_used)) {
    if (slot.object) slot.mutex.unlock();
  }
  table_mutex.unlock();
}

// A call that lost a race with its object's removal may have held the lock of an empty slot.
void unlock_slots_in_child() {
  for (Slot& slot : std::span(slots).first(slots_used)) {
    if (!slot.object) std::construct_at(&slot.mutex);
  }
  unlock_objects();
}

// The probe is linked first, so a fork takes its lock after these, as a recording thread does.
[[gnu::constructor]] void watch_forks_of_objects() {
  pthread_atfork(lock_objects, unlock_objects, unlock_slots_in_child);
}

}  // namespace

Locked::Locked(wattline_telemetry handle) {
  Slot& slot = slot_of(handle);
  if (handle.id != 0 && slot.id == handle.id) lock_ = std::unique_lock(slot.mutex);
  if (!lock_ || slot.id != handle.id) {
    throw Refusal(WATTLINE_INVALID_HANDLE, "the handle of a telemetry object is null or stale");
  }
  object_ = slot.object;
}

wattline_telemetry add_object(std::unique_ptr<Object> object) {
  const std::lock_guard table_lock(table_mutex);
  const auto slot = std::ranges::find(slots, nullptr, &Slot::object);
  if (slot == slots.end()) {
    throw Refusal(WATTLINE_OVER_LIMIT,
                  "at most " + std::to_string(slots.size()) +
                      " telemetry objects can exist at one time. Destroy some");
  }
  const std::size_t index = slot - slots.begin();
  slots_used = std::max(slots_used, index + 1);
  const std::lock_guard lock(slot->mutex);
  slot->id = ++objects_made * slots.size() + index;
  slot->object = object.release();
  return {slot->id};
}

void remove_object(wattline_telemetry handle) {
  std::unique_ptr<Object> object;  // Freed after both locks.
  Slot& slot = slot_of(handle);
  const std::lock_guard table_lock(table_mutex);
  if (slot.id != handle.id) return;
  const std::lock_guard lock(slot.mutex);
  slot.id = 0;
  object.reset(std::exchange(slot.object, nullptr));
}

}  // namespace wattline::api::telemetry
