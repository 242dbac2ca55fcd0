// Sensor readings, the health of devices, and the energy of a block of code.
//
// A monitor works at every level, and nothing is loaded or started before one is made. It belongs
// to the process that made it: in a fork it can only be destroyed, and a new one works.
#ifndef WATTLINE_C_DEVICES_H
#define WATTLINE_C_DEVICES_H

#include "wattline/c/base.h"

WATTLINE_BEGIN

typedef int32_t wattline_sensor_type;
enum {
  WATTLINE_SENSOR_TEMPERATURE = 0,
  WATTLINE_SENSOR_POWER_DRAW = 1,
  WATTLINE_SENSOR_ENERGY = 2,
  WATTLINE_SENSOR_COMPUTE_UTILIZATION = 3,
  WATTLINE_SENSOR_MEMORY_UTILIZATION = 4,
  WATTLINE_SENSOR_FAN_SPEED = 5,
  WATTLINE_SENSOR_GRAPHICS_CLOCK = 6,
  WATTLINE_SENSOR_MEMORY_CLOCK = 7,
  WATTLINE_SENSOR_MEMORY_USED_BYTES = 8,
  WATTLINE_SENSOR_MEMORY_TOTAL_BYTES = 9,
  WATTLINE_SENSOR_MEMORY_FREE_BYTES = 10,
  WATTLINE_SENSOR_PCIE_LINK_GENERATION = 11,
  WATTLINE_SENSOR_PCIE_LINK_WIDTH = 12,
  WATTLINE_SENSOR_PCIE_THROUGHPUT_TX = 13,
  WATTLINE_SENSOR_PCIE_THROUGHPUT_RX = 14,
  WATTLINE_SENSOR_THROTTLING_STATUS = 15,
  WATTLINE_SENSOR_POWER_THROTTLING_STATUS = 16,
  WATTLINE_SENSOR_ERROR_COUNT = 17,
  WATTLINE_SENSOR_CUSTOM = 18,
};

// Why there is no value.
typedef int32_t wattline_unavailable_reason;
enum {
  WATTLINE_REASON_NONE = 0,  // There is one.
  WATTLINE_REASON_UNSUPPORTED = 1,
  WATTLINE_REASON_NO_PERMISSION = 2,
  WATTLINE_REASON_NO_DRIVER = 3,
  WATTLINE_REASON_READ_FAILED = 4,
  WATTLINE_REASON_IMPLAUSIBLE_VALUE = 5,
  WATTLINE_REASON_NO_ANSWER = 6,
  WATTLINE_REASON_DEVICE_LOST = 7,
  WATTLINE_REASON_ASLEEP = 8,
  WATTLINE_REASON_NOT_UPDATED = 9,  // A window's meter stood still, and nothing stands in for it.
};

typedef int32_t wattline_health_status;
enum {
  WATTLINE_HEALTH_UNKNOWN = 0,
  WATTLINE_HEALTH_HEALTHY = 1,
  WATTLINE_HEALTH_WARNING = 2,
  WATTLINE_HEALTH_CRITICAL = 3,
  WATTLINE_HEALTH_OFFLINE = 4,
  WATTLINE_HEALTH_ERROR = 5,
};

typedef int32_t wattline_device_kind;
enum { WATTLINE_DEVICE_OTHER = 0, WATTLINE_DEVICE_GPU = 1, WATTLINE_DEVICE_CPU = 2 };

// As `wattline sensors --format json` spells them. Each is null for a number that is none.
WATTLINE_API const char* wattline_sensor_type_name(wattline_sensor_type type)
    WATTLINE_OR(return NULL);
WATTLINE_API const char* wattline_sensor_type_unit(wattline_sensor_type type)
    WATTLINE_OR(return NULL);
WATTLINE_API const char* wattline_unavailable_reason_name(wattline_unavailable_reason reason)
    WATTLINE_OR(return NULL);
WATTLINE_API const char* wattline_health_status_name(wattline_health_status status)
    WATTLINE_OR(return NULL);

