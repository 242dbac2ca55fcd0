// The ranks of a job: the heat map for assets/heat.js, and the tables.
#include "formats/text/job.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "formats/html/sections.h"
#include "formats/text/units.h"

namespace wattline::html {
namespace {

constexpr std::array<std::string_view, 2> collective_parts{"transfer", "waiting for the last rank"};

template <typename Values, typename Spell>
std::string json_list(const Values& values, Spell spell) {
  std::string json;
  for (const auto& value : values) json += (json.empty() ? "" : ",") + spell(value);
  return "[" + json + "]";
}

std::string json_grid(const std::vector<std::vector<float>>& rows, Nanos unit) {
  return json_list(rows, [&](const std::vector<float>& row) {
    return "\n" + json_list(row, [&](float time) -> std::string {
             if (!std::isfinite(time)) return "null";
             const double value = time / static_cast<double>(unit);
             return std::abs(value) < 99.5 ? fmt::format("{:.3g}", value)
                                           : fmt::format("{:.0f}", value);
           });
  });
}

Markup heat_map(const JobSummary& job) {
  const HeatMap& heat = job.heat;
  if (heat.columns.empty() || (heat.late_ns.empty() && heat.step_ns.empty())) return {};
  const auto rank_of = [](const auto& each) { return std::to_string(each.rank); };
  const auto columns = [](const HeatMap::Column& it) {
    return fmt::format("[{},{}]", it.first, it.count);
  };
  return tag("div class='panel scripted' id=heat",
             Markup::raw(
                 "<div class=tools><select id=heat-figure aria-label=Figure></select>"
                 "<select id=heat-rows aria-label=Rows hidden><option>All ranks"
                 "<option>The 24 highest</select><output id=heat-cell aria-live=polite></output>"
                 "<span id=heat-scale></span></div>"
                 "<div id=heat-map tabindex=0 role=group aria-label='Heat map. The arrow keys "
                 "choose a cell.'>"
                 "<div id=heat-ranks></div><div id=heat-cells><canvas></canvas><i hidden></i></div>"
                 "<div id=heat-steps></div></div>")) +
         tag("noscript", remark("The heat map needs scripts.")) +
         data_block(
             "heat-data",
             fmt::format(
                 R"({{"unit":"{}","ranks":{},"stragglers":{},"columns":{},"late_us":{},"step_ms":{}}})",
                 heat.is_by_steps ? "step" : "collective", json_list(job.ranks, rank_of),
                 json_list(job.stragglers, rank_of), json_list(heat.columns, columns),
                 json_grid(heat.late_ns, microsecond), json_grid(heat.step_ns, millisecond)));
}

Markup collective_bar(Nanos transfer_ns, Nanos waiting_ns, double most_ns) {
  return bar(std::array{static_cast<double>(transfer_ns), static_cast<double>(waiting_ns)},
             most_ns);
}

template <typename Part>
double most_in_collectives(const std::vector<Part>& parts) {
  double most = 0;
  for (const Part& each : parts) {
    most = std::max(most,
                    static_cast<double>(each.transfer_ns) + static_cast<double>(each.waiting_ns));
  }
  return most;
}

Markup straggler_sheet(const JobSummary& job) {
  Sheet sheet("stragglers", {{"Straggler", Column::name},
                             {"Host", Column::words},
                             {"Cause", Column::words},
                             "Late",
                             "While late",
                             "Cost",
                             "Energy"});
  for (const Straggler& each : job.stragglers) {
    sheet.offer({name_cell("rank " + std::to_string(each.rank)), each.machine,
                 std::string(text::cause_in_words(each.cause)), text::signed_duration(each.late_ns),
                 text::signed_duration(each.late_while_late_ns), "~" + text::duration(each.cost_ns),
                 each.energy ? "~" + text::joules(each.energy->joules) : unknown});
  }
  return sheet.size() < 2
             ? Markup()
             : sheet.render() +
                   remark(
                       "Each cost is estimated for that straggler alone, so they do not add up.");
}

Markup rank_sheet(const JobSummary& job) {
  std::map<std::size_t, const ClockFit*> clocks;
  for (const ClockFit& clock : job.clocks) clocks[clock.source] = &clock;
  std::vector<const JobRank*> latest;
  latest.reserve(job.ranks.size());
  for (const JobRank& rank : job.ranks) latest.push_back(&rank);
  std::ranges::stable_sort(latest, std::greater{}, &JobRank::late_ns);
  const double most_ns = most_in_collectives(job.ranks);
  Sheet sheet("ranks", {{"Rank", Column::name},
                        {"Host", Column::words},
                        "Late",
                        "Matched",
                        "Transfer",
                        "Waiting",
                        {"In collectives", Column::picture},
                        "Clock ahead",
                        "Drift",
                        "Clock error"});
  for (const JobRank* rank : latest) {
    const bool is_known = rank->matched > 0;
    Row row{
        name_cell("rank " + std::to_string(rank->rank)),
        rank->machine,
        or_unknown(rank->late_ns, text::signed_duration),
        text::number(rank->matched) +
            (rank->matched == rank->collectives ? "" : " of " + text::number(rank->collectives)),
        is_known ? text::duration(rank->transfer_ns) : unknown,
        is_known ? text::duration(rank->waiting_ns) : unknown,
        collective_bar(rank->transfer_ns, rank->waiting_ns, most_ns)};
    if (const auto found = clocks.find(rank->source); found != clocks.end() && clocks.size() > 1) {
      const ClockFit& clock = *found->second;
      if (clock.is_reference) {
        row.emplace_back("reference");
      } else {
        const double ppm = std::abs(clock.drift) < 0.05e-6 ? 0 : 1e6 * clock.drift;  // Never -0.0.
        row.insert(row.end(), {text::signed_duration(clock.offset_ns),
                               fmt::format("{:.1f} ppm", ppm), text::duration(clock.error_ns)});
      }
    }
    sheet.offer(std::move(row));
  }
  return (most_ns > 0 ? key(collective_parts) : Markup()) + sheet.render();
}

Markup group_sheet(const JobSummary& job) {
  const double most_ns = most_in_collectives(job.groups);
  Sheet sheet("groups", {{"Group", Column::name},
                         "Ranks",
                         "Collectives",
                         "Transfer",
                         "Waiting",
                         {"A rank's mean", Column::picture}});
  for (const JobGroup& group : job.groups) {
    if (group.collectives == 0) continue;
    sheet.offer({name_cell(text::job_group_label(group),
                           group.name.empty() ? "" : text::ranks_label(group.ranks)),
                 text::number(group.ranks.size()), text::number(group.collectives),
                 text::duration(group.transfer_ns), text::duration(group.waiting_ns),
                 collective_bar(group.transfer_ns, group.waiting_ns, most_ns)});
  }
  return sheet.render();
}

}  // namespace

Markup ranks(const Summary& summary) {
  if (!summary.job) return {};
  const JobSummary& job = *summary.job;
  Markup top = tag("p", text::describe_verdict(summary)) + heat_map(job);
  if (std::ranges::all_of(job.ranks, [](const JobRank& it) { return it.matched == 0; })) return top;
  return top + titled("Stragglers", straggler_sheet(job)) +
         titled("Waiting and transfer, the latest rank first", rank_sheet(job)) +
         remark("Late is a rank's mean delay behind the median of the others at a collective. " +
                text::describe_clocks(summary)) +
         titled("Process groups", group_sheet(job));
}

}  // namespace wattline::html
