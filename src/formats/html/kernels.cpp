// The tables of kernels. Each kernel's whole name stands in them, whatever else is left out.
#include <fmt/core.h>

#include <map>

#include "formats/html/sections.h"
#include "formats/text/cost.h"
#include "formats/text/short_name.h"
#include "formats/text/tables.h"
#include "formats/text/units.h"

namespace wattline::html {
namespace {

constexpr std::size_t most_kernel_rows = 4'096;
// Telling short names apart takes time with the square of their number.
constexpr std::size_t most_names_told_apart = 1'000;

// With groups, a kernel has several rows. The first holds its whole name, and the script copies
// that.
class KernelNames {
 public:
  template <typename Ranked>
  KernelNames(char prefix, const Ranked& ranking) : prefix_(prefix) {
    std::vector<std::string_view> first;
    for (const auto* row : ranking) {
      const std::string_view name = row->first.name.str();
      if (entries_.try_emplace(name, entries_.size()).second &&
          first.size() < most_names_told_apart) {
        first.push_back(name);
      }
    }
    shortened_ = text::short_names(first);
  }

  [[nodiscard]] bool is_new(const RowKey& key) const {
    return !entries_.at(key.name.str()).is_stated;
  }

  Markup cell(const RowKey& key, const std::string& detail = "") {
    const std::string& whole = key.name.str();
    auto& [number, is_stated] = entries_.at(whole);
    const std::string brief =
        number < shortened_.size() ? shortened_[number] : text::short_name(whole);
    const bool is_repeat = std::exchange(is_stated, true);
    const Markup rest = tag_if_any("small", detail);
    if (brief == whole) return name_cell(whole) + rest;
    return name_cell(brief) +
           tag(fmt::format("code {}={}{}", is_repeat ? "data-as" : "id", prefix_, number),
               is_repeat ? "" : whole) +
           rest;
  }

 private:
  struct Entry {
    std::size_t number;
    bool is_stated = false;
  };

  char prefix_;
  std::map<std::string_view, Entry> entries_;
  std::vector<std::string> shortened_;
};

Row time_cells(Markup name, const Histogram& times, bool is_estimate, Nanos all_ns) {
  if (times.count() == 0) return {std::move(name), unknown, unknown, unknown, unknown, unknown};
  return {std::move(name),
          text::marked(is_estimate, text::duration(times.total())),
          text::share(times.total(), all_ns) +
              bar(static_cast<double>(times.total()), static_cast<double>(all_ns)),
          text::duration(times.percentile(50)),
          text::duration(times.percentile(99)),
          text::duration(times.max())};
}

Markup traced_kernels(const Summary& summary) {
  const Nanos all_ns = summary.all_kernels().total_ns;
  const auto ranking = ranked(summary.kernels);
  KernelNames names('k', ranking);
  Sheet sheet("kernels",
              {{"Kernel", Column::name},
               "Time",
               "Error",
               "Share",
               "Runs",
               "Failed",
               "p50",
               "p99",
               "Max",
               "Energy",
               "90% interval",
               {"Method", Column::words}},
              summary.grouped_by);
  bool has_estimates = false;
  for (const auto* entry : ranking) {
    const auto& [key, totals] = *entry;
    if (sheet.size() >= most_kernel_rows && !names.is_new(key)) {
      sheet.leave_out(1);
      continue;
    }
    const bool is_estimate = totals.estimate.has_value();
    has_estimates |= is_estimate;
    Row row = time_cells(names.cell(key), totals.times, is_estimate, all_ns);
    row.insert(row.begin() + 3, {text::marked(is_estimate, text::number(totals.executions())),
                                 totals.failed > 0 ? text::number(totals.failed) : ""});
    row.insert(row.begin() + 2, text::error_of(totals.estimate, totals.times.total()));
    std::ranges::move(energy_cells(totals.energy, totals.is_partly_metered()),
                      std::back_inserter(row));
    sheet.add(std::move(row), key.group);
  }
  if (sheet.size() == 0) return {};
  return sheet.render() +
         (total_energy(summary.sensed) ? energy_remark(summary.kernels)
                                       : remark("Joules are unknown without a meter.")) +
         remark(has_estimates ? "~ is scaled up from a sample. Its error holds nine times in ten, "
                                "and is ? where too few runs were seen."
                              : "");
}

Markup recorded_kernels(const Summary& summary) {
  const Nanos all_ns = summary.all_recorded_kernels().total_ns;
  const auto ranking = ranked(summary.recorded_kernels);
  KernelNames names('r', ranking);
  Sheet sheet("recorded",
              {{"Kernel", Column::name},
               "Time",
               "Share",
               "Runs",
               "Failed",
               "p50",
               "p99",
               "Max",
               "Peak memory",
               "Messages",
               "Reported energy"},
              summary.grouped_by);
  for (const auto* entry : ranking) {
    const auto& [key, totals] = *entry;
    if (sheet.size() >= most_kernel_rows && !names.is_new(key)) {
      sheet.leave_out(1);
      continue;
    }
    const KernelUse& use = totals.use;
    Row row =
        time_cells(names.cell(key, own_dimensions(summary, key)), totals.times, false, all_ns);
    row.insert(row.begin() + 3, {text::number(totals.times.count()),
                                 use.failed > 0 ? text::number(use.failed) : ""});
    row.insert(
        row.end(),
        {use.peak_bytes > 0 ? (totals.peak_is_lower_bound ? ">" : "") + text::size(use.peak_bytes)
                            : "",
         use.messages > 0 ? text::number(use.messages) : "",
         use.joules ? (totals.lacks_some_joules ? ">" : "") + text::joules(*use.joules) : unknown});
    sheet.add(std::move(row), key.group);
  }
  const bool has_both = sheet.size() > 0 && !summary.kernels.empty();
  return sheet.render() +
         remark(
             has_both
                 ? "These may time the same work as the traced kernels, so the two do not add up."
                 : "");
}

Markup failures(const Summary& summary) {
  Sheet sheet("failures", {{"Call or kernel, and its error", Column::name}, "Count"},
              summary.grouped_by);
  for (const auto* row : ranked(summary.failures)) {
    const auto& [key, tally] = *row;
    sheet.offer({name_cell(text::short_name(key.name), key.detail), text::number(tally.count)},
                key.group);
  }
  return sheet.render();
}

}  // namespace

Row energy_cells(const std::optional<EnergyShare>& energy, bool is_partial) {
  if (!energy || energy->metered_ns == 0) return {unknown, unknown, unknown};
  return {(is_partial ? ">" : "") + text::joules(energy->joules),
          text::joules(energy->low_j()) + " to " + text::joules(energy->high_j()),
          energy->is_time_share() ? "by time" : std::string(energy->method())};
}

Markup kernels(const Summary& summary) {
  return traced_kernels(summary) +
         titled("As the program recorded them", recorded_kernels(summary)) +
         titled("Failures", failures(summary));
}

}  // namespace wattline::html
