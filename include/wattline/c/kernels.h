// Metrics of the kernels that a program times itself. They measure from level basic, and each
// kernel is a row of the report.
#ifndef WATTLINE_C_KERNELS_H
#define WATTLINE_C_KERNELS_H

#include "wattline/c/metrics.h"

WATTLINE_BEGIN

typedef struct wattline_kernel {
  uint32_t id;
} wattline_kernel;

// Of the options, the name and the dimensions count.
WATTLINE_API wattline_status wattline_kernel_get(const wattline_metric_options* options,
                                                 wattline_kernel* kernel)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// The kernels in the order of their first `get`, from index 0. WATTLINE_UNAVAILABLE past the last.
WATTLINE_API wattline_status wattline_kernel_at(size_t index, wattline_kernel* kernel)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// Every amount is finite and not negative. Executions may overlap.
WATTLINE_API void wattline_kernel_record(wattline_kernel kernel, int64_t duration_ns, bool success)
    WATTLINE_OR(return);
WATTLINE_API void wattline_kernel_allocated(wattline_kernel kernel, int64_t bytes)
    WATTLINE_OR(return);
WATTLINE_API void wattline_kernel_freed(wattline_kernel kernel, int64_t bytes) WATTLINE_OR(return);
// Messages that a persistent kernel has served.
WATTLINE_API void wattline_kernel_messages(wattline_kernel kernel, int64_t count)
    WATTLINE_OR(return);
// Joules above idle that the program has measured for it.
WATTLINE_API void wattline_kernel_energy(wattline_kernel kernel, double joules) WATTLINE_OR(return);

// Since the kernel's first use or its last reset. Times include failed executions.
typedef struct wattline_kernel_metrics {
  uint32_t size;
  bool has_energy;
  const char* kernel_id;  // Lives as long as the process. "(all)" for all kernels together.
  uint64_t execution_count;
  uint64_t successful_executions;
  uint64_t failed_executions;
  int64_t total_execution_time_ns;
  int64_t average_latency_ns;
  int64_t min_latency_ns;
  int64_t max_latency_ns;
  int64_t p50_latency_ns;
  int64_t p90_latency_ns;
  int64_t p99_latency_ns;
  double throughput_messages_per_second;
  int64_t total_memory_allocated_bytes;
  int64_t total_memory_deallocated_bytes;
  int64_t current_memory_usage_bytes;  // Never below 0.
  int64_t peak_memory_usage_bytes;
  uint64_t total_messages_processed;
  double energy_j;  // To be ignored without `has_energy`.
  int64_t collection_timestamp;
} wattline_kernel_metrics;

WATTLINE_API wattline_status wattline_kernel_read(wattline_kernel kernel,
                                                  wattline_kernel_metrics* metrics)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API wattline_status wattline_all_kernels_read(wattline_kernel_metrics* metrics)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// Starts the snapshots from zero; recordings and Prometheus's counters run on. `last`, unless it
// is null, gets the snapshot that ends here, so that every execution is in exactly one.
WATTLINE_API wattline_status wattline_kernel_reset(wattline_kernel kernel,
                                                   wattline_kernel_metrics* last)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API wattline_status wattline_all_kernels_reset(wattline_kernel_metrics* last)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// Each is 0 when its divisor is. The rates are from 0 to 100.
WATTLINE_API double wattline_kernel_success_rate(const wattline_kernel_metrics* metrics)
    WATTLINE_OR(return 0);
WATTLINE_API double wattline_kernel_failure_rate(const wattline_kernel_metrics* metrics)
    WATTLINE_OR(return 0);
WATTLINE_API int64_t wattline_kernel_average_memory_per_execution(
    const wattline_kernel_metrics* metrics) WATTLINE_OR(return 0);
// Deallocated over allocated.
WATTLINE_API double wattline_kernel_memory_utilization(const wattline_kernel_metrics* metrics)
    WATTLINE_OR(return 0);

// One line for people, with units. Give the result to `wattline_free`.
WATTLINE_API char* wattline_kernel_metrics_text(const wattline_kernel_metrics* metrics)
    WATTLINE_OR(return NULL);

#if !defined(WATTLINE_DISABLE)
WATTLINE_API void wattline_thread_kernel_record(wattline_thread* thread, wattline_kernel kernel,
                                                int64_t duration_ns, bool success);
#endif

#if !defined(WATTLINE_DISABLE) && !defined(WATTLINE_NO_INLINE)
static inline void wattline_inline_kernel_record(wattline_kernel kernel, int64_t duration_ns,
                                                 bool success) {
  if (wattline_is_on()) {
    wattline_thread_kernel_record(wattline_this_thread, kernel, duration_ns, success);
  }
}
static inline void wattline_inline_kernel_allocated(wattline_kernel kernel, int64_t bytes) {
  if (wattline_is_on()) wattline_kernel_allocated(kernel, bytes);
}
static inline void wattline_inline_kernel_freed(wattline_kernel kernel, int64_t bytes) {
  if (wattline_is_on()) wattline_kernel_freed(kernel, bytes);
}
static inline void wattline_inline_kernel_messages(wattline_kernel kernel, int64_t count) {
  if (wattline_is_on()) wattline_kernel_messages(kernel, count);
}
static inline void wattline_inline_kernel_energy(wattline_kernel kernel, double joules) {
  if (wattline_is_on()) wattline_kernel_energy(kernel, joules);
}
#define wattline_kernel_record(...) wattline_inline_kernel_record(__VA_ARGS__)
#define wattline_kernel_allocated(...) wattline_inline_kernel_allocated(__VA_ARGS__)
#define wattline_kernel_freed(...) wattline_inline_kernel_freed(__VA_ARGS__)
#define wattline_kernel_messages(...) wattline_inline_kernel_messages(__VA_ARGS__)
#define wattline_kernel_energy(...) wattline_inline_kernel_energy(__VA_ARGS__)
#endif

WATTLINE_END

#endif
