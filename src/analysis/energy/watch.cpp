#include "analysis/energy/watch.h"

#include "analysis/energy/holes.h"

namespace wattline::energy {
namespace {

void add_time(std::vector<Nanos>& times, std::size_t at, Nanos time) {
  if (at >= times.size()) times.resize(at + 1);
  accumulate(times[at], time);
}

}  // namespace

void Watch::add(SensorUse use, const Sample& sample) {
  const auto value = sample.unavailable ? std::nullopt : std::optional(sample.value);
  can_credit_ |= value && (use == SensorUse::energy || use == SensorUse::power ||
                           use == SensorUse::throttle_reasons);
  // What changed before the report's window opened holds in it, until it changes again.
  const auto highest = [&](auto& kept, auto seen) {
    if (sample.time < reported_.from) kept.reset();
    if (value && sample.time < reported_.to) kept = std::max(kept.value_or(seen), seen);
  };
  switch (use) {
    case SensorUse::energy: counter_silences.add(sample); [[fallthrough]];
    case SensorUse::power:
      if (!value && (use == SensorUse::energy || !meter_fault_)) meter_fault_ = sample.unavailable;
      [[fallthrough]];
    case SensorUse::utilization:
      if (value) meter_.add(use, {sample.time, *value});
      return;
    case SensorUse::clock: return throttling_.set_clock(sample.time, value);
    case SensorUse::throttle_reasons: {
      const auto reasons = static_cast<std::uint32_t>(std::clamp(value.value_or(0), 0.0, 1e9));
      return throttling_.set_reasons(sample.time, value ? std::optional(reasons) : std::nullopt);
    }
    case SensorUse::temperature: return highest(device.peak_celsius, sample.value);
    case SensorUse::own_processes:
      if (value) held_by_program = held_by_program.value_or(false) || *value > 0;
      return;
    case SensorUse::other_processes: return highest(device.is_shared, sample.value > 0);
    case SensorUse::none: return;
  }
}

void Watch::add(const HealthChange& change) {
  if (change.time >= reported_.to) return;
  const Health& worst = device.worst_health;
  if (change.time < reported_.from || change.health.status > worst.status ||
      (change.health.status == worst.status && change.health.score < worst.score)) {
    device.worst_health = change.health;
    device.worst_health_since = change.time;
  }
  device.last_health = change.health;
}

void Watch::add(const LoggedDevice& logged) {
  is_from_log = true;
  for (const SensorUse use : {SensorUse::energy, SensorUse::power, SensorUse::utilization}) {
    for (const Poll& poll : logged[use]) meter_.add(use, poll);
  }
  // These wait for their time, since a log can go on long after its trace.
  for (const SensorUse use :
       {SensorUse::clock, SensorUse::throttle_reasons, SensorUse::temperature}) {
    for (const Sample& sample : samples_of(logged, use)) logged_.emplace_back(use, sample);
  }
  std::ranges::stable_sort(logged_, {}, [](const auto& entry) { return entry.second.time; });
}

void Watch::settle(Nanos until, const Evidence& evidence) {
  if (until <= settled_until_) return;
  meter_.settle(until, evidence);
  credit_throttling({settled_until_, until}, evidence);
  settled_until_ = until;
}

void Watch::credit_throttling(Period period, const Evidence& evidence) {
  for (; !logged_.empty() && logged_.front().second.time <= period.to; logged_.pop_front()) {
    add(logged_.front().first, logged_.front().second);
  }
  throttling_.advance(period.to);
  if (!throttling_.any_before(period.to)) return;
  const std::vector<Nanos> by_unit = throttling_.time_by_unit(evidence.work_in(period));
  for (UnitId unit = 0; unit < by_unit.size(); ++unit) {
    if (by_unit[unit] == 0) continue;
    for (const RowId range : evidence.units.ranges_on(evidence.units.all[unit].path)) {
      add_time(throttled_by_range, range, by_unit[unit]);
    }
  }
  const std::vector<Nanos> open = throttling_.time_by_unit(evidence.ranges_in(period));
  for (UnitId unit = 0; unit < open.size(); ++unit) add_time(throttled_open_, unit, open[unit]);
  throttling_.forget_before(period.to);
}

void Watch::finish(const Evidence& evidence) {
  credit_throttling({settled_until_, evidence.traced.to}, evidence);
  metered = meter_.finish(evidence);
  describe(evidence);
}

void Watch::finish_early(const Evidence& evidence) {
  throttling_.advance(evidence.traced.to);
  metered = meter_.result(evidence);
  Evidence settled = evidence;
  settled.traced.to = settled_until_;
  for (Period& part : settled.counted) part = part.within(settled.traced);
  describe(settled);
}

void Watch::describe(const Evidence& evidence) {
  device.throttling = throttling_.finish();
  is_throttled_by_host_time = evidence.work.empty() || !evidence.has_launches;
  if (is_throttled_by_host_time) {
    throttled_by_range.assign(throttled_open_.begin() + (throttled_open_.empty() ? 0 : 1),
                              throttled_open_.end());
  }
  disagreement = meter_.cross_check().disagreement();
  for (const Period part : evidence.counted) counted_ns += part.length();
  is_counted_earlier = counted_ns < reported_.within(evidence.traced).length();
  if (metered) {
    device.meter = metered->summary;
  } else if (is_counted_earlier) {
    device.why_no_meter = "its joules of that time were counted with an earlier trace";
  } else if (!meter_.why_none().empty()) {
    device.why_no_meter = meter_.why_none();
  } else if (meter_fault_) {
    device.why_no_meter = unavailable_causes[static_cast<std::size_t>(*meter_fault_)];
  }
}

}  // namespace wattline::energy