// What a sensor said at one moment. It does not own its text.
typedef struct wattline_sensor_reading {
  uint32_t size;
  wattline_sensor_type sensor_type;
  wattline_unavailable_reason reason;
  bool is_available;
  bool has_min_value;
  bool has_max_value;
  const char* name;  // Null if it has none.
  const char* unit;
  double value;    // To be ignored unless it is available.
  double quality;  // From 0 to 1.
  double min_value;
  double max_value;
  int64_t timestamp;
} wattline_sensor_reading;

// An available reading, taken now, at quality 1. The bounds, `name` and `unit` may be null, and
// only a custom reading takes a unit other than its type's. Only that and a temperature may be
// negative. The reading points at the text that is given.
WATTLINE_API wattline_status wattline_sensor_reading_create(wattline_sensor_type type, double value,
                                                            const double* min_value,
                                                            const double* max_value,
                                                            const char* name, const char* unit,
                                                            wattline_sensor_reading* reading)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// A reading at quality 0.
WATTLINE_API wattline_status wattline_sensor_reading_unavailable(wattline_sensor_type type,
                                                                 const char* name,
                                                                 wattline_unavailable_reason reason,
                                                                 wattline_sensor_reading* reading)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// Whether all their fields are equal, text by its content.
WATTLINE_API bool wattline_sensor_reading_equal(const wattline_sensor_reading* one,
                                                const wattline_sensor_reading* other)
    WATTLINE_OR(return false);
// "Temperature (Core): 65.00 Celsius [Quality: 100%]". Give the result to `wattline_free`.
WATTLINE_API char* wattline_sensor_reading_text(const wattline_sensor_reading* reading)
    WATTLINE_OR(return NULL);

// The library makes the structs of a result, and sets their `size`. All that a result points at
// lives until it is freed.
typedef struct wattline_device_snapshot {
  uint32_t size;
  wattline_device_kind kind;
  const char* id;  // An NVIDIA device's is its UUID.
  const char* name;
  const char* backend;
  const char* parent_id;  // A MIG instance's GPU; otherwise null.
  const wattline_sensor_reading* const* readings;
  size_t reading_count;
  wattline_health_status status;
  double score;                // From 0 to 1. To be ignored while the status is unknown.
  const char* const* reasons;  // In plain words, the gravest first.
  size_t reason_count;
} wattline_device_snapshot;

typedef struct wattline_device_list {
  uint32_t size;
  const wattline_device_snapshot* const* devices;  // GPUs first.
  size_t device_count;
  const char* const* notes;  // What cannot be read, and the way out.
  size_t note_count;
} wattline_device_list;

// Polls every sensor of the machine, and so sees Xid events and links that go down.
typedef struct wattline_device_monitor {
  uint64_t id;
} wattline_device_monitor;

typedef struct wattline_device_monitor_options {
  uint32_t size;
  const char* sysfs_root;  // By default WATTLINE_SYSFS_ROOT, or else /sys.
  int64_t interval_ns;     // From 10 ms to 10 s; by default 1 s.
} wattline_device_monitor_options;

// Returns once every sensor has been read or has hung. `options` may be null.
WATTLINE_API wattline_status wattline_device_monitor_create(
    const wattline_device_monitor_options* options, wattline_device_monitor* monitor)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// The latest readings, at the quality that their age leaves. It never waits for a driver.
WATTLINE_API wattline_status wattline_device_monitor_read(wattline_device_monitor monitor,
                                                          const wattline_device_list** devices)
    WATTLINE_OR(if (devices) * devices = NULL; return WATTLINE_COMPILED_OUT);
WATTLINE_API wattline_status wattline_device_monitor_destroy(wattline_device_monitor monitor)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API void wattline_device_list_free(const wattline_device_list* devices)
    WATTLINE_OR(return);

