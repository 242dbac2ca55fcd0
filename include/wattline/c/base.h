// What all of wattline's C interface shares: statuses, levels, dimensions and losses.
//
// - Every function is safe from any thread, after `fork` and during exit. None prints or aborts.
// - A handle is a number, and zero is the null one. A null or stale handle is refused.
// - A function that returns a status refuses bad input with it. One that does not counts the call
//   in the loss `invalid_calls`.
// - A struct starts with its `size`, which the caller sets to its `sizeof`, and zeros mean the
//   defaults. Later releases only add fields at the end.
// - Text is NUL-terminated UTF-8, and is copied. Times are in nanoseconds, moments in Unix time.
//
// With WATTLINE_DISABLE defined, every function is an empty inline one and nothing is linked.
#ifndef WATTLINE_C_BASE_H
#define WATTLINE_C_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// WATTLINE_OR follows a declaration, and gives the function's body under WATTLINE_DISABLE.
#ifdef WATTLINE_DISABLE
#define WATTLINE_API static inline __attribute__((unused))
#define WATTLINE_OR(...) \
  {                      \
    __VA_ARGS__;         \
  }                      \
  struct wattline_compiled_out
#else
#define WATTLINE_API __attribute__((visibility("default")))
#define WATTLINE_OR(...)
#endif

#ifdef __cplusplus
#define WATTLINE_LINKAGE_BEGIN extern "C" {
#define WATTLINE_LINKAGE_END }
#else
#define WATTLINE_LINKAGE_BEGIN
#define WATTLINE_LINKAGE_END
#endif
#define WATTLINE_BEGIN                                                                    \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wunused-parameter\"") \
      WATTLINE_LINKAGE_BEGIN
#define WATTLINE_END WATTLINE_LINKAGE_END _Pragma("GCC diagnostic pop")

WATTLINE_BEGIN

typedef int32_t wattline_status;
enum {
  WATTLINE_OK = 0,
  WATTLINE_INVALID_ARGUMENT = 1,
  WATTLINE_INVALID_HANDLE = 2,
  WATTLINE_CONFLICT = 3,     // It contradicts something that was declared or begun before.
  WATTLINE_OVER_LIMIT = 4,   // docs/limits.md lists the limits.
  WATTLINE_UNAVAILABLE = 5,  // There is no such value. That is not zero.
  WATTLINE_SYSTEM_ERROR = 6,
  WATTLINE_TIMED_OUT = 7,
  WATTLINE_COMPILED_OUT = 8,
};

// Why this thread's last refused call was refused. Valid until its next one.
WATTLINE_API const char* wattline_last_error(void) WATTLINE_OR(return "wattline is compiled out");
// The `errno` behind a WATTLINE_SYSTEM_ERROR, or 0.
WATTLINE_API int wattline_last_errno(void) WATTLINE_OR(return 0);

WATTLINE_API const char* wattline_version(void) WATTLINE_OR(return "");

// Frees text that a function returned as `char*`. Such a function returns null if it fails.
WATTLINE_API void wattline_free(char* text) WATTLINE_OR(return);

// The clock of spans and recordings: Unix time that never steps.
WATTLINE_API int64_t wattline_now(void) WATTLINE_OR(return 0);

typedef uint8_t wattline_level;
enum { WATTLINE_LEVEL_OFF = 0, WATTLINE_LEVEL_BASIC = 1, WATTLINE_LEVEL_KERNEL = 2 };

// The level starts at off, or at that of a `wattline run` around the program. There, setting
// off pauses the process, and otherwise the higher of the two levels applies.
WATTLINE_API wattline_level wattline_get_level(void) WATTLINE_OR(return WATTLINE_LEVEL_OFF);
WATTLINE_API wattline_status wattline_set_level(wattline_level level)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// Takes exactly "off", "basic" or "kernel".
WATTLINE_API wattline_status wattline_parse_level(const char* name, wattline_level* level)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// Null for a number that is no level.
WATTLINE_API const char* wattline_level_name(wattline_level level) WATTLINE_OR(return "off");

// A name and a value that are part of the identity of a track or a metric. In an array, the first
// one's `size` holds for all.
typedef struct wattline_dimension {
  uint32_t size;
  const char* name;  // Not empty, nor machine, gpu, cpu, process or thread.
  const char* text;  // The value, or null for `integer`.
  int64_t integer;
  const char* label;  // For display only; may be null.
} wattline_dimension;

// Refuses what any function that takes these dimensions would.
WATTLINE_API wattline_status wattline_check_dimensions(const wattline_dimension* dimensions,
                                                       size_t count)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

typedef int32_t wattline_value_type;
enum { WATTLINE_INTEGER = 0, WATTLINE_REAL = 1, WATTLINE_BOOLEAN = 2, WATTLINE_TEXT = 3 };

// A named, typed value. In an array, the first one's `size` holds for all.
typedef struct wattline_property {
  uint32_t size;
  wattline_value_type type;
  const char* name;
  int64_t integer;  // Also a boolean's.
  double real;      // Finite.
  const char* text;
} wattline_property;

// The kinds of loss, as docs/limits.md names them, from index 0. Null past the last.
WATTLINE_API const char* wattline_loss_name(size_t index) WATTLINE_OR(return NULL);
// How many of that kind this process has had so far.
WATTLINE_API wattline_status wattline_loss_count(const char* name, uint64_t* count)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// The rest serves the inline forms of the hot functions. Each such function is exported too, for
// other languages.
typedef struct wattline_thread {
  uint32_t epoch;  // What follows holds while this equals `wattline_epoch`.
  uint32_t counter_count;
  uint64_t* const* counters;  // By handle: this thread's own cell, or null.
} wattline_thread;

#ifndef WATTLINE_DISABLE
WATTLINE_API extern uint32_t wattline_epoch;  // Zero at level off.
WATTLINE_API extern __thread wattline_thread* wattline_this_thread;
#endif

// False at level off: one relaxed load. It may be true until a process's first call has learnt
// its level.
static inline bool wattline_is_on(void) {
#ifdef WATTLINE_DISABLE
  return false;
#else
  return __atomic_load_n(&wattline_epoch, __ATOMIC_RELAXED) != 0;
#endif
}

WATTLINE_END

#endif
