// Execution telemetry: a collector for a runtime's own components. It keeps its data at every
// level, and from level basic passes all of it on to the recording and the exporters too.
#ifndef WATTLINE_C_TELEMETRY_H
#define WATTLINE_C_TELEMETRY_H

#include "wattline/c/base.h"

WATTLINE_BEGIN

typedef int32_t wattline_resource_type;
enum {
  WATTLINE_RESOURCE_BUFFER = 0,
  WATTLINE_RESOURCE_TEXTURE = 1,
  WATTLINE_RESOURCE_COMPUTE_PIPELINE_STATE = 2,
  WATTLINE_RESOURCE_RENDER_PIPELINE_STATE = 3,
  WATTLINE_RESOURCE_COMMAND_QUEUE = 4,
  WATTLINE_RESOURCE_LIBRARY = 5,
  WATTLINE_RESOURCE_FUNCTION = 6,
};

// What went wrong in a GPU runtime, whoever made it.
typedef int32_t wattline_error_code;
enum {
  WATTLINE_ERROR_UNKNOWN = 0,
  WATTLINE_ERROR_SUCCESS = 1,
  WATTLINE_ERROR_DEVICE_NOT_FOUND = 2,
  WATTLINE_ERROR_DEVICE_NOT_SUPPORTED = 3,
  WATTLINE_ERROR_DEVICE_REMOVED = 4,
  WATTLINE_ERROR_INVALID_DEVICE = 5,
  WATTLINE_ERROR_DEVICE_NOT_READY = 6,
  WATTLINE_ERROR_DEVICE_LOST = 7,
  WATTLINE_ERROR_DEVICE_UNAVAILABLE = 8,
  WATTLINE_ERROR_OUT_OF_MEMORY = 9,
  WATTLINE_ERROR_RESOURCE_ALLOCATION_FAILED = 10,
  WATTLINE_ERROR_BUFFER_ALLOCATION_FAILED = 11,
  WATTLINE_ERROR_TEXTURE_ALLOCATION_FAILED = 12,
  WATTLINE_ERROR_INSUFFICIENT_MEMORY = 13,
  WATTLINE_ERROR_COMMAND_BUFFER_ERROR = 14,
  WATTLINE_ERROR_COMMAND_BUFFER_NOT_ENQUEUED = 15,
  WATTLINE_ERROR_COMMAND_ENCODER_ERROR = 16,
  WATTLINE_ERROR_INVALID_COMMAND_QUEUE = 17,
  WATTLINE_ERROR_NOT_READY = 18,
  WATTLINE_ERROR_TIMEOUT = 19,
  WATTLINE_ERROR_BUSY = 20,
  WATTLINE_ERROR_TEMPORARY_RESOURCE_UNAVAILABLE = 21,
  WATTLINE_ERROR_COMPILATION_ERROR = 22,
  WATTLINE_ERROR_INVALID_OPERATION = 23,
  WATTLINE_ERROR_INVALID_ARGUMENT = 24,
  WATTLINE_ERROR_INTERNAL_ERROR = 25,
  WATTLINE_ERROR_RESOURCE_LIMIT_EXCEEDED = 26,
  WATTLINE_ERROR_SYSTEM_FAILURE = 27,
  WATTLINE_ERROR_HARDWARE_FAILURE = 28,
  WATTLINE_ERROR_DRIVER_ERROR = 29,
  WATTLINE_ERROR_UNSUPPORTED_FEATURE = 30,
};

// Whose number a native error is.
typedef int32_t wattline_error_domain;
enum {
  WATTLINE_DOMAIN_CUDA = 0,                  // cudaError_t and CUresult, which share their numbers.
  WATTLINE_DOMAIN_OPENCL = 1,                // cl_int
  WATTLINE_DOMAIN_METAL_COMMAND_BUFFER = 2,  // MTLCommandBufferError
  WATTLINE_DOMAIN_METAL_LIBRARY = 3,         // MTLLibraryError
};

