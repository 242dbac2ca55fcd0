// Each device's work and meter, and the longest times of throttling and of idling.
#include <fmt/core.h>

#include "formats/html/sections.h"
#include "formats/text/condition.h"
#include "formats/text/cost.h"
#include "formats/text/energy.h"
#include "formats/text/tables.h"
#include "formats/text/units.h"

namespace wattline::html {
namespace {

constexpr std::size_t most_episodes = 10;
constexpr std::array<std::string_view, 3> energy_parts{"attributed", "idle", "unattributed"};

std::string since_start(const Summary& summary, std::size_t source, Nanos time) {
  const Nanos offset = std::max<Nanos>(time - summary.sources[source].source.start, 0);
  return text::exact_seconds(offset - offset % microsecond, 6);
}

Markup work_sheet(const Summary& summary, const std::vector<std::string>& labels) {
  Sheet sheet(
      "devices",
      {{"Device", Column::name}, "Busy", "Share", "Idle", "Peak memory", "Reserved", "Capacity"});
  for (const DeviceSummary& device : summary.devices) {
    Row row(7, unknown);
    row[0] = name_cell(labels[&device - summary.devices.data()], device.name);
    if (device.has_work()) {
      const bool is_bound = device.busy_is_lower_bound;
      row[1] = (is_bound ? ">" : "") +
               text::marked(device.busy_is_estimate, text::duration(device.busy_ns));
      row[2] =
          text::marked(device.busy_is_estimate, text::share(device.busy_ns, device.active_ns())) +
          bar(static_cast<double>(device.busy_ns), static_cast<double>(device.active_ns()));
      row[3] = (is_bound ? "<" : "") +
               text::marked(device.busy_is_estimate, text::duration(device.idle_ns()));
    }
    if (const std::optional<DeviceMemory>& memory = device.memory) {
      row[4] = (memory->peak_is_lower_bound ? ">" : "") + text::size(memory->peak_bytes);
      row[5] = or_unknown(memory->peak_reserved_bytes, text::size);
    }
    if (const auto capacity = static_cast<std::int64_t>(device.capacity_bytes); capacity > 0)
      row[6] = text::size(capacity);
    sheet.offer(std::move(row));
  }
  return sheet.render();
}

Markup meter_sheet(const Summary& summary) {
  const bool has_total = total_energy(summary.sensed).has_value();
  Sheet sheet("meters", {{"Meter", Column::name},
                         "Energy",
                         "Attributed",
                         "Idle",
                         "Unattributed",
                         {"Parts", Column::picture},
                         "Mean",
                         "Peak",
                         "Floor",
                         "Hottest",
                         "Throttled",
                         "Worst health"});
  for (const SensedDevice& device : summary.sensed) {
    if (!text::concerns_run(summary, device)) continue;
    std::string detail = device.name == device.label() ? "" : device.name;
    if (device.meter) detail += (detail.empty() ? "" : ", ") + text::describe_meter(*device.meter);
    Row row{name_cell(text::sensed_label(summary, device), detail)};
    if (const std::optional<MeterSummary>& meter = device.meter) {
      const EnergyTotals& parts = meter->energy;
      row.insert(
          row.end(),
          {text::exact_joules(parts.total_j), text::joules(parts.attributed_j),
           text::marked(parts.idle_is_estimate, text::joules(parts.idle_j)),
           text::joules(parts.unattributed_j),
           bar(std::array{parts.attributed_j, parts.idle_j, parts.unattributed_j}, parts.total_j),
           text::watts(meter->mean_watts()), or_unknown(meter->peak_watts, text::watts),
           text::marked(parts.idle_is_estimate, text::watts(meter->idle_watts))});
    }
    row.resize(9, unknown);
    row.insert(row.end(),
               {device.peak_celsius ? fmt::format("{:.0f} °C", *device.peak_celsius) : unknown,
                device.throttling ? text::duration(device.throttling->throttled_ns) : unknown,
                device.worst_health_since != 0 ? std::string(name_of(device.worst_health.status))
                                               : unknown});
    sheet.offer(std::move(row));
  }
  return has_total ? key(energy_parts) + sheet.render()
                   : sheet.render() + remark(text::why_no_energy(summary));
}

Markup throttling_sheet(const Summary& summary) {
  std::vector<std::pair<const SensedDevice*, const ThrottleEpisode*>> all;
  for (const SensedDevice& device : summary.sensed) {
    if (!device.throttling || !text::concerns_run(summary, device)) continue;
    for (const ThrottleEpisode& episode : device.throttling->longest)
      all.emplace_back(&device, &episode);
  }
  std::ranges::stable_sort(all, std::greater{},
                           [](auto& each) { return each.second->duration_ns; });
  Sheet sheet("throttling",
              {{"By", Column::name}, {"Device", Column::words}, "For", "At", "Lowest clock"});
  for (const auto& [device, episode] : text::first_of(all, most_episodes)) {
    const std::optional<double> clock = episode->lowest_clock_mhz;
    sheet.add({name_cell(text::reasons_in_words(episode->reasons)),
               text::sensed_label(summary, *device), text::duration(episode->duration_ns),
               since_start(summary, device->source, episode->start),
               clock ? fmt::format("{:.0f} MHz", *clock) : unknown});
  }
  return sheet.render();
}

Markup gap_sheet(const Summary& summary, const std::vector<std::string>& labels) {
  std::vector<std::pair<const DeviceSummary*, const IdleGap*>> all;
  for (const DeviceSummary& device : summary.devices) {
    for (const IdleGap& gap : device.longest_gaps) all.emplace_back(&device, &gap);
  }
  std::ranges::stable_sort(all, std::greater{},
                           [](auto& each) { return each.second->duration_ns; });
  Sheet sheet("gaps", {{"The host was in", Column::name}, {"Device", Column::words}, "Idle", "At"});
  for (const auto& [device, gap] : text::first_of(all, most_episodes)) {
    const std::string activity = text::host_activity(*gap);
    sheet.add({name_cell(activity.empty() ? "(no one range or call)" : activity,
                         gap->next_work_queued.value_or(false) ? "the next work was queued" : ""),
               labels[device - summary.devices.data()], text::duration(gap->duration_ns),
               since_start(summary, device->source, gap->start)});
  }
  return sheet.render();
}

}  // namespace

Markup devices(const Summary& summary) {
  const std::vector<std::string> labels = text::device_labels(summary);
  const bool is_sampled =
      std::ranges::any_of(summary.sources, [](auto& it) { return bool(it.sampled); });
  return work_sheet(summary, labels) + titled("Energy and health", meter_sheet(summary)) +
         titled("Longest throttling", throttling_sheet(summary)) +
         titled(is_sampled ? "Longest idle gaps in the traced time" : "Longest idle gaps",
                gap_sheet(summary, labels));
}

}  // namespace wattline::html
