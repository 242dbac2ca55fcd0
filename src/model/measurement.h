// The instruments that a program keeps itself, and what they have measured.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/buckets.h"
#include "model/dimension.h"
#include "model/histogram.h"

namespace wattline {

// Recordings store these numbers.
enum class InstrumentKind : std::uint8_t { counter, gauge, info, histogram, kernel };
inline constexpr std::array<std::string_view, 5> instrument_kind_names{"counter", "gauge", "info",
                                                                       "histogram", "kernel"};

// The unit that makes an instrument's values durations.
inline constexpr std::string_view duration_unit = "ns";

struct Instrument {
  InstrumentKind kind = InstrumentKind::counter;
  std::string name;
  std::string unit;
  std::string help;
  Dimensions dimensions;
};

// A total of amounts that are not negative. The whole ones add up exactly.
struct Sum {
  std::int64_t whole = 0;
  double real = 0;  // Finite.

  [[nodiscard]] double value() const { return static_cast<double>(whole) + real; }
  void merge(const Sum& other);
  bool operator==(const Sum&) const = default;
};

// What a kernel's instrument holds beside its times.
struct KernelUse {
  std::uint64_t failed = 0;  // These are among its times.
  std::uint64_t messages = 0;
  std::int64_t allocated_bytes = 0;
  std::int64_t freed_bytes = 0;
  std::int64_t held_bytes = 0;
  std::int64_t peak_bytes = 0;
  std::optional<double> joules;

  bool operator==(const KernelUse&) const = default;
};

// The state of one instrument. Every number is finite, and only a gauge's may be negative.
struct Measurement {
  Sum sum;                      // A counter's total, or that of the values in `buckets`.
  std::optional<double> gauge;  // Empty until it is set.
  std::optional<std::string> info;
  Buckets buckets;  // A histogram's values, or a kernel's times.
  double min = 0;   // Both are 0 without a count.
  double max = 0;
  KernelUse kernel;

  // Adds the counts of another thread, process or instrument. Its gauge or info, if set, replaces
  // this one's, and the peak is the higher of the two.
  void merge(const Measurement& other);
  // Leaves what was counted since `earlier`. Gauges, extremes and memory levels stay.
  void subtract(const Measurement& earlier);

  [[nodiscard]] double quantile(unsigned per_mille) const {
    return buckets.quantile(per_mille, min, max);
  }
  [[nodiscard]] Histogram times() const;  // A kernel's.
  bool operator==(const Measurement&) const = default;
};

// A named value of an event. A real one is finite.
struct Property {
  std::string name;
  std::variant<std::int64_t, double, bool, std::string> value;

  bool operator==(const Property&) const = default;
};

}  // namespace wattline