// The last part of a constant's name, in lower case: "out_of_memory". Null for any other number.
WATTLINE_API const char* wattline_resource_type_name(wattline_resource_type type)
    WATTLINE_OR(return "");
WATTLINE_API const char* wattline_error_code_name(wattline_error_code code) WATTLINE_OR(return "");
WATTLINE_API const char* wattline_error_domain_name(wattline_error_domain domain)
    WATTLINE_OR(return "");

// WATTLINE_ERROR_UNKNOWN for a number that this release does not know.
WATTLINE_API wattline_error_code wattline_error_code_of(wattline_error_domain domain,
                                                        int64_t native_code)
    WATTLINE_OR(return WATTLINE_ERROR_UNKNOWN);

typedef struct wattline_telemetry {
  uint64_t id;
} wattline_telemetry;

typedef struct wattline_telemetry_options {
  uint32_t size;
  uint32_t events_kept;  // 1,000 by default, and at most 100,000.
  const char* name;      // "default" by default. Objects of one name share their exported series.
  // Gets a summary of one line, and returns false if it could not log it. No lock is held, and no
  // two calls overlap. It may call any function of wattline. May be null.
  bool (*log)(void* user_data, const char* summary);
  // Called once, after the last call of `log` has returned. May be null.
  void (*release)(void* user_data);
  void* user_data;
  // From 1 ms. With it, a thread of the object's own logs a summary that often.
  int64_t reporting_interval_ns;
} wattline_telemetry_options;

// `options` may be null. If this fails, neither of their functions is called.
WATTLINE_API wattline_status wattline_telemetry_create(const wattline_telemetry_options* options,
                                                       wattline_telemetry* telemetry)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// Logs a last summary on this thread. Reads still work, writes are ignored, and `log` is not called
// again. It may be repeated. WATTLINE_TIMED_OUT says that another thread's call of `log` had not
// returned after a second: the object is closed, that summary is the last, and `release` follows
// it. The same holds, with WATTLINE_OK, when `log` itself closes the object.
WATTLINE_API wattline_status wattline_telemetry_close(wattline_telemetry telemetry)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// Closes it and frees it. The handle is stale afterwards, even after WATTLINE_TIMED_OUT.
WATTLINE_API wattline_status wattline_telemetry_destroy(wattline_telemetry telemetry)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// No name is empty, and no amount negative. A refused call also counts in `invalid_calls`.
WATTLINE_API wattline_status wattline_telemetry_record_event(wattline_telemetry telemetry,
                                                             const char* category, const char* name,
                                                             const wattline_property* properties,
                                                             size_t count)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API wattline_status wattline_telemetry_record_metric(wattline_telemetry telemetry,
                                                              const wattline_property* metric)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API wattline_status wattline_telemetry_record_timing(wattline_telemetry telemetry,
                                                              const char* operation,
                                                              int64_t duration_ns, bool success)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API wattline_status wattline_telemetry_record_resource_allocation(
    wattline_telemetry telemetry, wattline_resource_type type, int64_t bytes, bool success)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API wattline_status wattline_telemetry_record_resource_release(
    wattline_telemetry telemetry, wattline_resource_type type, int64_t bytes)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// `message` may be null.
WATTLINE_API wattline_status wattline_telemetry_record_error(wattline_telemetry telemetry,
                                                             const char* component,
                                                             wattline_error_code code,
                                                             const char* message)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// Counts it under the code that it maps to, and keeps the native one.
WATTLINE_API wattline_status wattline_telemetry_record_native_error(
    wattline_telemetry telemetry, const char* component, wattline_error_domain domain,
    int64_t native_code, const char* message) WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// What follows is read. The library makes these structs, and `size` says which fields they have.
// Lists are of pointers, so that their elements can grow.

typedef struct wattline_telemetry_metric_list {
  uint32_t size;
  const wattline_property* const* metrics;  // Sorted by name.
  size_t count;
} wattline_telemetry_metric_list;

