// A source's readings over time, in a bounded number of bins. What is unknown is empty.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/nanos.h"
#include "model/tracks.h"

namespace wattline {

// The mean is weighted by time.
struct TrendValue {
  float low = 0;
  float mean = 0;
  float high = 0;
  float known_share = 1;  // Of the bin's time. The mean is of that part.
};

struct TrendBin {
  std::optional<TrendValue> watts;
  std::optional<TrendValue> clock_mhz;
  std::optional<TrendValue> celsius;
  std::optional<TrendValue> memory_bytes;  // As the device's sensor has it.
  std::optional<float> throttled_share;    // Of the time in which that was known.
  std::uint32_t throttle_reasons = 0;      // A sum of `1 << ThrottleReason`.
  // From 0 to 1, between the device's first work and its last. Only traced time is known.
  std::optional<TrendValue> busy_share{};
  // As in `DeviceMemory`.
  std::optional<TrendValue> allocated_bytes{};
  std::optional<TrendValue> reserved_bytes{};
};

// The devices of one source have the same start and bins. The last bin may reach past its end.
struct DeviceTrend {
  std::string id;  // As in `SensedDevice`, which for a GPU is its UUID where that is known.
  std::optional<std::int64_t> index;
  Nanos start = 0;
  Nanos bin_ns = 0;
  std::vector<TrendBin> bins;
  std::string name{};
  TrackKind kind = TrackKind::gpu_sensors;
  std::optional<std::int64_t> work_index{};  // As the program numbers it, which `index` need not.
  bool allocated_is_lower_bound = false;

  // Joins the bins in pairs until there are at most that many, or one. Peaks and joules are kept.
  void coarsen(std::size_t most_bins);
};

struct Trends {
  std::vector<DeviceTrend> devices;
};

}  // namespace wattline
