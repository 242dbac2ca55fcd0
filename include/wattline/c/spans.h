// The timeline: spans, steps, marks, events, tracks, and GPU work that a runtime times itself.
#ifndef WATTLINE_C_SPANS_H
#define WATTLINE_C_SPANS_H

#include "wattline/c/base.h"

WATTLINE_BEGIN

// A span's name. It is good at every level, for the life of the process and in its forks.
typedef struct wattline_name {
  uint32_t id;
} wattline_name;

// Null for null text. Past the limit on names, the name is "(other)".
WATTLINE_API wattline_name wattline_name_of(const char* text)
    WATTLINE_OR(wattline_name none = {0}; return none);
// A NUL among the bytes ends the name, and counts in `names_cut`.
WATTLINE_API wattline_name wattline_name_of_bytes(const char* text, size_t size)
    WATTLINE_OR(wattline_name none = {0}; return none);

// A span that has begun. It is null if nothing is being measured, and ending that does nothing.
typedef struct wattline_span {
  uint64_t id;
} wattline_span;

// A span on this thread. It owns the kernels that the thread launches until it ends.
WATTLINE_API wattline_span wattline_span_begin(wattline_name name)
    WATTLINE_OR(wattline_span none = {0}; return none);
// The same, looking the name up each time.
WATTLINE_API wattline_span wattline_span_begin_text(const char* name)
    WATTLINE_OR(wattline_span none = {0}; return none);
// One iteration of the program's main loop: a span named "step".
WATTLINE_API wattline_span wattline_step_begin(void)
    WATTLINE_OR(wattline_span none = {0}; return none);
// Spans may end in any order. A second end counts in `unbalanced_spans`. One of this thread's that
// another ends is closed at this thread's next call, so begin one that moves with `_begin_on`.
WATTLINE_API void wattline_span_end(wattline_span span) WATTLINE_OR(return);

// A moment on this thread.
WATTLINE_API void wattline_mark(wattline_name name) WATTLINE_OR(return);
// A mark with a category and properties.
WATTLINE_API void wattline_event(const char* category, const char* name,
                                 const wattline_property* properties, size_t count)
    WATTLINE_OR(return);

// A row of the timeline. It is good at every level, for the life of the process and in its forks.
typedef struct wattline_track {
  uint32_t id;
} wattline_track;

typedef int32_t wattline_track_kind;
enum {
  WATTLINE_TRACK_PLAIN = 0,   // Holds spans or, under a device, is one of its queues.
  WATTLINE_TRACK_DEVICE = 1,  // A GPU.
};

typedef struct wattline_track_options {
  uint32_t size;
  wattline_track_kind kind;
  const char* name;
  wattline_track parent;  // Null for the process.
  uint32_t device_index;
  const char* device_uuid;  // As NVML spells it. With it, the device's work gets joules.
  const wattline_dimension* dimensions;
  size_t dimension_count;
  uint64_t key;  // The caller's own identity for the track, or 0.
} wattline_track_options;

// Gives the same track for the same key or, without one, the same parent, name and dimensions.
// WATTLINE_CONFLICT refuses another value for an inherited dimension, and a key that was declared
// with other dimensions.
WATTLINE_API wattline_status wattline_track_get(const wattline_track_options* options,
                                                wattline_track* track)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// A span on a plain track or, with the null track, on a row beside this thread's. `task` is any
// number for the coroutine or fibre that runs: its spans nest, and those of other tasks may overlap
// them. With 0, the span nests with none.
WATTLINE_API wattline_span wattline_span_begin_on(wattline_name name, wattline_track track,
                                                  uint64_t task)
    WATTLINE_OR(wattline_span none = {0}; return none);

// Kernels go to the spans of the task that last began or ended one on this thread, or was named
// here. Call it when tasks switch. With 0, or a task that has no span open, they go to no task's.
WATTLINE_API void wattline_task_resume(uint64_t task) WATTLINE_OR(return);

// Ties GPU work to the spans that were open when it was submitted.
typedef struct wattline_launch {
  uint32_t id;
} wattline_launch;

