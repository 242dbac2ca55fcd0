#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "analysis/energy/cross_check.h"
#include "analysis/energy/polls.h"
#include "analysis/energy/power_model.h"
#include "analysis/energy/reconcile.h"
#include "analysis/energy/total.h"
#include "analysis/energy/untraced.h"

namespace wattline::energy {

// What a trace knows of the time that a meter covers.
struct Evidence {
  std::vector<const WorkLog*> work;  // Of the meter's device; empty while it has had none.
  const WorkLog& ranges;
  const Units& units;
  Period traced;                // A log may reach beyond it.
  std::vector<Period> counted;  // The parts of it that count, in order.
  bool has_launches = false;
  std::vector<const EngineSteps*> engines{};  // That may have used the device.
  Nanos steps_until = end_of_time;            // Later steps may be yet to come.
  Payers payers{};
  Nanos work_until = end_of_time;  // Later work of any kind may be yet to come.
  // When the device may have run work that `work` lacks.
  std::function<Untraced(Period)> untraced_in{};
  const WorkLog* open_ranges = nullptr;  // What `ranges` has yet to be told of.

  [[nodiscard]] std::vector<Burst> work_in(Period period) const {
    std::vector<Burst> bursts;
    for (const WorkLog* log : work) log->copy(period, bursts);
    return bursts;
  }
  [[nodiscard]] std::vector<Burst> ranges_in(Period period) const {
    std::vector<Burst> bursts;
    ranges.copy(period, bursts);
    if (open_ranges) open_ranges->copy(period, bursts);
    return bursts;
  }
};

// One device's meter. It takes a run a stretch at a time, and keeps only the totals of each.
class Meter {
 public:
  // A stretch is fitted alone, so it is long enough for a good fit and short enough to follow a
  // device that warms up.
  static constexpr Nanos stretch_length = 120 * second;
  // How far outside a stretch the readings and the work are needed.
  static constexpr Nanos overlap = 3 * second;
  static constexpr Nanos lookback = 2 * overlap + second;

  // A processor runs much that is not traced, so time without kernels is not idle there.
  explicit Meter(bool is_processor) : is_processor_(is_processor) {}

  // Takes energy, power and utilization.
  void add(SensorUse use, Poll poll);
  [[nodiscard]] const CrossCheck& cross_check() const { return cross_check_; }

  // Accounts for the time up to `until`, as far as the polls reach.
  void settle(Nanos until, const Evidence& evidence);

  // What the readings that are not settled yet say of their steps.
  struct Preview {
    std::unique_ptr<Turns> turns;
    CostModel model;
    Floor floor;
    Period read;  // The time that they tell of.
  };
  // It keeps nothing but the meter's timing, which it looks for only if it `seeks_timing`.
  std::optional<Preview> preview(const Evidence& evidence, bool seeks_timing);
  void forget(TrackId engine) { lessons_.erase(engine); }

  // Empty if the meter covered none of the reported time, or never moved.
  std::optional<Metered> finish(const Evidence& evidence);
  // The same, of the time that is settled.
  [[nodiscard]] std::optional<Metered> result(const Evidence& evidence) const;
  // Why `finish` gave nothing. Empty if there never was a poll.
  [[nodiscard]] std::string_view why_none() const;

 private:
  struct Stretch {
    Period period;
    std::span<const Poll> polls;  // They reach `overlap` further, where there are any.
  };

  // What is known to have run.
  struct Doings {
    const Activity& work;
    bool is_traced;
    const Activity& ranges;
    const Turns& turns;
    const Untraced& untraced;
    double untraced_busy = 0;  // The share of that time, as estimated.
  };

  // What was read of the time that counts.
  struct Reading {
    const Curve& curve;
    Nanos delay;
    std::span<const Period> counted;
    const Untraced& untraced;
    Floor floor;
  };

  void add_energy(Poll poll);
  bool choose_kind();
  [[nodiscard]] const Polls& polls() const {
    return kind_ == MeterKind::counter ? energy_ : power_;
  }
  [[nodiscard]] std::optional<Stretch> next_stretch(Period rest) const;
  [[nodiscard]] std::optional<double> utilization_near(Nanos time) const;
  void survey(Period period);
  void analyse(const Stretch& stretch, const Evidence& evidence);
  void charge(const Observed& observed, std::vector<Burst> unfitted, const Reading& reading,
              const Units& units);
  Timing time_steps(std::span<const Row> rows, const Turns& turns, const Evidence& evidence,
                    Timing usual);
  void watch_floor(std::span<const Row> rows, Timing timing, const Doings& doings, Period period);

  bool is_processor_;
  Polls energy_;
  Polls power_;
  Polls utilization_;
  CrossCheck cross_check_;
  std::optional<MeterKind> kind_;
  Nanos poll_spacing_ = 0;
  Nanos last_rise_ = 0;  // Of the counter.
  Nanos settled_until_ = 0;

  UpdateFinder updates_;
  Nanos resolution_ = 0;
  std::optional<Timing> timing_;  // Once it is pinned down.
  IdleFloor floor_;
  Lessons lessons_;
  Accounts accounts_;
  std::uint64_t busy_rows_ = 0;
  std::uint64_t busy_rows_read_as_unused_ = 0;
  Total total_;
};

}  // namespace wattline::energy
