// What a `with` block measures, and how that begins and ends.
#pragma once

#include <algorithm>

#include "names.h"
#include "wattline/c/kernels.h"
#include "wattline/c/serving.h"

// No public function says whether a context has been entered, and CPython's layout may change.
#define Py_BUILD_CORE
#include <internal/pycore_context.h>
#undef Py_BUILD_CORE

namespace wattline::python {

// The context of the task that runs, or null. asyncio, trio and the like enter a task's own context
// for each of its turns. The one that a thread gets by setting a variable is never entered.
inline const void* running_task(const PyThreadState* thread) {
  const auto* context = reinterpret_cast<const PyContext*>(thread->context);
  return context && context->ctx_entered ? context : nullptr;
}

// The task or else the thread.
inline const void* running_owner() {
  const PyThreadState* thread = PyThreadState_Get();
  const void* task = running_task(thread);
  return task ? task : thread;
}

// Python does not tell when tasks switch, so this comes before whatever is credited to open spans.
inline void resume_task() {
  wattline_task_resume(reinterpret_cast<uintptr_t>(running_task(PyThreadState_Get())));
}

// A time leaves its top two bits free. They hold how many forks deep it was taken, so that a child
// does not record what its parent began.
inline constexpr int time_bits = 62;
inline uint64_t fork_mark = 0;
inline void count_fork() { fork_mark += uint64_t{1} << time_bits; }

struct Measure {
  enum class Kind : uint8_t { span, timer, kernel, phase };

  Kind kind;
  uint32_t handle;     // Of the track, which may be null, the histogram, kernel or engine.
  wattline_name name;  // A span's. Null until it is needed.
  PyObject* text;      // The same as a str, which has been checked. Or a phase's, or else null.

  // Gives what `end` needs: a span or a time, or 0 if nothing is being measured.
  uint64_t begin() {
    if (!wattline_is_on()) return 0;
    if (kind != Kind::span) [[unlikely]] {
      return fork_mark | wattline_now();
    }
    if (name.id == 0) [[unlikely]] {
      name = wattline_name_of(PyUnicode_AsUTF8(text));
    }
    if (handle == 0 && !running_task(PyThreadState_Get())) [[likely]] {
      return wattline_thread_span_begin(wattline_this_thread, name).id;
    }
    const auto task = reinterpret_cast<uintptr_t>(running_owner());
    return wattline_span_begin_on(name, wattline_track{handle}, task).id;
  }

  // `raised` is the type of the exception that leaves the block, or None.
  void end(uint64_t begun, const PyObject* raised) const {
    if (begun == 0) return;
    if (kind == Kind::span) [[likely]] {
      wattline_span_end(wattline_span{begun});
      return;
    }
    begun ^= fork_mark;
    if (begun >> time_bits != 0) return;
    // Two processors' counters may differ by a few ticks.
    const int64_t duration_ns = std::max<int64_t>(wattline_now() - static_cast<int64_t>(begun), 0);
    if (kind == Kind::timer) {
      wattline_histogram_record(wattline_histogram{handle}, duration_ns);
    } else if (kind == Kind::phase) {
      wattline_engine_record_phase(wattline_engine{handle}, PyUnicode_AsUTF8(text), duration_ns);
    } else {
      const bool success = raised == Py_None || raised == PyExc_GeneratorExit;
      resume_task();
      wattline_kernel_record(wattline_kernel{handle}, duration_ns, success);
    }
  }
};

}  // namespace wattline::python
