#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "analysis/energy/meter.h"
#include "analysis/energy/silences.h"
#include "analysis/energy/throttling.h"
#include "model/records.h"

namespace wattline::energy {

// All that one device's sensors say of one source.
class Watch {
 public:
  Watch(SensedDevice identity, Period reported)
      : device(std::move(identity)),
        reported_(reported),
        meter_(device.kind == TrackKind::cpu_sensors),
        throttling_(reported) {}

  void add(SensorUse use, const Sample& sample);
  void add(const HealthChange& change);
  void add(const LoggedDevice& logged);

  // Accounts for the time up to `until`, whose work may then be forgotten.
  void settle(Nanos until, const Evidence& evidence);
  [[nodiscard]] Nanos settled_until() const { return settled_until_; }

  // Fills in `device` and the members after it.
  void finish(const Evidence& evidence);
  // The same, with the joules of the time that is settled.
  void finish_early(const Evidence& evidence);

  [[nodiscard]] bool has_meter() const { return metered || is_counted_earlier; }
  // Whether it has readings whose joules or throttling go to ranges by their time on the host.
  [[nodiscard]] bool needs_ranges(bool has_launches) const {
    return can_credit_ && (work.empty() || !has_launches || device.kind == TrackKind::cpu_sensors);
  }

  Watch* whole = nullptr;  // The GPU that a MIG instance is a part of.
  bool is_divided = false;
  bool is_from_log = false;
  std::vector<const WorkLog*> work;
  std::vector<const EngineSteps*> engines;  // That named it, or named no device.
  bool is_named = false;                    // By an engine.
  std::uint32_t number = 0;                 // Among the source's watches.
  std::optional<bool> held_by_program;
  std::vector<Period> counted_earlier;  // With other sources, in the order of their starts.

  SensedDevice device;
  std::optional<Metered> metered;
  bool is_counted_earlier = false;  // Some of its time, or all.
  Nanos counted_ns = 0;             // The time that is left to it.
  std::optional<CrossCheck::Means> disagreement;
  Silences counter_silences;
  bool is_throttled_by_host_time = false;
  std::vector<Nanos> throttled_by_range;
  // Of a draft: what it has charged to requests, in the place of what they hold themselves.
  FlatMap<Charge>* drafted_charges = nullptr;

 private:
  void credit_throttling(Period period, const Evidence& evidence);
  void describe(const Evidence& evidence);

  Period reported_;
  Meter meter_;
  Throttling throttling_;
  Nanos settled_until_ = 0;
  bool can_credit_ = false;  // It has read a meter, or reasons for throttling.
  std::deque<std::pair<SensorUse, Sample>> logged_;
  std::optional<Unavailable> meter_fault_;
  std::vector<Nanos> throttled_open_;  // By `unit_of_range`.
};

}  // namespace wattline::energy