typedef struct wattline_telemetry_event {
  uint32_t size;
  int64_t timestamp;
  const char* category;
  const char* name;
  const wattline_property* const* properties;
  size_t property_count;
} wattline_telemetry_event;

typedef struct wattline_telemetry_event_list {
  uint32_t size;
  const wattline_telemetry_event* const* events;  // Oldest first.
  size_t count;
} wattline_telemetry_event_list;

typedef struct wattline_telemetry_event_total {
  uint32_t size;
  const char* category;
  const char* name;
  uint64_t count;
} wattline_telemetry_event_total;

// Times include the failed ones. Percentiles are by nearest rank, within 1.1%.
typedef struct wattline_telemetry_timing {
  uint32_t size;
  const char* operation;
  uint64_t count;
  uint64_t failures;
  int64_t total_ns;
  int64_t mean_ns;
  int64_t min_ns;
  int64_t max_ns;
  int64_t p50_ns;
  int64_t p90_ns;
  int64_t p99_ns;
} wattline_telemetry_timing;

// A failed allocation counts in `failures` alone.
typedef struct wattline_telemetry_resource {
  uint32_t size;
  wattline_resource_type type;
  uint64_t allocations;
  uint64_t failures;
  uint64_t releases;
  int64_t allocated_bytes;
  int64_t released_bytes;
  int64_t current_bytes;  // Never below 0.
  int64_t peak_bytes;
} wattline_telemetry_resource;

typedef struct wattline_telemetry_error {
  uint32_t size;
  wattline_error_code code;
  const char* component;
  uint64_t count;
  const char* message;   // The newest one's.
  bool has_native_code;  // With it, the next two are those of the newest that had one.
  wattline_error_domain domain;
  int64_t native_code;
} wattline_telemetry_error;

// The state at one moment. Totals are sorted by name, and resources by type.
typedef struct wattline_telemetry_report {
  uint32_t size;
  const char* name;
  int64_t timestamp;
  uint64_t total_events;  // All ever, not only those kept.
  const wattline_telemetry_metric_list* metrics;
  const wattline_telemetry_event_list* recent_events;  // The last 50.
  const wattline_telemetry_event_total* const* event_totals;
  size_t event_total_count;
  const wattline_telemetry_timing* const* timings;
  size_t timing_count;
  const wattline_telemetry_resource* const* resources;
  size_t resource_count;
  const wattline_telemetry_error* const* errors;
  size_t error_count;
  uint64_t series_over_limit;  // Calls whose name was past a limit, and joined "(other)".
  uint64_t names_cut;          // Names and texts that were cut, and properties left out.
  uint64_t log_failures;       // Summaries that were not logged.
  const char* summary;         // One line, as `log` gets it.
  const char* text;            // All of it, for people.
} wattline_telemetry_report;

// Each gives a snapshot that outlives the object, or null. `wattline_telemetry_free` frees it.
WATTLINE_API wattline_status wattline_telemetry_metrics(
    wattline_telemetry telemetry, const wattline_telemetry_metric_list** metrics)
    WATTLINE_OR(if (metrics) * metrics = NULL; return WATTLINE_COMPILED_OUT);
// The newest `count` of those kept.
WATTLINE_API wattline_status wattline_telemetry_recent_events(
    wattline_telemetry telemetry, size_t count, const wattline_telemetry_event_list** events)
    WATTLINE_OR(if (events) * events = NULL; return WATTLINE_COMPILED_OUT);
WATTLINE_API wattline_status wattline_telemetry_generate_report(
    wattline_telemetry telemetry, const wattline_telemetry_report** report)
    WATTLINE_OR(if (report) * report = NULL; return WATTLINE_COMPILED_OUT);
// Takes what one of those three gave, or null.
WATTLINE_API void wattline_telemetry_free(const void* snapshot) WATTLINE_OR(return);

WATTLINE_END

#endif
