#include "formats/meter/energy.h"

#include <fmt/core.h>

#include <algorithm>

#include "formats/meter/bounds.h"
#include "model/energy_counter.h"
#include "model/error.h"

namespace wattline::meter {
namespace {

bool falls(const CounterReading& from, const CounterReading& to) {
  return std::tie(to.raw.whole, to.raw.fraction) < std::tie(from.raw.whole, from.raw.fraction);
}

// At least one, since a counter moves in steps however often it is polled.
double seconds_between(const CounterReading& from, const CounterReading& to) {
  return std::max(static_cast<double>(to.time - from.time) / second, 1.0);
}

// In the counter's unit.
double counted(const CounterReading& from, const CounterReading& to, std::uint64_t wraps_at) {
  EnergyCounter counter(wraps_at);
  counter.advance(from.raw.whole);
  const std::uint64_t whole = counter.advance(to.raw.whole);
  const bool is_reset = to.raw.whole < from.raw.whole && whole == to.raw.whole;
  return static_cast<double>(whole) + (to.raw.fraction - (is_reset ? 0 : from.raw.fraction));
}

// Near zero for one reading, and then near where it was: a failed read, not a reset.
bool is_dropout(const CounterReading& before, const CounterReading& reading,
                const CounterReading& after) {
  return reading.raw.whole < before.raw.whole / 4 &&
         after.raw.whole - before.raw.whole < before.raw.whole / 2;
}

// Judges the steps of one counter by what its ordinary steps show.
class Steps {
 public:
  explicit Steps(std::span<const CounterReading> readings) {
    for (std::size_t at = 1; at < readings.size(); ++at) {
      const CounterReading& from = readings[at - 1];
      const CounterReading& to = readings[at];
      if (falls(from, to)) {
        ++falls_;
      } else if (const auto step = between(from, to)) {
        const double seconds = static_cast<double>(to.time - from.time) / second;
        largest_ = std::max(largest_, *step / std::max(seconds, 1.0));
        units_ += *step;
        seconds_ += seconds;
        ++rises_;
      }
    }
  }

  [[nodiscard]] std::size_t fall_count() const { return falls_; }

  // In the counter's unit. Empty if no device could have drawn that.
  [[nodiscard]] std::optional<double> between(const CounterReading& from,
                                              const CounterReading& to) const {
    if (from.joules_per_unit != to.joules_per_unit) return std::nullopt;
    // Across a pause, a wrap and a reset each fit some power, and neither says what was drawn.
    if (falls(from, to) && is_pause(to.time - from.time, usual_step())) return std::nullopt;
    double most = limits::meter_watts / to.joules_per_unit;
    // A counter that slips back a little is not reset: that would count all of it again.
    if (falls(from, to) && units_ > 0) {
      most = std::min(most, 4 * std::max(largest_, units_ / seconds_));
    }
    most *= seconds_between(from, to);
    constexpr std::uint64_t range_32 = std::uint64_t{1} << 32;
    for (const std::uint64_t wraps_at :
         {from.raw.whole < range_32 ? range_32 : 0, std::uint64_t{0}}) {
      const double step = counted(from, to, wraps_at);
      if (step >= 0 && step <= most) return step;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] Nanos usual_step() const {
    return rises_ == 0 ? 0 : static_cast<Nanos>(seconds_ / static_cast<double>(rises_) * second);
  }

  std::size_t falls_ = 0;
  std::size_t rises_ = 0;
  double largest_ = 0;
  double units_ = 0;
  double seconds_ = 0;
};

}  // namespace

std::vector<Poll> energy_used(std::span<const CounterReading> readings, MeterLog& log) {
  if (readings.empty()) return {};
  const Steps steps(readings);
  if (steps.fall_count() > 3 && steps.fall_count() > readings.size() / 5) {
    throw Error(fmt::format(
        "its energy falls in {} of {} rows, so it is not one cumulative counter. Log the counter "
        "itself, not its steps, and give several devices a column named index.",
        steps.fall_count(), readings.size()));
  }
  std::vector<Poll> polls{{readings.front().time, 0}};
  polls.reserve(readings.size());
  const CounterReading* last = &readings.front();
  double joules_before = 0;
  double units = 0;  // Summed as such, whole ones stay exact.
  const auto note = [&](std::string code, const CounterReading& at, std::string_view what) {
    note_once(log, {std::move(code),
                    fmt::format("The power log's energy counter goes from {} to {} "
                                "at {:.3f} s: {}.",
                                last->raw.whole, at.raw.whole,
                                static_cast<double>(at.time - polls[0].time) / second, what)});
  };
  for (std::size_t at = 1; at < readings.size(); ++at) {
    const CounterReading& reading = readings[at];
    const CounterReading* next = at + 1 < readings.size() ? &readings[at + 1] : nullptr;
    const std::optional<double> step = steps.between(*last, reading);
    const bool fell = falls(*last, reading);
    const bool resumes = next && !falls(*last, *next) && steps.between(*last, *next);
    const bool is_stray = resumes && (!step || is_dropout(*last, reading, *next));
    if (is_stray || (!step && !next)) {
      log.losses.add(Loss::malformed_records);
      note("meter_energy_stray", reading, "such readings are left out");
      continue;
    }
    if (!step) {
      log.losses.add(Loss::malformed_records);
      note("meter_energy_jump", reading, "the energy of such a step is unknown, and left out");
      joules_before = polls.back().value;
      units = 0;
    } else if (fell) {
      note("meter_energy_restart", reading, "that is taken as a wrap or a reset");
    }
    units += step.value_or(0);
    polls.push_back({reading.time, joules_before + units * reading.joules_per_unit});
    last = &reading;
  }
  return polls;
}

}  // namespace wattline::meter
