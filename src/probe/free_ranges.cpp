#include "probe/free_ranges.h"

#include <algorithm>
#include <new>
#include <utility>

#include "probe/process.h"
#include "probe/thread_state.h"

namespace wattline::probe {
namespace {

constexpr std::uint32_t slot_count = 16'384;

// A slot's state is the epoch and id of its range, or one of these. An id is the slot's index
// plus a multiple of the slot count that grows with each use, so a stale id matches nothing.
constexpr std::uint64_t vacant = 0;
constexpr std::uint64_t changing = 1;

struct alignas(channel::cache_line) Slot {
  std::atomic<std::uint64_t> state{vacant};
  Nanos start = 0;
  std::uint32_t uses = 0;
  Domain domain = 0;
  bool recorded = false;
  // The thread that began it reads these, while another may be using the slot again.
  std::atomic<Label> label{0};
  std::atomic<std::uint32_t> task{0};  // Only for a range beside its thread.
  std::atomic<std::uint64_t> outer{0};
};

constinit std::array<Slot, slot_count> slots;

// The epoch in which a search last failed, which spares a leaking program one search per call.
constinit std::atomic<std::uint32_t> full_in{0};

// A range of an earlier epoch can never be ended, so its slot is as good as vacant.
bool claim(Slot& slot, std::uint32_t epoch) {
  std::uint64_t state = slot.state;
  return state != changing && state >> 32 < epoch &&
         slot.state.compare_exchange_strong(state, changing);
}

// Relaxed: `state` tells whether they are still those of the range that was meant.
template <typename Value>
void put(std::atomic<Value>& field, Value value) {
  field.store(value, std::memory_order_relaxed);
}

bool is_open(std::uint64_t range) { return range != 0 && slots[range % slot_count].state == range; }

// For `in_timeline`. It equals no range, so the next `resume_task` writes its record.
constexpr std::uint64_t unsure = changing;

TaskSet& set_of(const FreeRanges& own, std::uint32_t task) {
  static_assert(std::tuple_size_v<TaskSets> == 1 << 10);
  return (*own.innermost)[task * scatter >> 54];
}

// The set's size if the task is not in it.
std::size_t index_in(const TaskSet& set, std::uint32_t task) {
  return std::ranges::find(set.tasks, task) - set.tasks.begin();
}

// As it was noted: another thread may have ended it since.
std::uint64_t innermost_of(const FreeRanges& own, std::uint32_t task) {
  if (!own.innermost) return 0;
  const TaskSet& set = set_of(own, task);
  const std::size_t at = index_in(set, task);
  return at < TaskSet::size ? set.ranges[at] : 0;
}

std::uint64_t if_open(std::uint64_t range) { return is_open(range) ? range : 0; }

// Makes the range its task's innermost, and returns the one around it.
std::uint64_t enter_task(FreeRanges& own, std::uint32_t task, std::uint64_t range) {
  if (!own.innermost) own.innermost.reset(new (std::nothrow) TaskSets{});
  if (!own.innermost) return 0;
  TaskSet& set = set_of(own, task);
  std::size_t at = index_in(set, task);
  if (at < TaskSet::size) return if_open(std::exchange(set.ranges[at], range));
  at = std::ranges::find_if_not(set.ranges, is_open) - set.ranges.begin();
  if (at == TaskSet::size) at = range % TaskSet::size;
  set.tasks[at] = task;
  set.ranges[at] = range;
  return 0;
}

// Takes the range out of its task's, and returns the innermost that is left.
std::uint64_t leave_task(FreeRanges& own, std::uint32_t task, std::uint64_t range,
                         std::uint64_t outer) {
  if (!own.innermost) return 0;
  TaskSet& set = set_of(own, task);
  const std::size_t at = index_in(set, task);
  if (at == TaskSet::size) return 0;
  if (set.ranges[at] == range) return set.ranges[at] = if_open(outer);
  std::uint64_t inner = set.ranges[at];
  for (std::size_t depth = 0; depth < most_task_ranges && is_open(inner); ++depth) {
    std::atomic<std::uint64_t>& link = slots[inner % slot_count].outer;
    inner = range;
    if (link.compare_exchange_strong(inner, outer)) break;
  }
  return if_open(set.ranges[at]);
}

}  // namespace

std::uint64_t start_range(ThreadState& thread, Domain domain, Label label, Place place) noexcept {
  using channel::ThreadEvent;
  FreeRanges& own = thread.free_ranges();
  const std::uint32_t epoch = current_epoch();
  if (epoch == 0) return 0;
  if (is_step[label]) thread.begin_step(label);
  std::uint32_t& hint = own.slot_hint;
  for (std::uint32_t tried = 0; tried < slot_count && full_in != epoch; ++tried, ++hint) {
    Slot& slot = slots[hint % slot_count];
    if (!claim(slot, epoch)) continue;
    slot.uses = slot.uses % (UINT32_MAX / slot_count) + 1;  // No id is 0.
    const std::uint32_t id = slot.uses * slot_count + hint % slot_count;
    thread.total_of(label);
    const std::uint64_t range = std::uint64_t{epoch} << 32 | id;
    const std::uint32_t task = place.track == 0 ? place.task : 0;
    put(slot.label, label);
    put(slot.task, task);
    if (task != 0) {
      put(slot.outer, enter_task(own, task, range));
      own.running = range;
    }
    slot.domain = domain;
    slot.start = now();
    const std::array<channel::ThreadRecord, 2> records{
        {{slot.start, place.task, place.track, domain, ThreadEvent::place},
         {slot.start, id, label, domain, ThreadEvent::start}}};
    slot.recorded = thread.write(std::span(records).last(place.track || place.task ? 2 : 1));
    if (task != 0) own.in_timeline = slot.recorded ? range : unsure;
    // Release: pairs with the exchange in `end_range` or `claim`.
    slot.state.store(range, std::memory_order_release);
    return range;
  }
  full_in = epoch;
  thread.count(Loss::spans_too_deep);
  return 0;
}

void end_range(ThreadState& thread, std::uint64_t range) noexcept {
  const Nanos end = now();
  if (range >> 32 == 0) return;
  if (range >> 32 < current_epoch()) {
    if (range >> 32 >= gate.first_epoch) count_for_program(Loss::unfinished_spans);
    return;
  }
  Slot& slot = slots[range % slot_count];
  if (std::uint64_t expected = range; !slot.state.compare_exchange_strong(expected, changing)) {
    return thread.count(Loss::unbalanced_spans);
  }
  if (slot.recorded) {
    const channel::ThreadRecord record{end, static_cast<std::uint32_t>(range), slot.label,
                                       slot.domain, channel::ThreadEvent::end};
    thread.write_end({&record, 1});
  }
  // Totals under another name than the timeline's would count the range twice.
  Label label = slot.label;
  channel::RangeTotal* total = thread.total_of(label);
  if (label == slot.label || !slot.recorded) thread.add_to_total(*total, end - slot.start);
  if (const std::uint32_t task = slot.task) {
    FreeRanges& own = thread.free_ranges();
    own.running = leave_task(own, task, range, slot.outer);
    own.in_timeline = unsure;
  }
  // Release: pairs with the exchange in `claim`.
  slot.state.store(vacant, std::memory_order_release);
  if (full_in != 0) full_in = 0;
}

void resume_task(ThreadState& thread, std::uint32_t task) noexcept {
  FreeRanges& own = thread.free_ranges();
  own.running = task == 0 ? 0 : if_open(innermost_of(own, task));
  if (own.running == own.in_timeline) return;
  const bool is_written =
      thread.write(channel::ThreadRecord{now(), static_cast<std::uint32_t>(own.running), 0,
                                         channel::default_domain, channel::ThreadEvent::resume});
  own.in_timeline = is_written ? own.running : unsure;
}

std::size_t list_running(const FreeRanges& ranges, Label* found) noexcept {
  std::size_t count = 0;
  for (std::uint64_t range = ranges.running; count < most_task_ranges && is_open(range);) {
    const Slot& slot = slots[range % slot_count];
    found[count++] = slot.label;
    range = slot.outer;
  }
  std::reverse(found, found + count);
  return count;
}

}  // namespace wattline::probe
