// The top of the page: what it is about, the findings and the headline figures.
#include <fmt/core.h>

#include <filesystem>

#include "formats/html/sections.h"
#include "formats/text/cost.h"
#include "formats/text/findings.h"
#include "formats/text/hangs.h"
#include "formats/text/heading.h"
#include "formats/text/job.h"
#include "formats/text/requests.h"
#include "formats/text/tables.h"
#include "formats/text/units.h"
#include "model/bill.h"
#include "model/estimates.h"

namespace wattline::html {
namespace {

constexpr std::size_t most_cards = 5;

Markup card(const std::string& title, const std::vector<std::string>& details) {
  Markup items;
  for (const std::string& sentence : details) items += tag("li", sentence);
  return tag("article class=alarm", tag("h3", title) + tag_if_any("ul", items));
}

Markup tile(const char* label, const std::string& value, const std::string& detail) {
  return tag("div", tag("dt", label) + tag("dd", tag("b", value) + tag("small", detail)));
}

Markup busy_tile(const Summary& summary) {
  Nanos busy_ns = 0;
  Nanos active_ns = 0;
  bool is_estimate = false;
  bool is_bound = false;
  std::uint64_t count = 0;
  for (const DeviceSummary& device : summary.devices) {
    if (!device.has_work()) continue;
    accumulate(busy_ns, device.busy_ns);
    accumulate(active_ns, device.active_ns());
    is_estimate |= device.busy_is_estimate;
    is_bound |= device.busy_is_lower_bound;
    ++count;
  }
  if (active_ns == 0) return {};
  return tile(
      "GPU busy",
      (is_bound ? "at least " : "") + text::marked(is_estimate, text::share(busy_ns, active_ns)),
      count > 1 ? "over " + text::counted(count, "device") : "from first work to last");
}

Markup kernel_tile(const Summary& summary) {
  const bool is_traced = !summary.kernels.empty();
  const Tally all = is_traced ? summary.all_kernels() : summary.all_recorded_kernels();
  if (all.count == 0) return {};
  const bool is_estimate = std::ranges::any_of(
      summary.kernels, [](const auto& row) { return row.second.estimate.has_value(); });
  return tile("Kernel time", text::marked(is_estimate, text::duration(all.total_ns)),
              "in " + text::marked(is_estimate, text::counted(all.count, "run")));
}

Markup energy_tiles(const Summary& summary) {
  const std::optional<EnergyTotals> total = total_energy(summary.sensed);
  if (!total) return tile("Energy", "unknown", "no meter gave readings");
  std::optional<double> peak_watts;
  double mean_watts = 0;
  int meters = 0;
  for (const SensedDevice& device : summary.sensed) {
    if (!device.is_used || !device.meter) continue;
    peak_watts = std::max(peak_watts, device.meter->peak_watts);
    mean_watts += (device.meter->mean_watts() - mean_watts) / ++meters;
  }
  const bool is_behind = std::ranges::any_of(summary.sources, [](const SourceSummary& source) {
    return std::ranges::count(source.status.notes, "totals_behind", &Note::code) > 0;
  });
  const std::string bound = is_behind ? "at least " : "";
  Markup all =
      tile("Energy", bound + text::joules(total->total_j),
           text::marked(total->idle_is_estimate, text::joules(total->idle_j)) + " of it idle") +
      tile(meters > 1 ? "Mean power of a device" : "Mean power", text::watts(mean_watts),
           peak_watts ? "peak " + text::watts(*peak_watts) : "");
  const std::string energy =
      "for " + text::significant(1e3 * total->total_j / joules_per_kwh) + " Wh";
  if (const auto cost = at_rate(total->total_j, summary.tariff.price)) {
    all += tile("Cost", bound + text::significant(*cost), energy);
  }
  if (const auto grams = at_rate(total->total_j, summary.tariff.co2e_grams)) {
    all += tile("CO2e", bound + text::significant(*grams) + " g", energy);
  }
  return all;
}

Markup memory_tile(const Summary& summary) {
  const auto fullest = std::ranges::max_element(summary.devices, {}, [](const DeviceSummary& it) {
    return it.memory ? it.memory->peak_bytes : -1;
  });
  if (fullest == summary.devices.end() || !fullest->memory) return {};
  const auto capacity = static_cast<std::int64_t>(fullest->capacity_bytes);
  return tile("Peak memory",
              (fullest->memory->peak_is_lower_bound ? "at least " : "") +
                  text::size(fullest->memory->peak_bytes),
              capacity > 0 ? "of " + text::size(capacity) : "allocated");
}

Markup request_tiles(const Summary& summary) {
  if (summary.bill.empty()) return {};
  BillTotals all;
  for (const auto& [key, totals] : summary.bill) all.merge(totals);
  Markup tiles = tile("Requests", text::number(all.requests()),
                      text::counted(all.counts.tokens.output, "output token"));
  if (all.ttft.count() == 0) return tiles;
  return tiles + tile("First token, p50", text::duration(all.ttft.percentile(50)),
                      "p99 " + text::duration(all.ttft.percentile(99)));
}

Markup sampling_tile(const Summary& summary) {
  const std::optional<SampledShare> sampled = sampled_share(summary);
  if (!sampled) return {};
  return tile("Traced", text::share(rounded(1e9 * traced_share(*sampled)), rounded(1e9)),
              "~ marks an estimate");
}

}  // namespace

std::string subject_of(const Summary& summary) {
  if (summary.job) return text::job_title(summary);
  const auto count = std::ranges::count_if(summary.sources, &SourceSummary::was_read);
  if (count != 1) return text::counted(static_cast<std::uint64_t>(count), "trace");
  const SourceSummary& only = *std::ranges::find_if(summary.sources, &SourceSummary::was_read);
  std::string command;
  for (const std::string& word : only.source.command)
    command += (command.empty() ? "" : " ") + word;
  return command.empty() ? std::filesystem::path(only.path).filename().string() : command;
}

Markup facts(const Summary& summary) {
  const std::string heading = text::heading(summary);
  const std::string rest = heading.substr(heading.find('\n') + 1);
  const std::size_t window = std::min(rest.rfind("  Window: "), rest.size());
  return tag_if_any("p class=facts", Markup(rest.substr(0, window), "\n")) +
         tag_if_any("p class=facts", Markup(rest.substr(window), "\n"));
}

Markup findings(const Summary& summary) {
  std::vector<std::string> sentences = text::findings(summary);
  Markup cards;
  const auto add_card = [&](const std::string& title, const std::vector<std::string>& details) {
    std::erase_if(sentences, [&](const std::string& each) { return each.starts_with(title); });
    cards += card(title, details);
  };
  if (summary.hangs) {
    const std::vector<Hang>& all = summary.hangs->all;
    for (const Hang& hang : text::first_of(all, most_cards)) {
      add_card(text::describe_hang(summary, hang), text::hang_details(summary, hang));
    }
    if (all.size() > most_cards) {
      cards += remark("The JSON report has " +
                      text::counted(all.size() - most_cards, "more stuck group") + ".");
    }
  }
  if (summary.job) {
    for (const Straggler& straggler : text::first_of(summary.job->stragglers, most_cards)) {
      add_card(text::describe_straggler(summary, straggler),
               text::straggler_details(summary, straggler));
    }
  }
  const std::vector<std::string> warnings = text::warnings(summary);
  Markup items;
  for (const std::string& sentence : sentences) {
    items += tag(std::ranges::count(warnings, sentence) > 0 ? "li class=warning" : "li", sentence);
  }
  cards += tag_if_any("ul class=found", items);
  for (const RequestSummary& request : summary.requests) {
    if (request.is_sought) cards += preformatted(text::explain(summary, request));
  }
  return cards.is_empty() ? remark("Nothing stands out.") : cards;
}

Markup figures(const Summary& summary) {
  Nanos longest = 0;
  for (const SourceSummary& source : summary.sources) {
    if (!source.was_read()) continue;
    longest = std::max(longest, std::min(source.status.end, source.window.to) -
                                    std::max(source.source.start, source.window.from));
  }
  const std::string scope = summary.sources.size() > 1 ? "of the longest trace" : "";
  return tag("dl class=figures", tile("Time", text::duration(longest), scope) + busy_tile(summary) +
                                     kernel_tile(summary) + energy_tiles(summary) +
                                     memory_tile(summary) + request_tiles(summary) +
                                     sampling_tile(summary));
}

}  // namespace wattline::html
