#include "formats/text/energy.h"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text/cost.h"
#include "formats/text/labels.h"
#include "formats/text/layout.h"
#include "formats/text/tables.h"
#include "formats/text/units.h"

namespace wattline::text {
namespace {

std::string describe_parts(const MeterSummary& meter) {
  const EnergyTotals& parts = meter.energy;
  std::string text =
      fmt::format("idle {} (at {}, {}), attributed {}, unattributed {}", joules(parts.idle_j),
                  watts(meter.idle_watts), parts.idle_is_estimate ? "an estimate" : "measured",
                  joules(parts.attributed_j), joules(parts.unattributed_j));
  if (parts.copies_j > 0) text += " (" + joules(parts.copies_j) + " of it in copies)";
  return text;
}

std::string describe_metered(const Summary& summary, const SensedDevice& device) {
  const MeterSummary& meter = *device.meter;
  std::string title = sensed_label(summary, device);
  if (!device.name.empty() && device.name != device.label()) title += ": " + device.name;
  std::string total = fmt::format("{} in {}, mean {}", exact_joules(meter.energy.total_j),
                                  duration(meter.metered_ns), watts(meter.mean_watts()));
  if (meter.peak_watts) total += ", peak " + watts(*meter.peak_watts);
  if (device.peak_celsius) total += fmt::format(", up to {:.0f} C", *device.peak_celsius);
  return paragraph(title, "  ") + paragraph(total, "    ") +
         paragraph(describe_parts(meter), "    ") + paragraph(describe_meter(meter), "    ");
}

std::string many_meters(const Summary& summary, std::vector<const SensedDevice*> devices,
                        std::size_t most_rows) {
  std::ranges::stable_sort(devices, std::greater{},
                           [](auto* device) { return device->meter->energy.total_j; });
  Grid grid({"The most energy first", "Energy", "Idle", "Mean", "Peak", "Hottest"});
  for (const SensedDevice* device : first_of(devices, most_rows)) {
    const MeterSummary& meter = *device->meter;
    grid.add({sensed_label(summary, *device), joules(meter.energy.total_j),
              marked(meter.energy.idle_is_estimate, joules(meter.energy.idle_j)),
              watts(meter.mean_watts()), meter.peak_watts ? watts(*meter.peak_watts) : "-",
              device->peak_celsius ? fmt::format("{:.0f} C", *device->peak_celsius) : "-"});
  }
  return grid.render();
}

std::string energy_title(const EnergyTotals& total, const Summary& summary) {
  const Tariff& tariff = summary.tariff;
  const bool is_behind = std::ranges::any_of(summary.sources, [](const SourceSummary& source) {
    return std::ranges::count(source.status.notes, "totals_behind", &Note::code) > 0;
  });
  const double kwh = total.total_j / joules_per_kwh;
  std::string title = fmt::format("Energy: {}{} ({} Wh)", is_behind ? "at least " : "",
                                  exact_joules(total.total_j), significant(1e3 * kwh));
  if (tariff.price) title += ", costing " + significant(kwh * *tariff.price);
  if (tariff.co2e_grams) title += ", " + significant(kwh * *tariff.co2e_grams) + " g CO2e";
  return title;
}

std::string meters_section(const Summary& summary, std::size_t most_rows) {
  const std::optional<EnergyTotals> total = total_energy(summary.sensed);
  if (!total) {
    const std::string reason = why_no_energy(summary);
    return reason.empty() ? "" : "\n" + paragraph(reason);
  }
  std::string out = "\n" + paragraph(energy_title(*total, summary));
  std::vector<const SensedDevice*> used;
  double processors_j = 0;
  for (const SensedDevice& device : summary.sensed) {
    if (!device.meter) continue;
    if (device.is_used) used.push_back(&device);
    if (!device.is_used && device.kind == TrackKind::cpu_sensors) {
      processors_j += device.meter->energy.total_j;
    }
  }
  if (used.size() > most_devices_in_full) {
    out += many_meters(summary, used, most_rows);
  } else {
    for (const SensedDevice* device : first_of(used, most_rows)) {
      out += describe_metered(summary, *device);
    }
  }
  out += Tables(summary, most_rows).remainder(used.size());
  if (processors_j > 0 && summary.sources.size() == 1) {
    out += paragraph("Not included: " + joules(processors_j) + " in the processors.", "  ");
  }
  return out;
}

template <typename Totals>
Ranking<Totals> ranked_by_energy(const Table<Totals>& table) {
  Ranking<Totals> rows = ranked(table);
  std::erase_if(rows, [](auto* row) { return !row->second.energy; });
  std::ranges::stable_sort(rows, std::greater{},
                           [](auto* row) { return row->second.energy->joules; });
  return rows;
}

// `cells_of` gives a row's name, and the figure that follows its joules.
template <typename Totals, typename CellsOf>
std::string energy_table(const Tables& tables, const Table<Totals>& all,
                         const Ranking<Totals>& ranking, const char* heading, CellsOf cells_of) {
  bool has_time_share = false;
  bool has_partial = false;
  const auto whole_row = [&](const RowKey& key, const Totals& totals) -> Cells {
    const EnergyShare& share = *totals.energy;
    has_time_share = has_time_share || share.is_time_share();
    has_partial = has_partial || totals.is_partly_metered();
    const Cells own = cells_of(key, totals);
    return {own[0], (totals.is_partly_metered() ? ">" : "") + joules(share.joules),
            joules(share.low_j()) + " to " + joules(share.high_j()), own[1],
            share.is_time_share() ? "by time" : std::string(share.method())};
  };
  std::string out =
      tables.render(all, ranking, {"Name", "Energy", "90% interval", heading, "Method"}, whole_row);
  if (has_time_share) {
    out += paragraph(
        "By time: too brief, too rare or too regular for the meter to tell from what "
        "ran beside it, so those joules are shared by time.",
        "  ");
  }
  if (has_partial) out += paragraph(">: the meter covered only a part of its runs.", "  ");
  return out;
}

std::string kernel_energy(const Tables& tables, const Table<KernelTotals>& kernels) {
  const auto ranking = ranked_by_energy(kernels);
  const std::vector<std::string> names = tables.kernel_names(ranking);
  auto name = names.begin();
  const auto cells_of = [&](const RowKey&, const KernelTotals& totals) -> Cells {
    const auto time =
        static_cast<double>(std::min(totals.energy->metered_ns, totals.times.total()));
    return {*name++, time > 0 ? watts(totals.energy->joules * second / time) : "-"};
  };
  return energy_table(tables, kernels, ranking, "Power", cells_of);
}

std::string span_energy(const Tables& tables, const Table<SpanTotals>& spans) {
  const auto cells_of = [](const RowKey& key, const SpanTotals& totals) -> Cells {
    const auto count = static_cast<double>(totals.host.count);
    const bool is_whole = count > 0 && !totals.is_partly_metered();
    return {span_name(key), is_whole ? joules(totals.energy->joules / count) : "-"};
  };
  auto ranking = ranked_by_energy(spans);
  std::erase_if(ranking, [](auto* row) { return row->second.energy->metered_ns == 0; });
  return energy_table(tables, spans, ranking, "Each", cells_of);
}

}  // namespace

std::string why_no_energy(const Summary& summary) {
  const auto explained = std::ranges::max_element(summary.sensed, {}, [](const SensedDevice& it) {
    return std::pair(!it.why_no_meter.empty(), it.is_used);
  });
  const bool has_other = std::ranges::any_of(
      summary.sensed, [](const SensedDevice& device) { return device.meter.has_value(); });
  if (explained != summary.sensed.end() && !explained->why_no_meter.empty()) {
    return fmt::format("Energy: unknown. The meter of {} gave none: {}.",
                       sensed_label(summary, *explained), explained->why_no_meter);
  }
  if (has_other) return "Energy: unknown, since no device that was used has a readable meter.";
  const bool was_sensed = std::ranges::any_of(summary.sources, [](const SourceSummary& source) {
    return source.status.level.value_or(Level::off) != Level::off && !source.is_outside_window();
  });
  return was_sensed ? "Energy: unknown, since no meter was readable (NVML, hwmon or RAPL). "
                      "`wattline doctor` says why."
                    : "";
}

std::string describe_meter(const MeterSummary& meter) {
  std::string text = meter.is_counter ? "by its energy counter" : "by its power readings";
  if (meter.update_period_ns) text += ", new every " + duration(*meter.update_period_ns);
  if (meter.window_ns && meter.lag_ns) {
    text += fmt::format(", each over {} and {} {}", duration(*meter.window_ns),
                        duration(std::abs(*meter.lag_ns)), *meter.lag_ns < 0 ? "early" : "late");
  }
  return text;
}

std::string energy_sections(const Summary& summary, std::size_t most_rows) {
  const Tables tables(summary, most_rows);
  return meters_section(summary, most_rows) +
         section("Kernels' energy above idle", kernel_energy(tables, summary.kernels)) +
         section("Ranges' energy above idle", span_energy(tables, summary.spans));
}

}  // namespace wattline::text
