#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "analysis/energy/period.h"
#include "model/trends.h"

namespace wattline::trends {

using energy::Period;

// One quantity over time, in bins that widen as time goes on. Parts may come in any order.
class Series {
 public:
  static constexpr std::size_t most_bins = 1'024;

  struct Bin {
    Nanos known_ns = 0;
    double sum = 0;  // Of each value times its nanoseconds.
    float low = std::numeric_limits<float>::max();
    float high = std::numeric_limits<float>::lowest();
    std::uint32_t flags = 0;

    void add(const Bin& other);
  };

  // It keeps only what is `within`, whose start is that of the first bin.
  explicit Series(Period within) : within_(within) {}

  // A part without length adds only to the extremes.
  void add(Period part, double mean, double low, double high, std::uint32_t flags = 0);
  void add(Period part, double value) { add(part, value, value, value); }

  [[nodiscard]] bool is_empty() const { return bins_.empty(); }
  [[nodiscard]] Nanos bin_ns() const { return Nanos{1} << shift_; }
  // Widens the bins until they can reach that far, and to at least `bin_ns`.
  void widen(Nanos until, Nanos bin_ns = 1);
  [[nodiscard]] Bin operator[](std::size_t at) const {
    return at < bins_.size() ? bins_[at] : Bin{};
  }
  [[nodiscard]] std::optional<TrendValue> value(std::size_t at) const;

 private:
  Period within_;
  int shift_ = 0;
  std::vector<Bin> bins_;
};

// A value that holds until the next.
class Held {
 public:
  explicit Held(Period within) : series(within) {}

  void set(Nanos time, std::optional<double> value, std::uint32_t flags = 0);
  void end(Nanos time) { set(time, std::nullopt); }

  Series series;

 private:
  Nanos since_ = 0;
  std::optional<double> value_;
  std::uint32_t flags_ = 0;
};

}  // namespace wattline::trends
