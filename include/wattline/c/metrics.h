// Counters, gauges, texts and histograms. They measure from level basic, with or without a
// recording. Their handles are good for the life of the process; in a fork they start from zero.
#ifndef WATTLINE_C_METRICS_H
#define WATTLINE_C_METRICS_H

#include "wattline/c/base.h"

WATTLINE_BEGIN

// The same name and dimensions give the same handle. WATTLINE_CONFLICT refuses a name that is in
// use with another type or unit. Past the limit on series, the handle is that of "(other)".
typedef struct wattline_metric_options {
  uint32_t size;
  const char* name;
  const char* unit;  // Such as "bytes", or null. "ns" makes it a duration.
  const char* help;  // May be null.
  const wattline_dimension* dimensions;
  size_t dimension_count;
} wattline_metric_options;

// A sum that only grows. Amounts are finite and not negative.
typedef struct wattline_counter {
  uint32_t id;
} wattline_counter;

WATTLINE_API wattline_status wattline_counter_get(const wattline_metric_options* options,
                                                  wattline_counter* counter)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API void wattline_counter_add(wattline_counter counter, int64_t amount)
    WATTLINE_OR(return);
WATTLINE_API void wattline_counter_add_real(wattline_counter counter, double amount)
    WATTLINE_OR(return);
WATTLINE_API wattline_status wattline_counter_read(wattline_counter counter, double* total)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// A finite value that may rise and fall.
typedef struct wattline_gauge {
  uint32_t id;
} wattline_gauge;

WATTLINE_API wattline_status wattline_gauge_get(const wattline_metric_options* options,
                                                wattline_gauge* gauge)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API void wattline_gauge_set(wattline_gauge gauge, double value) WATTLINE_OR(return);
WATTLINE_API void wattline_gauge_add(wattline_gauge gauge, double change) WATTLINE_OR(return);
// WATTLINE_UNAVAILABLE until it has been set.
WATTLINE_API wattline_status wattline_gauge_read(wattline_gauge gauge, double* value)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// A gauge whose value is text, such as a model's name. It keeps the first 256 bytes.
typedef struct wattline_info {
  uint32_t id;
} wattline_info;

WATTLINE_API wattline_status wattline_info_get(const wattline_metric_options* options,
                                               wattline_info* info)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API void wattline_info_set(wattline_info info, const char* text) WATTLINE_OR(return);

// A distribution of values that are finite and not negative.
typedef struct wattline_histogram {
  uint32_t id;
} wattline_histogram;

// Percentiles are by nearest rank, within 1.1%; the rest is exact. All are 0 while `count` is.
typedef struct wattline_distribution {
  uint32_t size;
  uint64_t count;
  double sum;
  double min;
  double max;
  double p50;
  double p90;
  double p99;
  double p999;
} wattline_distribution;

WATTLINE_API wattline_status wattline_histogram_get(const wattline_metric_options* options,
                                                    wattline_histogram* histogram)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API void wattline_histogram_record(wattline_histogram histogram, int64_t value)
    WATTLINE_OR(return);
WATTLINE_API void wattline_histogram_record_real(wattline_histogram histogram, double value)
    WATTLINE_OR(return);
WATTLINE_API wattline_status wattline_histogram_read(wattline_histogram histogram,
                                                     wattline_distribution* distribution)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// This process's metrics, kernel metrics, span totals and losses, in Prometheus's text format
// 0.0.4. Give the result to `wattline_free`.
WATTLINE_API char* wattline_prometheus_text(void) WATTLINE_OR(return NULL);

#if !defined(WATTLINE_DISABLE)
WATTLINE_API void wattline_thread_histogram_record(wattline_thread* thread,
                                                   wattline_histogram histogram, int64_t value);
#endif

#if !defined(WATTLINE_DISABLE) && !defined(WATTLINE_NO_INLINE)
// Only this thread writes its cell, so the addition needs no locked instruction. Relaxed: a
// counter orders nothing.
static inline void wattline_inline_counter_add(wattline_counter counter, int64_t amount) {
  const uint32_t epoch = __atomic_load_n(&wattline_epoch, __ATOMIC_RELAXED);
  if (epoch != 0) {
    const wattline_thread* thread = wattline_this_thread;
    if (__builtin_expect(thread && __atomic_load_n(&thread->epoch, __ATOMIC_RELAXED) == epoch &&
                             counter.id < thread->counter_count && thread->counters[counter.id] &&
                             amount >= 0 && amount <= 0xffffff,
                         1)) {
      uint64_t* cell = thread->counters[counter.id];
      __atomic_store_n(cell, __atomic_load_n(cell, __ATOMIC_RELAXED) + (amount & 0xffffff),
                       __ATOMIC_RELAXED);
    } else {
      wattline_counter_add(counter, amount);
    }
  }
}
static inline void wattline_inline_histogram_record(wattline_histogram histogram, int64_t value) {
  if (wattline_is_on()) wattline_thread_histogram_record(wattline_this_thread, histogram, value);
}
static inline void wattline_inline_counter_add_real(wattline_counter counter, double amount) {
  if (wattline_is_on()) wattline_counter_add_real(counter, amount);
}
static inline void wattline_inline_gauge_set(wattline_gauge gauge, double value) {
  if (wattline_is_on()) wattline_gauge_set(gauge, value);
}
static inline void wattline_inline_gauge_add(wattline_gauge gauge, double change) {
  if (wattline_is_on()) wattline_gauge_add(gauge, change);
}
static inline void wattline_inline_info_set(wattline_info info, const char* text) {
  if (wattline_is_on()) wattline_info_set(info, text);
}
static inline void wattline_inline_histogram_record_real(wattline_histogram histogram,
                                                         double value) {
  if (wattline_is_on()) wattline_histogram_record_real(histogram, value);
}
#define wattline_counter_add(...) wattline_inline_counter_add(__VA_ARGS__)
#define wattline_counter_add_real(...) wattline_inline_counter_add_real(__VA_ARGS__)
#define wattline_gauge_set(...) wattline_inline_gauge_set(__VA_ARGS__)
#define wattline_gauge_add(...) wattline_inline_gauge_add(__VA_ARGS__)
#define wattline_info_set(...) wattline_inline_info_set(__VA_ARGS__)
#define wattline_histogram_record(...) wattline_inline_histogram_record(__VA_ARGS__)
#define wattline_histogram_record_real(...) wattline_inline_histogram_record_real(__VA_ARGS__)
#endif

WATTLINE_END

#endif
