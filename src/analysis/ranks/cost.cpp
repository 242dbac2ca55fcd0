#include "analysis/ranks/cost.h"

#include <algorithm>

namespace wattline::analysis::ranks {
namespace {

// Above idle. A GPU that waits in a collective spins.
std::optional<double> watts_in_collectives(const Summary& summary) {
  double joules = 0;
  double time_ns = 0;
  for (const auto& [key, totals] : summary.kernels) {
    if (!totals.energy || totals.energy->is_time_share() || !is_collective_kernel(key.name))
      continue;
    joules += totals.energy->joules;
    time_ns += static_cast<double>(totals.energy->metered_ns);
  }
  return time_ns > 0 ? std::optional(joules * second / time_ns) : std::nullopt;
}

}  // namespace

std::optional<WaitingEnergy> energy_of_one_second(const JobView& view) {
  std::map<std::size_t, std::size_t> ranks_by_source;
  for (const Member& member : view.members) ++ranks_by_source[member.source];
  const std::optional<double> spinning = watts_in_collectives(view.summary);
  WaitingEnergy energy;
  std::set<std::tuple<std::string_view, std::string_view, std::optional<std::int64_t>>> counted;
  std::set<std::size_t> metered;
  for (const SensedDevice& device : view.summary.sensed) {
    if (!device.is_used || !device.meter || device.meter->metered_ns <= 0 ||
        !ranks_by_source.contains(device.source)) {
      continue;
    }
    if (metered.insert(device.source).second)
      energy.metered_ranks += ranks_by_source[device.source];
    // A power log may know its GPUs by their index alone.
    const auto index = device.id.empty() ? device.index : std::nullopt;
    const std::string& machine = view.summary.sources[device.source].source.machine;
    if (!counted.emplace(machine, device.id, index).second) continue;
    const double high = device.meter->mean_watts();
    const double low = std::min(device.meter->idle_watts, high);
    energy.low_j += low;
    energy.high_j += high;
    energy.joules += spinning ? std::min(low + *spinning, high) : (low + high) / 2;
  }
  return metered.empty() ? std::nullopt : std::optional(energy);
}

}  // namespace wattline::analysis::ranks
