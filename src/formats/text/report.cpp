#include "formats/text/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/text/bill.h"
#include "formats/text/condition.h"
#include "formats/text/cost.h"
#include "formats/text/energy.h"
#include "formats/text/engines.h"
#include "formats/text/findings.h"
#include "formats/text/hangs.h"
#include "formats/text/heading.h"
#include "formats/text/instruments.h"
#include "formats/text/job.h"
#include "formats/text/labels.h"
#include "formats/text/last_moments.h"
#include "formats/text/layout.h"
#include "formats/text/requests.h"
#include "formats/text/short_name.h"
#include "formats/text/tables.h"
#include "formats/text/units.h"
#include "model/estimates.h"

namespace wattline::text {
namespace {

class Report {
 public:
  Report(const Summary& summary, std::size_t most_rows)
      : summary_(summary),
        rows_(most_rows),
        tables_(summary, most_rows),
        device_labels_(device_labels(summary)) {}

  [[nodiscard]] std::string render() const {
    std::string found;
    for (const std::string& finding : findings(summary_)) found += paragraph(finding, "  * ");
    const std::string first = section("Findings", found);
    // The processes of a job that hung are killed for that.
    const std::string endings = last_moments_sections(summary_, rows_);
    return heading(summary_) +
           (summary_.hangs ? first + hang_section(summary_, rows_) + endings : endings + first) +
           job_sections(summary_, rows_) + bill_section(summary_, rows_) +
           section("Slowest requests", slowest_requests(summary_, (rows_ + 2) / 3)) +
           engine_sections(summary_, rows_) + section("Devices", devices()) + kernels() +
           recorded_kernel_sections(summary_, tables_) + section("Ranges", spans()) +
           metric_sections(summary_, tables_) + section("Copies and memsets", transfers()) +
           energy_sections(summary_, rows_) +
           section("Longest throttling", throttling_grid(summary_, (rows_ + 2) / 3)) +
           section(sampled_share(summary_) ? "Longest idle gaps in the traced time"
                                           : "Longest idle gaps",
                   gaps()) +
           section("Failures", failures()) + "\n" + losses() + cost(summary_);
  }

  [[nodiscard]] std::string render_requests() const {
    std::string out = heading(summary_);
    for (const RequestSummary& request : summary_.requests) out += explain(summary_, request);
    return out + "\n" + losses() + cost(summary_);
  }

 private:
  [[nodiscard]] const std::string& label_of(const DeviceSummary& device) const {
    return device_labels_[&device - summary_.devices.data()];
  }

  [[nodiscard]] std::string many_devices() const {
    std::vector<const DeviceSummary*> devices;
    devices.reserve(summary_.devices.size());
    for (const DeviceSummary& device : summary_.devices) devices.push_back(&device);
    std::ranges::stable_sort(devices, {}, [](const DeviceSummary* device) {
      return std::pair(!device->has_work(), device->busy_ns);
    });
    Grid grid({"The least busy first", "Busy", "Share", "Idle", "Peak memory"});
    for (const DeviceSummary* device : first_of(devices, rows_)) {
      Cells cells{label_of(*device) + (device->name.empty() ? "" : ": " + device->name), "-", "-",
                  "-", "-"};
      if (device->has_work()) {
        const bool is_bound = device->busy_is_lower_bound;
        const bool is_estimate = device->busy_is_estimate;
        cells[1] = (is_bound ? ">" : "") + marked(is_estimate, duration(device->busy_ns));
        cells[2] = share(device->busy_ns, device->active_ns());
        cells[3] = (is_bound ? "<" : "") + marked(is_estimate, duration(device->idle_ns()));
      }
      if (const std::optional<DeviceMemory>& used = device->memory) {
        cells[4] = (used->peak_is_lower_bound ? ">" : "") + size(used->peak_bytes);
      }
      grid.add(std::move(cells));
    }
    return grid.render() + tables_.remainder(devices.size());
  }