WATTLINE_API wattline_launch wattline_launch_now(void)
    WATTLINE_OR(wattline_launch none = {0}; return none);

typedef int32_t wattline_clock;
enum {
  WATTLINE_CLOCK_OWN = 0,  // That of `wattline_now`.
  WATTLINE_CLOCK_REALTIME = 1,
  WATTLINE_CLOCK_MONOTONIC = 2,
  WATTLINE_CLOCK_MONOTONIC_RAW = 3,
};

// A kernel that has finished, in the last week. One that is refused also counts in `invalid_calls`.
typedef struct wattline_gpu_span {
  uint32_t size;
  wattline_track track;  // A device, or one of its queues.
  const char* name;
  int64_t start_ns;
  int64_t end_ns;
  wattline_clock clock;
  wattline_launch launch;  // May be null.
  const char* error;       // Null if it succeeded. Work that failed has no duration.
} wattline_gpu_span;

WATTLINE_API wattline_status wattline_record_gpu_span(const wattline_gpu_span* span)
    WATTLINE_OR(return WATTLINE_OK);

#if !defined(WATTLINE_DISABLE)
WATTLINE_API wattline_span wattline_thread_span_begin(wattline_thread* thread, wattline_name name);
WATTLINE_API wattline_span wattline_thread_span_begin_text(wattline_thread* thread,
                                                           const char* name);
WATTLINE_API void wattline_thread_span_end(wattline_thread* thread, wattline_span span);
#endif

#if !defined(WATTLINE_DISABLE) && !defined(WATTLINE_NO_INLINE)
static inline wattline_span wattline_inline_span_begin(wattline_name name) {
  const wattline_span none = {0};
  return wattline_is_on() ? wattline_thread_span_begin(wattline_this_thread, name) : none;
}
static inline wattline_span wattline_inline_span_begin_text(const char* name) {
  const wattline_span none = {0};
  return wattline_is_on() ? wattline_thread_span_begin_text(wattline_this_thread, name) : none;
}
static inline wattline_span wattline_inline_span_begin_on(wattline_name name, wattline_track track,
                                                          uint64_t task) {
  const wattline_span none = {0};
  return wattline_is_on() ? wattline_span_begin_on(name, track, task) : none;
}
static inline void wattline_inline_span_end(wattline_span span) {
  if (span.id != 0) wattline_thread_span_end(wattline_this_thread, span);
}
static inline void wattline_inline_task_resume(uint64_t task) {
  if (wattline_is_on()) wattline_task_resume(task);
}
static inline void wattline_inline_mark(wattline_name name) {
  if (wattline_is_on()) wattline_mark(name);
}
static inline void wattline_inline_event(const char* category, const char* name,
                                         const wattline_property* properties, size_t count) {
  if (wattline_is_on()) wattline_event(category, name, properties, count);
}
static inline wattline_launch wattline_inline_launch_now(void) {
  const wattline_launch none = {0};
  return wattline_is_on() ? wattline_launch_now() : none;
}
static inline wattline_status wattline_inline_record_gpu_span(const wattline_gpu_span* span) {
  return wattline_is_on() ? wattline_record_gpu_span(span) : 0;
}
#define wattline_span_begin(...) wattline_inline_span_begin(__VA_ARGS__)
#define wattline_span_begin_text(...) wattline_inline_span_begin_text(__VA_ARGS__)
#define wattline_span_begin_on(...) wattline_inline_span_begin_on(__VA_ARGS__)
#define wattline_step_begin() wattline_inline_span_begin_text("step")
#define wattline_span_end(...) wattline_inline_span_end(__VA_ARGS__)
#define wattline_task_resume(...) wattline_inline_task_resume(__VA_ARGS__)
#define wattline_mark(...) wattline_inline_mark(__VA_ARGS__)
#define wattline_event(...) wattline_inline_event(__VA_ARGS__)
#define wattline_launch_now() wattline_inline_launch_now()
#define wattline_record_gpu_span(...) wattline_inline_record_gpu_span(__VA_ARGS__)
#endif

WATTLINE_END

#endif
