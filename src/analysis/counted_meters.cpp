#include "analysis/counted_meters.h"

#include <algorithm>

namespace wattline::analysis {

CountedMeters meters_counted_in(const Summary& summary) {
  CountedMeters meters;
  for (const SensedDevice& device : summary.sensed) {
    if (!device.is_used || !device.meter) continue;
    const SourceSummary& its = summary.sources[device.source];
    meters.push_back({its.source.machine, device.id, device.index, its.source.start, its.status.end,
                      its.window});
  }
  return meters;
}

CountedMeters meters_shared_with(const Summary& part, const CountedMeters& earlier,
                                 bool is_from_log) {
  CountedMeters shared;
  for (const CountedMeter& meter : earlier) {
    const auto is_it = [&](const SensedDevice& device) {
      const SourceSummary& its = part.sources[device.source];
      return meter.start < its.status.end && its.source.start < meter.end &&
             device.id == meter.id &&
             (is_from_log ? device.index == meter.index : its.source.machine == meter.machine);
    };
    if (std::ranges::any_of(part.sensed, is_it)) shared.push_back(meter);
  }
  return shared;
}

}  // namespace wattline::analysis