  [[nodiscard]] std::string devices() const {
    if (summary_.devices.size() > most_devices_in_full) return many_devices();
    std::string out;
    for (const DeviceSummary& device : first_of(summary_.devices, rows_)) {
      out += paragraph(label_of(device) + (device.name.empty() ? "" : ": " + device.name), "  ");
      if (summary_.sources.size() > 1) {
        out += "    in " + fit(summary_.sources[device.source].path, line_width - 7) + "\n";
      }
      if (device.has_work()) {
        const bool is_bound = device.busy_is_lower_bound;
        const bool is_whole = summary_.sources[device.source].window.is_everything();
        out += paragraph(
            fmt::format("busy {}{} ({}), idle {}{}, {}", is_bound ? "at least " : "",
                        marked(device.busy_is_estimate, duration(device.busy_ns)),
                        share(device.busy_ns, device.active_ns()), is_bound ? "at most " : "",
                        marked(device.busy_is_estimate, duration(device.idle_ns())),
                        is_whole ? "from first work to last" : "clipped to the window"),
            "    ");
      }
      out += paragraph(memory(device), "    ");
    }
    return out + tables_.remainder(summary_.devices.size());
  }

  [[nodiscard]] std::string memory(const DeviceSummary& device) const {
    if (!device.memory) {
      const bool ends_early = summary_.sources[device.source].window.to != end_of_time;
      return std::string("peak memory unknown: no allocation was recorded") +
             (ends_early ? " by the window's end" : "");
    }
    const DeviceMemory& used = *device.memory;
    std::string text = fmt::format("peak memory {}{}", used.peak_is_lower_bound ? "at least " : "",
                                   size(used.peak_bytes));
    if (used.peak_reserved_bytes) text += " (" + size(*used.peak_reserved_bytes) + " reserved)";
    if (const auto capacity = static_cast<std::int64_t>(device.capacity_bytes); capacity > 0) {
      text += " of " + size(capacity);
    }
    return text + ", " + counted(used.allocations, "allocation");
  }

  [[nodiscard]] std::string kernels() const {
    if (summary_.kernels.empty()) return "";
    const Tally all = summary_.all_kernels();
    const auto ranking = ranked(summary_.kernels);
    const std::vector<std::string> shortened = tables_.kernel_names(ranking);
    auto name = shortened.begin();
    const bool has_estimates =
        std::ranges::any_of(ranking, [](auto* row) { return row->second.estimate.has_value(); });
    const auto cells_of = [&](const RowKey&, const KernelTotals& totals) -> Cells {
      const Histogram& times = totals.times;
      const bool is_estimate = totals.estimate.has_value();
      Cells cells{*name++, "-", "-", marked(is_estimate, number(totals.executions())), "-", "-"};
      if (times.count() > 0) {
        cells[1] = marked(is_estimate, duration(times.total()));
        cells[2] = share(times.total(), all.total_ns);
        cells[4] = duration(times.percentile(50));
        cells[5] = duration(times.percentile(99));
      }
      if (has_estimates) cells.insert(cells.begin() + 2, error_of(totals.estimate, times.total()));
      return cells;
    };
    Cells headings{"Name", "Total", "Share", "Runs", "p50", "p99"};
    if (has_estimates) headings.insert(headings.begin() + 2, "Error");
    return section(fmt::format("{}: {} in {}",
                               summary_.recorded_kernels.empty() ? "Kernels" : "Traced kernels",
                               marked(has_estimates, duration(all.total_ns)),
                               marked(has_estimates, counted(all.count, "run"))),
                   tables_.render(summary_.kernels, ranking, std::move(headings), cells_of));
  }

  [[nodiscard]] std::string spans() const {
    if (summary_.spans.empty()) return "";
    bool has_marks = false;
    bool has_bounds = false;
    // A range's count stays exact, while its kernels are those of the ranges that were drawn.
    const bool lacks_records =
        !summary_.kernels.empty() && (summary_.losses[Loss::dropped_records] > 0 ||
                                      std::ranges::any_of(summary_.sources, is_recovered));
    const auto cells_of = [&](const RowKey& key, const SpanTotals& totals) -> Cells {
      const Tally& host = totals.host;
      const Tally& launched = totals.traced_or_recorded();
      const bool is_marked = !summary_.kernels.empty() && launched != totals.kernels;
      has_marks = has_marks || is_marked;
      const bool is_estimate = totals.estimate && launched == totals.kernels;
      const char* none = lacks_records || may_have_launched_unseen(totals) ? "?" : "-";
      const bool is_bound = lacks_records && !is_marked && launched.count > 0;
      has_bounds = has_bounds || is_bound;
      const std::string bound = is_bound ? ">" : "";
      return {span_name(key), host.count > 0 ? duration(host.total_ns) : "-", number(host.count),
              launched.count > 0
                  ? (is_marked ? "*" : bound) + marked(is_estimate, duration(launched.total_ns))
                  : none,
              launched.count > 0
                  ? bound + marked(is_estimate, figure(static_cast<double>(launched.count)))
                  : none};
    };
    std::string out = tables_.render(
        summary_.spans, {"Name", "Host time", "Count", "Kernel time", "Kernels"}, cells_of);
    if (has_marks) out += paragraph("*: as the program recorded it. The rest was traced.", "  ");
    if (has_bounds) out += paragraph(">: at least this, since records are missing.", "  ");
    std::uint64_t outside = 0;
    for (const auto& [key, totals] : summary_.kernels) {
      outside += totals.times.count();
      for (const auto& [span, tally] : totals.by_span) outside -= std::min(outside, tally.count);
    }
    if (outside == 0) return out;
    const std::uint64_t unlinked = summary_.kernels_without_launch;
    return out +
           paragraph(
               "In no range: " +
                   counted(outside,
                           summary_.recorded_kernels.empty() ? "kernel" : "traced kernel") +
                   (unlinked == 0 ? "."
                                  : ", " + number(unlinked) + " of them with an unknown launch."),
               "  ");
  }

