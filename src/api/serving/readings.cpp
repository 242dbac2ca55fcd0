// The functions of c/serving.h that read a request, and an engine's totals and energy.
#include <cmath>

#include "api/serving/lookup.h"
#include "channel/clock.h"
#include "channel/system.h"

using namespace wattline;

namespace wattline::api::serving {
namespace {

constexpr double joules_per_kwh = 3.6e6;

// Gives what `read` makes of the request under its engine's lock.
template <typename Read>
auto read_request(wattline_request handle, const Read& read) {
  if (Engine* engine = engine_of(handle.id)) {
    const std::lock_guard lock(engine->mutex);
    if (const Request* request = engine->requests().find(handle.id)) return read(*engine, *request);
  }
  throw Refusal(WATTLINE_UNAVAILABLE,
                "the request was not measured, or is not among its engine's last " +
                    std::to_string(channel::remembered_requests) + " finished ones");
}

wattline_request_metrics request_metrics(const Engine& /*engine*/, const Request& request) {
  const auto since_arrival = [&](Nanos time) { return time == 0 ? -1 : time - request.arrival; };
  const bool has_ended = request.stage == Stage::ended;
  return {
      .outcome = static_cast<wattline_outcome>(has_ended ? request.outcome : Outcome::unfinished),
      .prompt_tokens = request.tokens.prompt,
      .cached_tokens = request.tokens.cached,
      .output_tokens = request.tokens.output,
      .rejected_tokens = request.tokens.rejected,
      .redone_tokens = request.tokens.redone,
      .preemptions = request.tokens.preemptions,
      .queue_ns = since_arrival(request.first_step),
      .ttft_ns = since_arrival(request.first_token),
      .tpot_ns = request.time_per_output_token().value_or(-1),
      .e2e_ns = since_arrival(has_ended ? request.latest : 0)};
}

wattline_request_energy energy_of(wattline_request handle, Nanos wait) {
  struct Copy {
    const channel::EngineWriter& writer;
    RequestNumber number;
    bool has_ended;
    RequestWork work;
    double prefill_tokens;
  };
  const Copy request = read_request(handle, [](const Engine& engine, const Request& found) {
    return Copy{engine.writer, found.number, found.stage == Stage::ended, found.work,
                static_cast<double>(found.tokens.prefill)};
  });

  const auto clock = [] { return channel::read_system_clock(CLOCK_MONOTONIC); };
  const Nanos deadline = clock() + std::min(wait, end_of_time);
  while (request.has_ended) {
    // Asked first, since a collector answers before it leaves.
    const bool may_come = request.writer.is_metered();
    if (const auto joules = request.writer.joules_of(request.number)) return {.joules = *joules};
    const Nanos left = deadline - clock();
    if (!may_come || left <= 0) break;
    channel::sleep_for(std::min(left, 2 * millisecond));
  }

  const auto energy = request.writer.is_metered() ? request.writer.energy() : std::nullopt;
  if (!energy || !energy->costs) {
    throw Refusal(WATTLINE_UNAVAILABLE,
                  "the request's energy is not known: that needs a recording with a meter, and "
                  "enough steps to show what tokens cost");
  }
  const TokenCosts& costs = *energy->costs;
  return {.joules = costs.step_j * request.work.steps +
                    costs.prefill_token_j * request.prefill_tokens +
                    costs.decode_token_j * request.work.decode_tokens +
                    costs.prefill_context_j * request.work.prefill_context +
                    costs.decode_context_j * request.work.decode_context,
          .is_estimate = true};
}

void add_counts(wattline_engine_metrics& metrics, const AccountCounts& counts) {
  metrics.completed += counts.ended[WATTLINE_COMPLETED];
  metrics.cancelled += counts.ended[WATTLINE_CANCELLED];
  metrics.failed += counts.ended[WATTLINE_FAILED];
  metrics.unfinished += counts.ended[WATTLINE_UNFINISHED];
  metrics.prompt_tokens += counts.tokens.prompt;
  metrics.cached_tokens += counts.tokens.cached;
  metrics.prefill_tokens += counts.tokens.prefill;
  metrics.output_tokens += counts.tokens.output;
  metrics.rejected_tokens += counts.tokens.rejected;
  metrics.redone_tokens += counts.tokens.redone;
  metrics.preemptions += counts.tokens.preemptions;
}

wattline_engine_metrics totals_and_states(wattline_engine handle) {
  wattline_engine_metrics metrics{};
  Engine* engine = own_engine(handle.id);
  if (!engine) {
    EngineInstruments(known_identity(handle)).read(metrics);
    return metrics;
  }
  const std::lock_guard lock(engine->mutex);
  engine->instruments.read(metrics);
  metrics.steps = engine->steps();
  add_counts(metrics, engine->writer.counts(engine->accounts().other()));
  for (const auto& [dimensions, account] : engine->accounts().ordinary()) {
    add_counts(metrics, engine->writer.counts(account));
  }
  return metrics;
}

wattline_engine_energy energy_per_token(wattline_engine handle, double price_per_kwh) {
  known_identity(handle);
  if (price_per_kwh < 0 || std::isinf(price_per_kwh)) {
    throw Error("price_per_kwh must be finite and not negative");
  }
  const Engine* engine = own_engine(handle.id);
  const auto energy = engine ? engine->writer.energy() : std::nullopt;
  if (!energy) {
    throw Refusal(WATTLINE_UNAVAILABLE,
                  "the engine's energy is not known: that needs a recording with a meter");
  }
  const auto per_token = [](double joules, std::uint64_t tokens) {
    return tokens == 0 ? std::nan("") : joules / static_cast<double>(tokens);
  };
  const double each_j = per_token(energy->joules, energy->output_tokens);
  return {.joules = energy->joules,
          .output_tokens = energy->output_tokens,
          .joules_per_output_token = each_j,
          .live_joules_per_output_token =
              engine->writer.is_metered()
                  ? per_token(energy->last_second_j, energy->last_second_tokens)
                  : std::nan(""),
          .cost_per_million_output_tokens = each_j * 1e6 / joules_per_kwh * price_per_kwh};
}

}  // namespace
}  // namespace wattline::api::serving

wattline_status wattline_request_read(wattline_request request, wattline_request_metrics* metrics) {
  WATTLINE_FORWARD(wattline_request_read, request, metrics);
  return api::call([&] {
    api::write_sized(metrics, api::serving::read_request(request, api::serving::request_metrics),
                     "metrics");
  });
}

wattline_status wattline_request_read_energy(wattline_request request, int64_t wait_ns,
                                             wattline_request_energy* energy) {
  WATTLINE_FORWARD(wattline_request_read_energy, request, wait_ns, energy);
  return api::call([&] {
    api::check_size(energy, "energy");
    if (wait_ns < 0) throw Error("wait_ns must not be negative");
    api::write_sized(energy, api::serving::energy_of(request, wait_ns), "energy");
  });
}

wattline_status wattline_engine_read(wattline_engine engine, wattline_engine_metrics* metrics) {
  WATTLINE_FORWARD(wattline_engine_read, engine, metrics);
  return api::call(
      [&] { api::write_sized(metrics, api::serving::totals_and_states(engine), "metrics"); });
}

wattline_status wattline_engine_read_energy(wattline_engine engine, double price_per_kwh,
                                            wattline_engine_energy* energy) {
  WATTLINE_FORWARD(wattline_engine_read_energy, engine, price_per_kwh, energy);
  return api::call([&] {
    api::write_sized(energy, api::serving::energy_per_token(engine, price_per_kwh), "energy");
  });
}
