// The life of an engine's requests.
#include "api/serving/engine.h"

#include "probe/gate.h"
#include "probe/names.h"

namespace wattline::api::serving {
namespace {

// A request matters more than its time, so one that is bad is counted and taken as now.
Nanos given_or_now(Nanos given) {
  const Nanos now = probe::now();
  if (given == 0) return now;
  if (is_plausible(given, now)) return std::min(given, now);
  count(Loss::invalid_timestamps);
  return now;
}

}  // namespace

bool is_plausible(Nanos time, Nanos now) {
  constexpr Nanos week = second * 3'600 * 24 * 7;
  return time > std::max<Nanos>(now - week, 0) && time <= now + 60 * second;
}

Engine::Engine(const EngineIdentity& of, const probe::Process& in, std::uint32_t forks,
               const channel::EngineWriter& to, TrackId other_account)
    : identity(of),
      process(in),
      generation(forks % HandleParts::generations),
      writer(to),
      instruments(of),
      requests_(of.id, generation),
      accounts_(of, writer, other_account),
      epoch_(probe::current_epoch()) {}

void Engine::publish_stages() {
  if (!std::exchange(has_moved_, false)) return;
  const auto in = [&](Stage stage) { return in_stage_[static_cast<std::size_t>(stage)]; };
  instruments.follow(
      {in(Stage::pending), in(Stage::active), in(Stage::prefilling), in(Stage::swapped)});
}

wattline_request Engine::begin(const wattline_request_options& options) {
  const Nanos arrival = given_or_now(options.arrival_ns);
  const TrackId account = accounts_.find(options.dimensions, options.dimension_count);
  if (Request* oldest = requests_.oldest_if_full()) {
    oldest->latest = std::max(oldest->latest, probe::now());
    end(*oldest);
  }
  Request& request = requests_.add(probe::bounded(options.id), options.shares_id);
  request.account = account;
  request.arrival = request.latest = arrival;
  request.context_tokens = std::min(options.cached_tokens, options.prompt_tokens);
  request.tokens = {.prompt = options.prompt_tokens, .cached = request.context_tokens};
  ++in_stage_[static_cast<std::size_t>(Stage::pending)];
  has_moved_ = true;

  writer.count_begin(account);
  writer.count(account, request.tokens);
  writer.write(RequestBegin{account, request.number, arrival, request.id, options.prompt_tokens,
                            request.context_tokens});
  publish_stages();
  return {request.handle};
}

// What a preemption lost was paid for once already, so finding it again makes no prompt free.
void Engine::add_cached(Request& request, std::uint32_t tokens) {
  if (request.is_finished) return;
  const std::uint32_t regained = std::min(tokens, request.lost_tokens);
  const std::uint64_t cached =
      std::min<std::uint64_t>(tokens - regained, request.tokens.prompt - request.tokens.cached);
  request.lost_tokens -= regained;
  accumulate(request.context_tokens, static_cast<std::uint32_t>(regained + cached));
  request.tokens.cached += cached;
  writer.count(request.account, {.cached = cached});
}

void Engine::preempt(Request& request, bool swapped, Nanos time) {
  if (request.is_finished) return;
  if (!swapped) accumulate(request.lost_tokens, std::exchange(request.context_tokens, 0));
  move(request, swapped ? Stage::swapped : Stage::pending);
  request.latest = std::max(request.latest, given_or_now(time));
  ++request.tokens.preemptions;
  writer.count(request.account, {.preemptions = 1});
  instruments.count_preemption();
  // The record of a step that is still open would otherwise seem to take the request again.
  request.preempted_in = request.newest_step;
  request.has_held_preemption = true;
  if (request.open_steps == 0) write_preemption(request);
  publish_stages();
}

void Engine::write_preemption(Request& request) {
  request.has_held_preemption = false;
  writer.write(Preemption{request.account, request.number, request.latest});
}

void Engine::finish(Request& request, Outcome outcome, Nanos time) {
  if (request.is_finished) return count(Loss::requests_finished_twice);
  request.is_finished = true;
  request.outcome = outcome;
  request.latest = std::max(request.latest, given_or_now(time));
  if (request.open_steps == 0) end(request);
  publish_stages();
}

void Engine::end(Request& request) {
  request.is_finished = true;
  request.has_held_preemption = false;
  move(request, Stage::ended);
  if (request.outcome == Outcome::unfinished) {
    count(Loss::unfinished_requests);
  } else {
    instruments.record(WATTLINE_END_TO_END_TIME, request.latest - request.arrival);
  }
  if (const auto each = request.time_per_output_token()) {
    instruments.record(WATTLINE_TIME_PER_OUTPUT_TOKEN, *each);
  }
  writer.count_end(request.account, request.outcome);
  // Nothing counts the steps that ran at level off, and no later one has left a gap for them.
  const bool lacks_steps =
      request.steps > 0 && request.latest > last_end_ && epoch_ != probe::current_epoch();
  writer.write(RequestEnd{request.account, request.number, request.arrival, request.latest,
                          request.id, request.outcome, request.tokens,
                          request.steps + (lacks_steps ? 1 : 0), request.first_step,
                          request.first_token, request.last_token});
  requests_.retire(request);
}

}  // namespace wattline::api::serving
