// The accounts' totals and the engines' joules, for Prometheus. A recording has them as its bill.
#include "api/exposition.h"
#include "api/serving/engines.h"
#include "api/serving/instruments.h"
#include "model/serving_metrics.h"

namespace wattline::api::serving {
namespace {

struct TokenFamily {
  std::uint64_t TokenCounts::* field;
  const char* name;
  const char* help;
};

constexpr std::array<TokenFamily, 6> token_families{{
    {&TokenCounts::prompt, "serving_prompt_tokens", "Prompt tokens, with those that were cached."},
    {&TokenCounts::cached, "serving_cached_tokens", "Prompt tokens that needed no prefill."},
    {&TokenCounts::prefill, "serving_prefill_tokens", "Tokens prefilled, with those redone."},
    {&TokenCounts::output, "serving_output_tokens", "Output tokens."},
    {&TokenCounts::rejected, "serving_rejected_tokens", "Tokens computed and thrown away."},
    {&TokenCounts::redone, "serving_redone_tokens", "Tokens prefilled again after a preemption."},
}};

void add_account_series(DerivedSeries& all, const Dimensions& account,
                        const AccountCounts& counts) {
  const Dimensions labels = beside(account, {{"outcome", std::string()}});
  const auto add = [&](const char* name, const char* help, Dimensions own, std::uint64_t count) {
    const auto whole = static_cast<std::int64_t>(std::min<std::uint64_t>(count, INT64_MAX));
    all.emplace_back(Instrument{InstrumentKind::counter, name, "", help, std::move(own)},
                     Measurement{.sum = {whole}});
  };
  for (std::size_t outcome = 0; outcome < outcome_names.size(); ++outcome) {
    add("serving_requests", "Requests that have ended.",
        with_defaults(labels, {{"outcome", std::string(outcome_names[outcome])}}),
        counts.ended[outcome]);
  }
  for (const auto& [field, name, help] : token_families)
    add(name, help, labels, counts.tokens.*field);
}

DerivedSeries derived_series() {
  DerivedSeries all;
  for (const EngineTotals& engine : engine_totals()) {
    const Dimensions common = series_dimensions(*engine.identity);
    for (const auto& [own, counts] : engine.accounts) {
      if (counts != AccountCounts{}) add_account_series(all, with_defaults(own, common), counts);
    }
    if (!engine.joules) continue;
    all.emplace_back(
        Instrument{InstrumentKind::counter, "serving_energy", "joules",
                   "Energy above idle, as far as the meter's readings are in.", common},
        Measurement{.sum = {.real = *engine.joules}});
  }
  return all;
}

[[gnu::constructor]] void expose_derived_series() { expose_also(derived_series); }

}  // namespace
}  // namespace wattline::api::serving
