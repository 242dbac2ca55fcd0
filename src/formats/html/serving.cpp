// The bill, and the requests.
#include "formats/html/sections.h"
#include "formats/text/engines.h"
#include "formats/text/report.h"
#include "formats/text/requests.h"
#include "formats/text/tables.h"
#include "formats/text/units.h"
#include "model/bill.h"
#include "model/report_notes.h"

namespace wattline::html {
namespace {

constexpr std::size_t requests_always_listed = 250;

std::string charge(std::optional<double> value, bool is_partial, std::string (*format)(double)) {
  if (!value) return unknown;
  if (!is_partial) return format(*value);
  return format(*value).starts_with('<') ? ">0" : ">" + format(*value);
}

Row bill_row(const std::string& label, const BillTotals& totals, const Tariff& tariff) {
  const TokenCounts& tokens = totals.counts.tokens;
  const bool is_partial = totals.energy && totals.energy->is_partial;
  const std::optional<double> energy = joules_of(totals.energy);
  const std::optional<double> each = per_token(energy, tokens.prompt, tokens.output);
  return {name_cell(label),
          text::number(totals.requests()),
          text::number(tokens.prompt),
          tokens.cached > 0 ? text::number(tokens.cached) : "",
          text::number(tokens.output),
          totals.ttft.count() > 0 ? text::duration(totals.ttft.percentile(99)) : unknown,
          (totals.lacks_steps ? ">" : "") + text::duration(totals.gpu_ns),
          charge(energy, is_partial, text::joules),
          charge(each, is_partial, text::joules),
          charge(at_rate(energy, tariff.price), is_partial, text::significant),
          charge(cost_per_million(each, tariff), is_partial, text::significant)};
}

std::string bill_remarks(const Summary& summary, const BillTotals& all) {
  std::string words = all.lacks_steps || (all.energy && all.energy->is_partial)
                          ? ">: at least this, since some steps are missing or unmetered. "
                          : "";
  const std::optional<ServingEnergy>& energy = summary.serving_energy;
  if (!energy) return words + "Joules and cost are unknown without a meter.";
  const std::optional<EnergyTotals> metered = total_energy(summary.sensed);
  words += "Of the meters' " + text::joules(energy->total_j) + ", " +
           text::joules(energy->requests_j) + " went to requests";
  if (all.energy && all.energy->spread_idle_j > 0) {
    words += ", with " + text::joules(all.energy->spread_idle_j) + " of idle,";
  } else {
    words += std::string(", ") + (metered && metered->idle_is_estimate ? "an estimated " : "") +
             text::joules(energy->idle_j) + " to idling,";
  }
  words += " and " + text::joules(energy->unattributed_j) +
           " is unattributed. Tokens are those of prompts and outputs together.";
  return words + (note_of_shared_meter(summary)
                      ? " The meter is shared, so a row may hold others' joules."
                      : "");
}

Markup bill_sheet(const Summary& summary) {
  Sheet sheet("bill", {{"For", Column::name},
                       "Requests",
                       "Prompt",
                       "Cached",
                       "Output",
                       "First token, p99",
                       "GPU time",
                       "Energy",
                       "Per token",
                       "Cost",
                       "Per million tokens"});
  BillTotals all;
  for (const auto& [key, totals] : summary.bill) all.merge(totals);
  sheet.add(bill_row("all requests", all, summary.tariff));
  if (missing_dimensions(summary.bill).size() < summary.grouped_by.size()) {
    for (const auto* row : ranked(summary.bill)) {
      std::string label;
      for (std::size_t at = 0; at < summary.grouped_by.size(); ++at) {
        label += (at == 0 ? "" : " ") +
                 text::dimension_label(summary.grouped_by[at], row->first.group[at]);
      }
      sheet.offer(bill_row(label, row->second, summary.tariff));
    }
  }
  return sheet.render() + remark(bill_remarks(summary, all));
}

Markup request_sheet(const Summary& summary, std::size_t room_bytes) {
  std::vector<const RequestSummary*> slowest;
  slowest.reserve(summary.requests.size());
  for (const RequestSummary& request : summary.requests) slowest.push_back(&request);
  if (slowest.empty()) return {};
  std::ranges::stable_sort(slowest, std::greater{}, &RequestSummary::e2e_ns);
  // What all have in common tells none apart.
  Dimensions common = slowest.front()->dimensions;
  for (const RequestSummary* request : slowest) {
    std::erase_if(common,
                  [&](auto& it) { return std::ranges::count(request->dimensions, it) == 0; });
  }
  Sheet sheet("requests", {{"Request", Column::name},
                           "Outcome",
                           "Arrived",
                           "Prompt",
                           "Output",
                           "First token",
                           "End to end",
                           "Energy",
                           "Largest part",
                           {"Its time", Column::picture}});
  for (const RequestSummary* request : slowest) {
    if (sheet.size() >= requests_always_listed && sheet.bytes() > room_bytes) break;
    Dimensions own = request->dimensions;
    std::erase_if(own, [&](auto& it) { return std::ranges::count(common, it) > 0; });
    std::array<double, cause_keys.size()> parts{};
    std::ranges::transform(request->by_cause_ns, parts.begin(),
                           [](Nanos it) { return static_cast<double>(it); });
    const Nanos arrival = request->arrival - summary.sources[request->source].source.start;
    sheet.add(
        {name_cell(request->id.empty() ? "(no id)" : request->id, text::dimension_labels(own)),
         std::string(outcome_names[static_cast<std::size_t>(request->outcome)]),
         text::exact_seconds(arrival - arrival % millisecond, 3),
         text::number(request->tokens.prompt), text::number(request->tokens.output),
         or_unknown(request->ttft_ns, text::duration),
         (request->outcome == Outcome::unfinished ? ">" : "") + text::duration(request->e2e_ns),
         charge(joules_of(request->energy), request->energy && request->energy->is_partial,
                text::joules),
         request->e2e_ns > 0 ? std::string(text::cause_label(request->largest_cause())) : unknown,
         bar(parts, static_cast<double>(request->e2e_ns))});
  }
  sheet.leave_out(slowest.size() - sheet.size());
  std::array<std::string_view, cause_keys.size()> labels;
  for (std::size_t at = 0; at < labels.size(); ++at)
    labels[at] = text::cause_label(static_cast<Cause>(at));
  return key(labels) + sheet.render(true) +
         remark(
             "A report keeps the newest 10,000 requests and the slowest 100, and the bill covers "
             "all. --request ID explains one.");
}

}  // namespace

Markup requests(const Summary& summary, std::size_t room_bytes) {
  return titled("Bill", summary.bill.empty() ? Markup() : bill_sheet(summary)) +
         titled("The slowest first", request_sheet(summary, room_bytes)) +
         preformatted(text::engine_sections(summary, text::default_rows));
}

}  // namespace wattline::html