typedef int32_t wattline_energy_method;
enum {
  WATTLINE_ENERGY_NONE = 0,        // There is no figure. That is not zero.
  WATTLINE_ENERGY_COUNTER = 1,     // The rise of the device's counter.
  WATTLINE_ENERGY_INTEGRATED = 2,  // The integral of its power, for want of a counter.
  WATTLINE_ENERGY_ESTIMATED = 3,   // Its latest power times the duration of a short window.
};

// All that one device drew during a window, idle power and other processes' use included.
typedef struct wattline_device_energy {
  uint32_t size;
  wattline_device_kind kind;
  const char* id;
  const char* name;
  wattline_energy_method method;
  wattline_unavailable_reason reason;
  bool shorter_than_meter;  // The window is shorter than three updates of the meter.
  bool missed_readings;     // Some failed or paused, so a reset or a wrap may have gone unseen.
  bool meters_disagree;     // The counter and the integral of power differ by over a tenth.
  double energy_j;          // To be ignored without a method.
  int64_t update_period_ns;
} wattline_device_energy;

typedef struct wattline_window_energy {
  uint32_t size;
  bool has_energy;  // Each sum is to be ignored without its flag.
  bool has_gpu_energy;
  bool has_cpu_energy;
  bool is_partial;   // A device has no figure, and is missing from the sums.
  bool is_estimate;  // A figure in them is not a counter's, or missed readings.
  bool shorter_than_meter;
  bool synchronization_failed;  // Work may have crossed an edge of the window.
  const char* name;
  int64_t duration_ns;
  double energy_j;
  double gpu_energy_j;
  double cpu_energy_j;
  const wattline_device_energy* const* devices;
  size_t device_count;
  const char* const* notes;
  size_t note_count;
} wattline_window_energy;

// Measures named windows, which may nest, overlap, and end on any thread.
typedef struct wattline_energy_monitor {
  uint64_t id;
} wattline_energy_monitor;

typedef struct wattline_energy_monitor_options {
  uint32_t size;
  // Each is a device's id, "cuda:N" as this process counts, "gpu" for all that it can see, "cpu"
  // for the processors' packages, or "dram". With none, "gpu" and "cpu".
  const char* const* devices;
  size_t device_count;
  const char* sysfs_root;          // By default WATTLINE_SYSFS_ROOT, or else /sys.
  int64_t synchronize_timeout_ns;  // For CUDA's work at an edge. Up to a day; by default 60 s.
} wattline_energy_monitor_options;

// By default an edge first waits for the work of the CUDA contexts that the process has on the
// monitor's GPUs.
typedef struct wattline_window_options {
  uint32_t size;
  bool skip_synchronization;
  bool restart;  // A begin replaces an open window of that name.
  // Waits in CUDA's place, on the calling thread, and returns whether it could. It may call the
  // library; the edges that it causes do not call it again.
  bool (*synchronize)(void* context);
  void* context;
} wattline_window_options;

// Every `options` may be null.
WATTLINE_API wattline_status wattline_energy_monitor_create(
    const wattline_energy_monitor_options* options, wattline_energy_monitor* monitor)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// Discards its open windows.
WATTLINE_API wattline_status wattline_energy_monitor_destroy(wattline_energy_monitor monitor)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// WATTLINE_CONFLICT refuses a name that is open. From level basic, a window is also a span.
WATTLINE_API wattline_status wattline_window_begin(wattline_energy_monitor monitor,
                                                   const char* name,
                                                   const wattline_window_options* options)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// WATTLINE_CONFLICT refuses a name that is not open. With a null `energy` the window is discarded,
// with no wait.
WATTLINE_API wattline_status wattline_window_end(wattline_energy_monitor monitor, const char* name,
                                                 const wattline_window_options* options,
                                                 const wattline_window_energy** energy)
    WATTLINE_OR(if (energy) * energy = NULL; return WATTLINE_COMPILED_OUT);
WATTLINE_API void wattline_window_energy_free(const wattline_window_energy* energy)
    WATTLINE_OR(return);

WATTLINE_END

#endif
