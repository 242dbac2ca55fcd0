#include "formats/text/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/text/condition.h"
#include "formats/text/cost.h"
#include "formats/text/hangs.h"
#include "formats/text/job.h"
#include "formats/text/labels.h"
#include "formats/text/layout.h"
#include "formats/text/requests.h"
#include "formats/text/short_name.h"
#include "formats/text/units.h"
#include "model/report_notes.h"

namespace wattline::text {
namespace {

using Findings = std::vector<std::string>;

constexpr std::size_t name_columns = 70;

void add_first_notes(Findings notes, Findings& found) {
  constexpr std::size_t most = 8;
  if (notes.size() > most) {
    const std::size_t left = notes.size() - most;
    notes.resize(most);
    notes.push_back(fmt::format("{} more such notes are in the JSON report.", left));
  }
  found.insert(found.end(), notes.begin(), notes.end());
}

void add_caveats(const Summary& summary, Findings& found) {
  Findings caveats;
  const auto add = [&](const std::string& text) {
    if (std::ranges::find(caveats, text) == caveats.end()) caveats.push_back(text);
  };
  for (const SourceSummary& source : summary.sources) {
    if (source.status.truncated && !is_recovered(source)) {
      add(fit(source.path, name_columns) +
          " is truncated or still being recorded: the figures cover only what it holds.");
    }
    for (const Note& note : source.status.notes) add(note.text);
  }
  add_first_notes(std::exchange(caveats, {}), found);
  for (const Note& note : input_notes(summary)) add(note.text);
  add_first_notes(caveats, found);
  const Losses& losses = summary.losses;
  if (losses[Loss::dropped_records] + losses[Loss::undelivered_records] +
          losses[Loss::invalid_timestamps] + losses[Loss::malformed_records] >
      0) {
    found.emplace_back("Some records were lost, so figures may be low: see Losses below.");
  }
}

void add_failures(const Summary& summary, Findings& found) {
  if (summary.failures.empty()) return;
  std::uint64_t count = 0;
  for (const auto& [key, tally] : summary.failures) accumulate(count, tally.count);
  const RowKey& most_often = ranked(summary.failures).front()->first;
  found.push_back(fmt::format("{} on the GPU; most often {}: {}.", counted(count, "failure"),
                              fit(short_name(most_often.name), name_columns),
                              fit(most_often.detail, name_columns)));
}

std::string label_of(const Summary& summary, const DeviceSummary& device) {
  return device_labels(summary)[&device - summary.devices.data()];
}

double idle_share(const DeviceSummary& device) {
  if (device.active_ns() == 0 || device.busy_is_lower_bound) return 0;
  return static_cast<double>(device.idle_ns()) / static_cast<double>(device.active_ns());
}

void add_idleness(const Summary& summary, Findings& found) {
  const auto idlest = std::ranges::max_element(summary.devices, {}, idle_share);
  if (idlest == summary.devices.end() || idle_share(*idlest) < 0.2) return;
  const bool is_whole = summary.sources[idlest->source].window.is_everything();
  std::string text =
      fmt::format("{} was idle for {} of the time from its first work to its last{}.",
                  label_of(summary, *idlest),
                  marked(idlest->busy_is_estimate, share(idlest->idle_ns(), idlest->active_ns())),
                  is_whole ? "" : ", as far as that is in the window");
  Nanos in_long_gaps = 0;
  for (const IdleGap& gap : idlest->longest_gaps) in_long_gaps += gap.duration_ns;
  // The longest gaps may lie in the time that was not traced.
  if (idlest->busy_is_estimate || idlest->longest_gaps.empty()) return found.push_back(text);
  if (in_long_gaps < idlest->idle_ns() / 5) {
    text += " The gaps are many and short, as when the host launches small kernels or waits often.";
  } else if (const IdleGap& longest = idlest->longest_gaps.front();
             longest.next_work_queued.value_or(false)) {
    text += fmt::format(" During the longest gap, {}, the next work was already queued.",
                        duration(longest.duration_ns));
  } else if (!host_activity(longest).empty()) {
    text += fmt::format(" During the longest gap, {}, the host was in {}.",
                        duration(longest.duration_ns), fit(host_activity(longest), name_columns));
  }
  found.push_back(text);
}

template <typename Totals>
void add_top_kernel(const Table<Totals>& kernels, Tally all, std::string_view whole,
                    Findings& found) {
  if (all.total_ns == 0) return;
  // With groups, one kernel has several rows, which the table holds side by side.
  std::string_view top_name;
  std::string_view name;
  Tally top;
  Tally sum;
  bool is_estimate = false;
  for (const auto& [key, totals] : kernels) {
    if (std::exchange(name, key.name.str()) != key.name.str()) sum = {};
    sum.merge({totals.times.count(), totals.times.total()});
    if constexpr (requires { totals.estimate; }) is_estimate |= totals.estimate.has_value();
    if (sum.total_ns > top.total_ns) {
      top = sum;
      top_name = name;
    }
  }
  found.push_back(fmt::format(
      "{} took {} of {}: {} in {}.", fit(short_name(top_name), name_columns),
      share(top.total_ns, all.total_ns), whole, marked(is_estimate, duration(top.total_ns)),
      marked(is_estimate, counted(top.count, "run"))));
}

void add_recorded_failures(const Summary& summary, Findings& found) {
  std::uint64_t failed = 0;
  for (const auto& [key, totals] : summary.recorded_kernels) accumulate(failed, totals.use.failed);
  if (failed == 0) return;
  found.push_back(fmt::format("The program recorded {} of its {} as failed.", number(failed),
                              counted(summary.all_recorded_kernels().count, "kernel run")));
}

void add_pageable_copies(const Summary& summary, Findings& found) {
  Nanos pageable_ns = 0;
  Nanos all_ns = summary.all_kernels().total_ns;
  for (const auto& [key, totals] : summary.transfers) {
    accumulate(all_ns, totals.time.total_ns);
    if (totals.pageable) accumulate(pageable_ns, totals.time.total_ns);
  }
  if (pageable_ns == 0 || pageable_ns < all_ns / 25) return;
  found.push_back(fmt::format(
      "Copies to or from pageable memory took {}, {} of all {}GPU work. Pinned memory is faster.",
      duration(pageable_ns), share(pageable_ns, all_ns),
      summary.recorded_kernels.empty() ? "" : "traced "));
}

void add_memory_pressure(const Summary& summary, Findings& found) {
  for (const DeviceSummary& device : summary.devices) {
    if (!device.memory || device.capacity_bytes == 0) continue;
    const auto capacity = static_cast<std::int64_t>(device.capacity_bytes);
    const std::int64_t peak =
        device.memory->peak_reserved_bytes.value_or(device.memory->peak_bytes);
    if (capacity < 0 || peak < capacity / 10 * 9) continue;
    found.push_back(fmt::format("Memory on {} peaked at {} of its {}.", label_of(summary, device),
                                share(peak, capacity), size(capacity)));
    return;
  }
}

}  // namespace

bool is_recovered(const SourceSummary& source) {
  return std::ranges::count(source.status.notes, "recovered", &Note::code) > 0;
}

std::vector<std::string> warnings(const Summary& summary) {
  Findings found;
  add_caveats(summary, found);
  add_failures(summary, found);
  add_recorded_failures(summary, found);
  std::ranges::move(condition_findings(summary), std::back_inserter(found));
  return found;
}

std::vector<std::string> findings(const Summary& summary) {
  Findings found = hang_findings(summary);
  std::ranges::move(job_findings(summary), std::back_inserter(found));
  std::ranges::move(warnings(summary), std::back_inserter(found));
  if (std::string slowest = slowest_request_finding(summary); !slowest.empty()) {
    found.push_back(std::move(slowest));
  }
  add_idleness(summary, found);
  const bool has_recorded = !summary.recorded_kernels.empty();
  add_top_kernel(summary.kernels, summary.all_kernels(),
                 has_recorded ? "traced kernel time" : "kernel time", found);
  add_top_kernel(summary.recorded_kernels, summary.all_recorded_kernels(),
                 "the kernel time that the program recorded", found);
  add_pageable_copies(summary, found);
  add_memory_pressure(summary, found);
  const bool is_log = !summary.sources.empty() && summary.sources[0].source.origin == meter_origin;
  if (found.empty() && summary.kernels.empty() && !has_recorded && summary.transfers.empty() &&
      summary.engines.empty() && !is_log) {
    found.emplace_back(summary.sources.empty() || summary.sources.front().window.is_everything()
                           ? "The input holds no GPU work."
                           : "No GPU work began in that window.");
  }
  return found;
}

}  // namespace wattline::text
