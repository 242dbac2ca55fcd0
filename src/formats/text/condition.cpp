#include "formats/text/condition.h"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text/labels.h"
#include "formats/text/layout.h"
#include "formats/text/units.h"

namespace wattline::text {
namespace {

constexpr std::size_t most_devices_named = 3;
constexpr std::size_t most_ranges_named = 3;

std::vector<const SensedDevice*> throttled_devices(const Summary& summary) {
  std::vector<const SensedDevice*> devices;
  for (const SensedDevice& device : summary.sensed) {
    if (device.throttling && device.throttling->throttled_ns > 0 && concerns_run(summary, device)) {
      devices.push_back(&device);
    }
  }
  std::ranges::stable_sort(devices, std::greater{},
                           [](auto* device) { return device->throttling->throttled_ns; });
  return devices;
}

Nanos offset_in_source(const Summary& summary, const SensedDevice& device, Nanos time) {
  return std::max<Nanos>(time - summary.sources[device.source].source.start, 0);
}

std::string describe_throttling(const Summary& summary, const SensedDevice& device) {
  const ThrottleSummary& throttling = *device.throttling;
  std::uint32_t reasons = 0;
  for (std::size_t reason = 0; reason < throttle_reasons.size(); ++reason) {
    if (throttling.by_reason_ns[reason] > 0) reasons |= 1U << reason;
  }
  std::string text = fmt::format("{} was throttled for {} by {}", sensed_label(summary, device),
                                 duration(throttling.throttled_ns), reasons_in_words(reasons));
  if (throttling.mean_clock_mhz && throttling.top_clock_mhz) {
    text += fmt::format(", at a mean of {:.0f} MHz against a top of {:.0f} MHz",
                        *throttling.mean_clock_mhz, *throttling.top_clock_mhz);
  }
  return text + ".";
}

std::string describe_slowed_ranges(const Summary& summary) {
  auto rows = ranked(summary.spans);
  const auto slowed = [](const auto* row) { return row->second.throttled_ns.value_or(0); };
  std::erase_if(rows, [&](const auto* row) { return slowed(row) == 0; });
  std::ranges::stable_sort(rows, std::greater{}, slowed);
  std::string text;
  for (std::size_t at = 0; at < std::min(rows.size(), most_ranges_named); ++at) {
    const auto& [key, totals] = *rows[at];
    const bool by_host = totals.throttled_by_host_time;
    std::string name = fit(key.name, line_width / 2);
    for (std::size_t place = 0; place < key.group.size(); ++place) {
      if (key.group[place])
        name += " " + dimension_label(summary.grouped_by[place], key.group[place]);
    }
    text += fmt::format("{}{} ({} of its {}time)", at == 0 ? "Throttling slowed " : ", ", name,
                        share(slowed(rows[at]), (by_host ? totals.host : totals.kernels).total_ns),
                        by_host ? "" : "kernel ");
  }
  if (rows.size() > most_ranges_named) {
    text += " and " + counted(rows.size() - most_ranges_named, "more range");
  }
  return text.empty() ? "" : text + ".";
}

std::string describe_health(const Summary& summary, const SensedDevice& device) {
  const Health& worst = device.worst_health;
  std::string text = with_reasons(
      fmt::format("The health of {} was {} at {}", sensed_label(summary, device),
                  name_of(worst.status),
                  duration(offset_in_source(summary, device, device.worst_health_since))),
      worst);
  const Health& last = device.last_health;
  if (last.status == HealthStatus::healthy) return text + " It recovered.";
  if (last.reasons == worst.reasons) return text;
  return with_reasons(fmt::format("{} At the end it was {}", text, name_of(last.status)), last);
}

}  // namespace

std::string reasons_in_words(std::uint32_t reasons) {
  std::string words;
  for (std::size_t reason = 0; reason < throttle_reasons.size(); ++reason) {
    if ((reasons >> reason & 1) == 0) continue;
    words.append(words.empty() ? "" : " and ").append(throttle_reasons[reason].words);
  }
  return words;
}

bool concerns_run(const Summary& summary, const SensedDevice& device) {
  return device.is_used || std::ranges::none_of(summary.sensed, [&](const SensedDevice& other) {
           return other.is_used && other.source == device.source;
         });
}

std::string with_reasons(std::string text, const Health& health) {
  for (const std::string& reason : health.reasons) {
    text += (&reason == health.reasons.data() ? ": " : "; ") + reason;
    if (text.ends_with('.')) text.pop_back();
  }
  return text + ".";
}

std::vector<std::string> condition_findings(const Summary& summary) {
  std::vector<const SensedDevice*> ailing;
  for (const SensedDevice& device : summary.sensed) {
    if (device.worst_health.status > HealthStatus::healthy) ailing.push_back(&device);
  }
  std::ranges::stable_sort(ailing, std::greater{}, [](const SensedDevice* device) {
    return std::pair(device->is_used, device->worst_health.status);
  });
  std::vector<std::string> found;
  const auto add = [&](const std::vector<const SensedDevice*>& devices, auto describe) {
    for (std::size_t at = 0; at < std::min(devices.size(), most_devices_named); ++at) {
      found.push_back(describe(summary, *devices[at]));
    }
    if (devices.size() <= most_devices_named) return;
    found.back() += fmt::format(" The JSON report has {} more such devices.",
                                number(devices.size() - most_devices_named));
  };
  add(ailing, describe_health);
  add(throttled_devices(summary), describe_throttling);
  if (std::string ranges = describe_slowed_ranges(summary); !ranges.empty()) {
    found.push_back(std::move(ranges));
  }
  return found;
}

std::string throttling_grid(const Summary& summary, std::size_t most_rows) {
  std::vector<std::pair<const SensedDevice*, const ThrottleEpisode*>> all;
  for (const SensedDevice* device : throttled_devices(summary)) {
    for (const ThrottleEpisode& episode : device->throttling->longest) {
      all.emplace_back(device, &episode);
    }
  }
  if (all.empty()) return "";
  std::ranges::stable_sort(all, std::greater{},
                           [](auto& each) { return each.second->duration_ns; });
  all.resize(std::min(all.size(), most_rows));
  Grid grid({"By", "For", "At", "Lowest clock", "Device"});
  for (const auto& [device, episode] : all) {
    const Nanos offset = offset_in_source(summary, *device, episode->start);
    const std::optional<double> clock = episode->lowest_clock_mhz;
    grid.add({reasons_in_words(episode->reasons), duration(episode->duration_ns),
              exact_seconds(offset - offset % (10 * millisecond), 2),
              clock ? fmt::format("{:.0f} MHz", *clock) : "-",
              fit(sensed_label(summary, *device), line_width / 3)});
  }
  return grid.render();
}

}  // namespace wattline::text
