#include "formats/json/serving.h"

#include "formats/json/rows.h"
#include "model/bill.h"
#include "model/engine_metrics.h"

namespace wattline::json {
namespace {

Json token_keys(const TokenCounts& tokens) {
  return {{"prompt_tokens", tokens.prompt},     {"cached_tokens", tokens.cached},
          {"prefill_tokens", tokens.prefill},   {"output_tokens", tokens.output},
          {"rejected_tokens", tokens.rejected}, {"redone_tokens", tokens.redone},
          {"preemptions", tokens.preemptions}};
}

Json charge_keys(const std::optional<RequestEnergy>& energy, const Tariff& tariff) {
  const bool is_known = energy.has_value();
  const RequestEnergy charged = energy.value_or(RequestEnergy{});
  return {{"energy_j", known_if(is_known, charged.joules)},
          {"spread_idle_j", known_if(is_known, charged.spread_idle_j)},
          {"energy_is_partial", known_if(is_known, charged.is_partial)},
          {"cost", or_null(at_rate(joules_of(energy), tariff.price))},
          {"co2e_g", or_null(at_rate(joules_of(energy), tariff.co2e_grams))}};
}

Json request_row(const RequestSummary& request, const Tariff& tariff) {
  Json row{{"id", request.id},
           {"dimensions", dimensions_of(request.dimensions)},
           {"source", request.source},
           {"outcome", outcome_names[static_cast<std::size_t>(request.outcome)]},
           {"arrival_ns", request.arrival}};
  row.update(token_keys(request.tokens));
  row.update(Json{{"steps", request.steps},
                  {"queue_ns", or_null(request.queue_ns)},
                  {"ttft_ns", or_null(request.ttft_ns)},
                  {"tpot_ns", or_null(request.tpot_ns)},
                  {"e2e_ns", request.e2e_ns},
                  {"gpu_ns", request.gpu_ns}});
  row.update(charge_keys(request.energy, tariff));
  const auto cause = static_cast<std::size_t>(request.largest_cause());
  row["cause"] = known_if(request.e2e_ns > 0, cause_keys[cause]);
  for (std::size_t at = 0; at < cause_keys.size(); ++at) {
    row["in_" + std::string(cause_keys[at]) + "_ns"] = request.by_cause_ns[at];
  }
  row["stalled_behind"] = or_null(request.stalled_behind);
  return row;
}

Json bill_row(const BillTotals& totals, const Tariff& tariff) {
  Json row{{"requests", totals.requests()}};
  for (std::size_t at = 0; at < outcome_names.size(); ++at) {
    row[std::string(outcome_names[at])] = totals.counts.ended[at];
  }
  const TokenCounts& tokens = totals.counts.tokens;
  row.update(token_keys(tokens));
  row["gpu_ns"] = totals.gpu_ns;
  row["gpu_is_lower_bound"] = totals.lacks_steps;
  row.update(charge_keys(totals.energy, tariff));
  const std::optional<double> joules = joules_of(totals.energy);
  const std::optional<double> each = per_token(joules, tokens.prompt, tokens.output);
  const std::optional<double> each_output = per_token(joules, 0, tokens.output);
  row["joules_per_token"] = or_null(each);
  row["joules_per_output_token"] = or_null(each_output);
  row["cost_per_million_tokens"] = or_null(cost_per_million(each, tariff));
  row["cost_per_million_output_tokens"] = or_null(cost_per_million(each_output, tariff));
  for (const auto& [name, times] : {std::pair("ttft", &totals.ttft), {"e2e", &totals.e2e}}) {
    for (const unsigned percent : {50U, 99U}) {
      row[name + ("_p" + std::to_string(percent) + "_ns")] =
          times->count() > 0 ? Json(times->percentile(percent)) : Json();
    }
  }
  return row;
}

Json engine_row(const EngineSummary& engine) {
  const bool is_known = engine.costs.has_value();
  const TokenCosts costs = engine.costs.value_or(TokenCosts{});
  return {{"model", engine.model},
          {"dimensions", dimensions_of(engine.dimensions)},
          {"source", engine.source},
          {"steps", engine.steps},
          {"missing_steps", engine.missing_steps},
          {"busy_ns", engine.busy_ns},
          {"step_j", known_if(is_known, costs.step_j)},
          {"prefill_token_j", known_if(is_known, costs.prefill_token_j)},
          {"decode_token_j", known_if(is_known, costs.decode_token_j)},
          {"prefill_context_j", known_if(costs.prefill_context_j > 0, costs.prefill_context_j)},
          {"decode_context_j", known_if(costs.decode_context_j > 0, costs.decode_context_j)}};
}

Json speculation_rows(const Summary& summary) {
  Json rows = Json::array();
  for (const EngineMetrics& engine : engine_metrics(summary)) {
    if (engine.acceptance_by_depth.empty() && engine.by_confidence.empty()) continue;
    Json by_confidence = Json::array();
    for (const auto& [percent, drafts] : engine.by_confidence) {
      by_confidence.push_back({{"confidence", static_cast<double>(percent) / 100},
                               {"drafts", drafts.drafts},
                               {"acceptance", drafts.share()}});
    }
    rows.push_back({{"dimensions", dimensions_of(engine.dimensions)},
                    {"acceptance_by_depth", engine.acceptance_by_depth},
                    {"acceptance_by_confidence", by_confidence}});
  }
  return rows;
}

}  // namespace

Json request_rows(const Summary& summary) {
  Json rows = Json::array();
  for (const RequestSummary& request : summary.requests) {
    rows.push_back(request_row(request, summary.tariff));
  }
  return rows;
}

Json bill_rows(const Summary& summary) {
  Json rows = rows_of(summary, summary.bill, [&](const RowKey&, const BillTotals& totals) {
    return bill_row(totals, summary.tariff);
  });
  for (Json& row : rows) row.erase("name");
  return rows;
}

Json serving_of(const Summary& summary) {
  if (summary.engines.empty() && engine_metrics(summary).empty()) return {};
  Json serving{
      {"engines", Json::array()}, {"energy", nullptr}, {"speculation", speculation_rows(summary)}};
  for (const EngineSummary& engine : summary.engines) {
    serving["engines"].push_back(engine_row(engine));
  }
  if (const std::optional<ServingEnergy>& energy = summary.serving_energy) {
    serving["energy"] = {{"total_j", energy->total_j},
                         {"requests_j", energy->requests_j},
                         {"idle_j", energy->idle_j},
                         {"unattributed_j", energy->unattributed_j}};
  }
  return serving;
}

}  // namespace wattline::json
