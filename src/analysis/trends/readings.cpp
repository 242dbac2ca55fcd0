#include "analysis/trends/readings.h"

#include "analysis/energy/holes.h"
#include "analysis/energy/polls.h"

namespace wattline::trends {

Readings::Readings(Period within)
    : counter_(energy::MeterKind::counter, within),
      gauge_(energy::MeterKind::gauge, within),
      clock_(within),
      celsius_(within),
      memory_(within),
      throttled_(within) {}

void Readings::add(SensorUse use, const Sample& sample) {
  const auto value = sample.unavailable ? std::nullopt : std::optional(sample.value);
  if (use == SensorUse::energy && value) counter_.add({sample.time, *value});
  if (use == SensorUse::power && value) gauge_.add({sample.time, *value});
  if (use == SensorUse::clock) clock_.set(sample.time, value);
  if (use == SensorUse::temperature) celsius_.set(sample.time, value);
  if (use == SensorUse::none) memory_.set(sample.time, value);
  if (use != SensorUse::throttle_reasons) return;
  const auto reasons = static_cast<std::uint32_t>(std::clamp(value.value_or(0), 0.0, 1e9)) &
                       ((1U << throttle_reasons.size()) - 1);
  throttled_.set(sample.time, value ? std::optional(reasons == 0 ? 0 : 1) : std::nullopt, reasons);
}

void Readings::add(const LoggedDevice& logged, Period period) {
  for (const SensorUse use : {SensorUse::energy, SensorUse::power}) {
    for (const Poll& poll : energy::polls_around(logged[use], period.widened(longest_stall))) {
      add(use, {no_track, poll.time, poll.value});
    }
  }
  for (const SensorUse use :
       {SensorUse::clock, SensorUse::temperature, SensorUse::throttle_reasons}) {
    for (const Sample& sample : energy::samples_of(logged, use)) add(use, sample);
  }
}

std::array<Series*, 6> Readings::finish(Nanos end) {
  counter_.finish();
  gauge_.finish();
  for (Held* held : {&clock_, &celsius_, &memory_, &throttled_}) held->end(end);
  return {&counter_.series, &gauge_.series,  &clock_.series,
          &celsius_.series, &memory_.series, &throttled_.series};
}

void Readings::fill(DeviceTrend& trend, const SensedDevice& device, Nanos end) {
  for (Series* series : finish(end)) series->widen(end, trend.bin_ns);
  const bool is_counter = device.meter ? device.meter->is_counter : !counter_.series.is_empty();
  for (std::size_t at = 0; at < trend.bins.size(); ++at) {
    TrendBin& bin = trend.bins[at];
    bin.watts = (is_counter ? counter_ : gauge_).series.value(at);
    // As in `MeterSummary`, the peaks are those of the power readings if there are any.
    if (const auto read = gauge_.series.value(at); read && bin.watts) {
      bin.watts->low = std::min(read->low, bin.watts->mean);
      bin.watts->high = std::max(read->high, bin.watts->mean);
    }
    bin.clock_mhz = clock_.series.value(at);
    bin.celsius = celsius_.series.value(at);
    bin.memory_bytes = memory_.series.value(at);
    if (const auto share = throttled_.series.value(at)) bin.throttled_share = share->mean;
    bin.throttle_reasons = throttled_.series[at].flags;
  }
}

}  // namespace wattline::trends
