#include "formats/text/bill.h"

#include "formats/text/units.h"
#include "model/bill.h"
#include "model/report_notes.h"

namespace wattline::text {
namespace {

class Bill {
 public:
  explicit Bill(const Summary& summary)
      : tariff_(summary.tariff), has_energy_(summary.serving_energy.has_value()) {}

  void add(std::string label, const BillTotals& totals) {
    const TokenCounts& tokens = totals.counts.tokens;
    const bool is_partial = totals.energy && totals.energy->is_partial;
    has_bound_ = has_bound_ || is_partial || totals.lacks_steps;
    const auto count = [](std::uint64_t value) { return figure(static_cast<double>(value)); };
    use_.add({label, count(totals.requests()), count(tokens.prompt), count(tokens.cached),
              count(tokens.output), (totals.lacks_steps ? ">" : "") + duration(totals.gpu_ns)});
    const std::optional<double> energy = joules_of(totals.energy);
    add_charge(std::move(label), energy, per_token(energy, tokens.prompt, tokens.output),
               is_partial);
  }

  void add_charge(std::string label, std::optional<double> energy, std::optional<double> each = {},
                  bool is_partial = false) {
    const auto cell = [&](std::optional<double> value, auto format) -> std::string {
      if (!value) return "-";
      if (!is_partial) return format(*value);
      return format(*value).starts_with('<') ? ">0" : ">" + format(*value);
    };
    Cells cells{std::move(label), cell(energy, exact_joules), cell(each, joules)};
    if (tariff_.price) {
      cells.push_back(cell(at_rate(energy, tariff_.price), significant));
      cells.push_back(cell(cost_per_million(each, tariff_), significant));
    }
    charges_.add(std::move(cells));
  }

  [[nodiscard]] std::string render() const {
    std::string out = use_.render();
    if (has_energy_) out += "\n" + charges_.render();
    if (has_bound_)
      out += paragraph(">: at least this. Some steps are missing or unmetered.", "  ");
    if (!has_energy_) return out + paragraph("Joules and cost are unknown without a meter.", "  ");
    return out + paragraph(std::string("Tokens are those of prompts and outputs together.") +
                               (tariff_.price ? "" : " --price-per-kwh adds the cost."),
                           "  ");
  }

 private:
  Tariff tariff_;
  bool has_energy_;
  bool has_bound_ = false;
  Grid use_{{"", "Requests", "Prompt", "Cached", "Output", "GPU time"}};
  Grid charges_{tariff_.price ? Cells{"", "Energy", "Per token", "Cost", "Per million tokens"}
                              : Cells{"", "Energy", "Per token"}};
};

std::string group_label(const Summary& summary, const Group& group) {
  std::string label;
  for (std::size_t at = 0; at < group.size(); ++at) {
    label += (at == 0 ? "" : " ") + dimension_label(summary.grouped_by[at], group[at]);
  }
  return label;
}

void add_groups(const Summary& summary, std::size_t most_rows, Bill& bill) {
  const Ranking<BillTotals> ranking = ranked(summary.bill);
  const auto shown = first_of(ranking, most_rows);
  std::vector<std::string> labels;
  for (const auto* row : shown) labels.push_back(group_label(summary, row->first.group));
  labels = fit_apart(labels, widest_name);
  for (std::size_t at = 0; at < shown.size(); ++at) bill.add(labels[at], shown[at]->second);
  if (shown.size() == ranking.size()) return;
  BillTotals rest;
  for (const auto* row : std::span(ranking).subspan(shown.size())) rest.merge(row->second);
  bill.add(number(ranking.size() - shown.size()) + " more (--top N)", rest);
}

}  // namespace

std::string bill_section(const Summary& summary, std::size_t most_rows) {
  if (summary.bill.empty()) return "";
  Bill bill(summary);
  std::string title = "Bill";
  for (const std::string& name : summary.grouped_by) {
    title += (&name == summary.grouped_by.data() ? " by " : ", ") + name;
  }
  const std::vector<std::size_t> missing = missing_dimensions(summary.bill);
  if (missing.size() < summary.grouped_by.size()) add_groups(summary, most_rows, bill);
  BillTotals all;
  for (const auto& [key, totals] : summary.bill) all.merge(totals);
  const bool spreads_idle = all.energy && all.energy->spread_idle_j > 0;
  bill.add("all requests", all);
  if (const std::optional<ServingEnergy>& energy = summary.serving_energy) {
    if (!spreads_idle) bill.add_charge("idle", energy->idle_j);
    bill.add_charge("unattributed", energy->unattributed_j);
    bill.add_charge("the meters' total", energy->total_j);
  }
  std::string out = bill.render();
  if (spreads_idle) {
    out += paragraph(
        "The requests' joules hold " + joules(all.energy->spread_idle_j) + " of idle, by GPU time.",
        "  ");
  }
  const std::optional<EnergyTotals> metered = total_energy(summary.sensed);
  if (summary.serving_energy && !spreads_idle && metered && metered->idle_is_estimate) {
    out += paragraph(
        "The meter did not clearly show the idle power, so the line between idle and requests is "
        "an estimate. --spread-idle does not draw it.",
        "  ");
  }
  if (note_of_shared_meter(summary)) {
    out += paragraph("The meter is shared, so a row may hold others' joules: see Findings.", "  ");
  }
  for (const std::size_t at : missing) {
    out += paragraph("No request has the dimension '" + summary.grouped_by[at] + "'.", "  ");
  }
  return section(title, out);
}

}  // namespace wattline::text
