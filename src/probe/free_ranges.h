// Ranges that need not nest with their thread's, and may end on another thread.
#pragma once

#include <array>
#include <memory>

#include "probe/names.h"

namespace wattline::probe {

class ThreadState;

// The innermost range of each of the tasks that share a hash. One more displaces another.
struct TaskSet {
  static constexpr std::size_t size = 8;
  std::array<std::uint32_t, size> tasks;
  std::array<std::uint64_t, size> ranges;
};
using TaskSets = std::array<TaskSet, 1024>;

// What one thread remembers of them.
struct FreeRanges {
  std::uint32_t slot_hint = 0;          // Where it last found a vacant slot.
  std::uint64_t running = 0;            // The innermost range of the task that runs.
  std::uint64_t in_timeline = 0;        // What the ring last said of that.
  std::unique_ptr<TaskSets> innermost;  // Null until the thread has a task.
};

// Where a range goes. Those of one task nest; with the task 0, none does.
struct Place {
  Label track = 0;  // One of the program's own, or 0 for beside the thread's.
  std::uint32_t task = 0;
};

// The result is below 2^63, and zero if too many are open.
std::uint64_t start_range(ThreadState& thread, Domain domain, Label label,
                          Place place = {}) noexcept;
void end_range(ThreadState& thread, std::uint64_t range) noexcept;

// A task runs from when it begins or ends a range, or from this call. With 0, none does.
void resume_task(ThreadState& thread, std::uint32_t task) noexcept;

// Writes the labels of the running task's innermost ranges, outermost first, and returns how many.
inline constexpr std::size_t most_task_ranges = 16;
std::size_t list_running(const FreeRanges& ranges, Label* found) noexcept;

}  // namespace wattline::probe
