#include "formats/json/job.h"

#include "model/job.h"

namespace wattline::json {
namespace {

template <typename Item>
Json list_or_words(const std::vector<Item>& items, Nesting nesting) {
  Json list = items;
  if (nesting == Nesting::nested) return list;
  std::string words;
  for (const Json& item : list) {
    words +=
        (words.empty() ? "" : " ") + (item.is_string() ? item.get<std::string>() : item.dump());
  }
  return words;
}

Json straggler_row(const JobSummary& job, const Straggler& straggler, Nesting nesting) {
  const bool is_metered = straggler.energy.has_value();
  const WaitingEnergy energy = straggler.energy.value_or(WaitingEnergy{});
  const std::vector<LateStretch>& stretches = straggler.stretches;
  Json row{{"rank", straggler.rank},
           {"late_ns", straggler.late_ns},
           {"cause", straggler_cause_names[static_cast<std::size_t>(straggler.cause)]},
           {"evidence", list_or_words(straggler.evidence, nesting)},
           {"machine", or_null(straggler.machine)},
           {"source", straggler.source},
           {"group", straggler.group},
           {"group_name", or_null(job.groups[straggler.group].name)},
           {"always_late", straggler.is_always_late},
           {"since_ns", stretches.empty() ? Json() : Json(stretches.front().start)},
           {"until_ns", stretches.empty() ? Json() : Json(stretches.back().end)},
           {"first_step", or_null(straggler.first_step)},
           {"late_while_late_ns", straggler.late_while_late_ns},
           {"late_collectives", straggler.late_collectives},
           {"cost_ns", straggler.cost_ns},
           {"cost_share", straggler.cost_share},
           {"cost_j", known_if(is_metered, energy.joules)},
           {"cost_low_j", known_if(is_metered, energy.low_j)},
           {"cost_high_j", known_if(is_metered, energy.high_j)},
           {"cost_is_estimate", true},
           {"metered_ranks", energy.metered_ranks},
           {"passed_on_by", list_or_words(straggler.passed_on_by, nesting)}};
  if (nesting == Nesting::flat) return row;
  row["stretches"] = list_of(stretches, [](const LateStretch& stretch) -> Json {
    return {{"start_ns", stretch.start}, {"end_ns", stretch.end}};
  });
  return row;
}

}  // namespace

Json straggler_rows(const Summary& summary, Nesting nesting) {
  if (!summary.job) return Json::array();
  return list_of(summary.job->stragglers, [&](const Straggler& straggler) {
    return straggler_row(*summary.job, straggler, nesting);
  });
}

Json group_rows(const Summary& summary, Nesting nesting) {
  if (!summary.job) return Json::array();
  return list_of(summary.job->groups, [&](const JobGroup& group) -> Json {
    return {{"name", or_null(group.name)},
            {"ranks", list_or_words(group.ranks, nesting)},
            {"collectives", group.collectives},
            {"waiting_ns", known_if(group.collectives > 0, group.waiting_ns)},
            {"transfer_ns", known_if(group.collectives > 0, group.transfer_ns)}};
  });
}

Json rank_rows(const Summary& summary) {
  if (!summary.job) return Json::array();
  return list_of(summary.job->ranks, [](const JobRank& rank) -> Json {
    return {{"rank", rank.rank},
            {"machine", or_null(rank.machine)},
            {"source", rank.source},
            {"cycles", std::max<std::size_t>(rank.cycles.size(), 1)},
            {"collectives", rank.collectives},
            {"matched", rank.matched},
            {"waiting_ns", known_if(rank.matched > 0, rank.waiting_ns)},
            {"transfer_ns", known_if(rank.matched > 0, rank.transfer_ns)},
            {"late_ns", or_null(rank.late_ns)}};
  });
}

Json clock_rows(const Summary& summary) {
  if (!summary.job) return Json::array();
  return list_of(summary.job->clocks, [&](const ClockFit& clock) -> Json {
    return {{"source", clock.source},
            {"machine", or_null(summary.sources[clock.source].source.machine)},
            {"reference", clock.is_reference},
            {"offset_ns", clock.offset_ns},
            {"at_ns", clock.at},
            {"drift_ppm", 1e6 * clock.drift},
            {"error_ns", clock.error_ns},
            {"collectives", clock.collectives}};
  });
}

Json job_of(const Summary& summary) {
  if (!summary.job) return {};
  const JobSummary& job = *summary.job;
  return {{"name", or_null(job.name)},
          {"world_size", or_null(job.world_size)},
          {"verdict", job_verdict_names[static_cast<std::size_t>(job.verdict)]},
          {"why_cannot_tell", or_null(job.why_cannot_tell)},
          {"missing_ranks", job.missing_ranks},
          {"ranks", rank_rows(summary)},
          {"groups", group_rows(summary, Nesting::nested)},
          {"clocks", clock_rows(summary)}};
}

}  // namespace wattline::json