  [[nodiscard]] std::string transfers() const {
    const auto cells_of = [](const RowKey& key, const TransferTotals& totals) -> Cells {
      const std::optional<double> rate = totals.bytes_per_second();
      const bool is_estimate = totals.estimate.has_value();
      return {key.name.str(), marked(is_estimate, duration(totals.time.total_ns)),
              marked(is_estimate, number(totals.time.count)),
              totals.bytes_known ? marked(is_estimate, size(totals.bytes)) : "-",
              rate ? bandwidth(*rate) : "-"};
    };
    return tables_.render(summary_.transfers, {"Name", "Total", "Count", "Size", "Bandwidth"},
                          cells_of);
  }

  [[nodiscard]] std::string gaps() const {
    using Located = std::pair<const DeviceSummary*, const IdleGap*>;
    std::vector<Located> all;
    for (const DeviceSummary& device : summary_.devices) {
      for (const IdleGap& gap : device.longest_gaps) all.emplace_back(&device, &gap);
    }
    if (all.empty()) return "";
    std::ranges::stable_sort(all, std::greater{},
                             [](const Located& each) { return each.second->duration_ns; });
    const auto shown = first_of(all, (rows_ + 2) / 3);
    // Fine enough to fall within a tenth of the shortest gap shown.
    const bool needs_nanos = !shown.empty() && shown.back().second->duration_ns < 10 * microsecond;
    Grid grid({"The host was in", "Idle", "At", "Device"});
    for (const auto& [device, gap] : shown) {
      std::string activity = host_activity(*gap);
      if (gap->next_work_queued.value_or(false)) {
        activity.insert(0, activity.empty() ? "(next work was queued)" : "(next work was queued) ");
      }
      const Nanos offset = gap->start - summary_.sources[device->source].source.start;
      grid.add(
          {activity.empty() ? "(no one range or call)" : activity, duration(gap->duration_ns),
           needs_nanos ? exact_seconds(offset, 9) : exact_seconds(offset - offset % microsecond, 6),
           label_of(*device)});
    }
    return grid.render();
  }

  [[nodiscard]] std::string failures() const {
    const auto cells_of = [](const RowKey& key, const Tally& tally) -> Cells {
      return {short_name(key.name) + ": " + key.detail.str(), number(tally.count)};
    };
    return tables_.render(summary_.failures, {"Name and error", "Count"}, cells_of);
  }

  [[nodiscard]] std::string losses() const {
    std::string out;
    for (std::size_t kind = 0; kind < loss_kinds.size(); ++kind) {
      if (const std::uint64_t count = summary_.losses.counts[kind]) {
        out += paragraph(fmt::format("{}: {}", loss_kinds[kind].help, number(count)), "  ");
      }
    }
    const auto is_cut = [](auto& it) { return it.status.truncated && !is_recovered(it); };
    if (std::ranges::any_of(summary_.sources, is_cut)) {
      out += "  whatever followed the point where a file was cut\n";
    }
    if (std::ranges::any_of(summary_.sources, is_recovered)) {
      out += "  whatever the channels of a killed wattline no longer held\n";
    }
    return out.empty() ? "Losses: none counted.\n" : "Losses\n" + out;
  }

  const Summary& summary_;
  std::size_t rows_;
  Tables tables_;
  std::vector<std::string> device_labels_;
};

}  // namespace

std::string render(const Summary& summary, std::size_t most_rows) {
  return Report(summary, most_rows).render();
}

std::string render_requests(const Summary& summary) {
  return Report(summary, default_rows).render_requests();
}

}  // namespace wattline::text
