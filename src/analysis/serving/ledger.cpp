#include "analysis/serving/ledger.h"

#include <bit>

namespace wattline::serving {
namespace {

constexpr std::size_t most_held_steps = 8'192;
constexpr std::size_t most_held_others = 131'072;  // Parts, preemptions and ends.
constexpr std::size_t others_timed_at_once = most_held_others / 4;
// Each keeps its request in memory, which is as large as 15 parts.
constexpr std::size_t most_held_ends = 16'384;
constexpr Nanos sensors_delay = 10 * second;
// Past so many engines, each remembers few of its steps.
constexpr std::size_t many_engines = 256;
constexpr std::size_t few_steps = 16;

double throttled_share(const Slowdown& slowdown, const StepTimes& times, double expected_ns,
                       Nanos length) {
  if (slowdown.most <= 0) return 0;
  if (!times.knows_full_speed()) return slowdown.by_clock;
  return std::clamp(1 - expected_ns / static_cast<double>(length), 0.0, slowdown.most);
}

void add_prefiller(Turn& turn, const StepPart& part, const Request& request) {
  turn.prefill_tokens += part.prefill_tokens;
  auto& [most, next] = turn.most_prefill;
  if (part.prefill_tokens <= next.tokens) return;
  next = {part.request, part.prefill_tokens, request.id};
  if (next.tokens > most.tokens) std::swap(most, next);
}

}  // namespace

Ledger::Ledger(const Tracks& tracks, LedgerOptions options, Losses& losses)
    : tracks_(tracks),
      options_(std::move(options)),
      throttles_(std::make_shared<ThrottleLog>(tracks, options_.log)),
      bill_(tracks, options_.groups_late ? std::nullopt : std::optional(options_.group_by),
            options_.window, losses) {}

Ledger::Ledger(Ledger& original, Losses& losses)
    : tracks_(original.tracks_),
      options_(original.options_),
      throttles_(original.throttles_),
      bill_(original.bill_, losses),
      engines_(original.engines_),
      has_abandoned_(original.has_abandoned_),
      has_late_steps_(original.has_late_steps_),
      held_(original.held_),
      held_steps_(original.held_steps_),
      held_parts_(original.held_parts_),
      sensed_steps_(original.sensed_steps_) {
  FlatMap<const Turn*> turns;
  for (auto& [track, engine] : engines_) {
    engine.timeline.take_over_from(original.engines_.at(track).timeline, turns);
  }
  for (HeldStep& step : held_steps_) {
    step.engine = &engines_.at(step.engine->track);
    step.turn = turns[std::bit_cast<std::uintptr_t>(step.turn)];
  }
  requests_.copy_held_from(original.requests_);
  const auto take_over = [&](Request*& request) {
    if (request) request = requests_.find(request->engine, request->number);
  };
  for (Held& each : held_) take_over(each.request);
  for (HeldPart& each : held_parts_) take_over(each.request);
}

Ledger::Engine& Ledger::engine_at(TrackId track) {
  Engine& engine = engines_[track];
  engine.track = track;
  return engine;
}

Request& Ledger::request_of(TrackId engine, TrackId account, RequestNumber number) {
  Request* request = requests_.find(engine, number);
  if (!request) {
    request = &requests_.add(engine, account, number);
    bill_.open(*request, number <= engine_at(engine).abandoned_up_to);
  }
  request->last_record = records_;
  return *request;
}

energy::Charge* Ledger::charge_of(TrackId engine, RequestNumber number) {
  Request* request = requests_.find(engine, number);
  return request ? &request->charge : nullptr;
}

void Ledger::settle_listing(Request& request) const {
  request.is_listed = options_.window.contains(request.arrival);
  request.is_sought = options_.sought == request.id.str();
}

void Ledger::see(const RequestBegin& record) {
  Request& request = request_of(tracks_[record.account].parent, record.account, record.number);
  if (request.has_end || std::exchange(request.has_begin, true)) return;
  request.id = std::string(record.id);
  request.arrival = record.arrival;
  request.untimed->seen.prompt = record.prompt_tokens;
  request.untimed->seen.cached = record.cached_tokens;
  request.untimed->causes.arrive(record.arrival, engine_at(request.engine).timeline);
}

void Ledger::see(const Preemption& record) {
  Request& request = request_of(tracks_[record.account].parent, record.account, record.number);
  if (request.has_end) return;
  ++request.untimed->seen.preemptions;
  ++request.held;
  held_.push_back({&request, record.time});
}

void Ledger::see(const EngineStep& record) {
  Engine& engine = engine_at(record.engine);
  const std::uint64_t missing = engine.timeline.missing_steps();
  const Nanos before = engine.timeline.at(end_of_time).time;
  Turn& turn = engine.timeline.add(record);
  const Window& window = options_.window;
  if (window.contains(turn.began)) ++engine.summary.steps;
  if (turn.follows_missing && before < window.to && turn.start.time >= window.from) {
    accumulate(engine.summary.missing_steps, turn.missing_before - missing);
    bill_.lack_steps_in_window(record.engine);
  }
  Terms work{{1}};
  for (const StepPart& part : record.parts) {
    Request& request = request_of(record.engine, part.account, part.request);
    if (!request.has_end) request.see(part, turn.end);
    if (part.prefill_tokens > 0) add_prefiller(turn, part, request);
    bill_.see(part);
    work.add(Terms::in(part));
    ++request.held;
    held_parts_.push_back({&request, part, turn.began});
  }
  ++engine.held_steps;
  held_steps_.push_back({&engine, &turn, work, record.parts.size(), record.number == 1});
  held_.emplace_back();
}

void Ledger::see(const RequestEnd& record) {
  Request& request = request_of(tracks_[record.account].parent, record.account, record.number);
  if (request.has_end) return;
  request.see(record);
  settle_listing(request);
  bill_.end(request);
  ++request.held;
  held_.push_back({&request});
}

void Ledger::see(const AccountTotal& record) {
  engine_at(tracks_[record.account].parent);
  bill_.add(record);
}

void Ledger::add(const ServingRecord& record) {
  while (held_steps_.size() > most_held_steps ||
         held_.size() - held_steps_.size() > most_held_ends ||
         held_.size() + held_parts_.size() > most_held_others) {
    time_oldest();
  }
  if (requests_.is_due_for_pruning()) {
    const std::size_t most_open = (engines_.size() > 1 ? 2 : 1) * Requests::most_open_in_engine;
    requests_.prune(most_open, [&](const Request& request) {
      RequestNumber& highest = engine_at(request.engine).abandoned_up_to;
      highest = std::max(highest, request.number);
      bill_.abandon(request);
      has_abandoned_ = true;
    });
  }
  ++records_;
  std::visit([&](const auto& each) { see(each); }, record);
}

void Ledger::add(const Sample& sample) {
  throttles_->add(sample);
  // A quiet engine's steps are held for longer than the readings are.
  while (sensed_steps_ < held_steps_.size() &&
         held_steps_[sensed_steps_].turn->end < sample.time - sensors_delay) {
    sense_next_step();
  }
}

void Ledger::sense_next_step() {
  HeldStep& step = held_steps_[sensed_steps_++];
  step.slowdown = throttles_->during(step.engine->track, {step.turn->began, step.turn->end});
}

// A request does not wait between two steps while a longer one of its own runs.
void Ledger::join_nested_parts() {
  for (const HeldPart& each : held_parts_) each.request->earliest = end_of_time;
  for (auto each = held_parts_.rbegin(); each != held_parts_.rend(); ++each) {
    each->from = each->request->earliest = std::min(each->request->earliest, each->from);
  }
}

void Ledger::time_oldest() {
  std::size_t records = 0;
  std::size_t steps = 0;
  std::map<Engine*, std::size_t> taught;  // With how many steps.
  for (std::size_t parts = 0; records < held_.size() && steps < StepTimes::most_remembered &&
                              records - steps < most_held_ends / 4 &&
                              records + parts < others_timed_at_once;) {
    if (held_[records++].request) continue;
    if (sensed_steps_ == steps) sense_next_step();
    const HeldStep& step = held_steps_[steps++];
    parts += step.parts;
    ++taught[step.engine];
  }
  bool has_overlap = false;
  for (const auto& [engine, its_steps] : taught) {
    has_overlap |= engine->timeline.has_overlap();
    engine->timeline.settle(its_steps);
  }
  if (has_overlap) join_nested_parts();
  for (std::size_t at = 0; at < steps; ++at) {
    const HeldStep& step = held_steps_[at];
    if (step.parts == 0) continue;
    const double at_top_clock =
        static_cast<double>(step.turn->gpu_ns) * (1 - step.slowdown.by_clock);
    step.engine->times.add(step.work, at_top_clock, step.is_first || step.slowdown.most > 0);
  }
  const std::size_t keep = engines_.size() > many_engines ? few_steps : StepTimes::most_remembered;
  for (const auto& [engine, its_steps] : taught) engine->times.fit(keep);

  for (; records > 0; --records, held_.pop_front()) {
    if (held_.front().request) {
      time_record(held_.front());
      continue;
    }
    time_step(held_steps_.front());
    held_steps_.pop_front();
  }
  sensed_steps_ -= steps;
  for (const auto& [engine, its_steps] : taught) {
    engine->timeline.keep_last(engine->held_steps + keep);
  }
}

void Ledger::time_step(const HeldStep& step) {
  Engine& engine = *step.engine;
  const Turn& turn = *step.turn;
  --engine.held_steps;
  const Terms& prices = engine.times.prices();
  const double total = prices.total_ns(step.work);
  const PricedStep priced{turn, engine.timeline.at_begin_of(turn), total,
                          prices.prefill_ns(step.work),
                          throttled_share(step.slowdown, engine.times, total, turn.gpu_ns)};
  const bool is_billed = options_.window.contains(turn.began);
  if (is_billed) accumulate(engine.summary.busy_ns, turn.gpu_ns);
  has_late_steps_ |= turn.is_late;
  Shares shares(turn.gpu_ns, total);
  for (std::size_t left = step.parts; left > 0; --left, held_parts_.pop_front()) {
    const auto& [request, part, from] = held_parts_.front();
    const Terms work = Terms::in(part);
    const double prefill = prices.prefill_ns(work);
    const double fixed = prices.of[Terms::step] / static_cast<double>(step.parts);
    const Nanos time =
        left == 1 ? shares.rest() : shares.take(fixed + prefill + prices.decode_ns(work));
    request->gpu_ns += time;
    if (is_billed) {
      request->billed_ns += time;
      bill_.add_time(part.account, time);
      if (turn.is_late) bill_.lack_steps(part.account);
    }
    if (!request->is_timed()) {
      request->untimed->causes.take_part(part, prefill, from, priced, engine.timeline);
    }
    --request->held;
  }
}

void Ledger::time_record(const Held& held) {
  Request& request = *held.request;
  const Timeline& timeline = engine_at(request.engine).timeline;
  --request.held;
  if (held.time != 0) return request.untimed->causes.preempt(held.time, timeline);
  request.time(timeline);
  const Window& window = options_.window;
  if (request.may_lack_steps && request.arrival < window.to && request.end >= window.from) {
    bill_.lack_steps(request.account);
  }
}

void Ledger::finish(const energy::Billing* meters, Summary& part) { add_to(meters, part, true); }

void Ledger::so_far(const energy::Billing* meters, Summary& part, const std::set<TrackId>* living) {
  Ledger copy(*this, part.losses);
  copy.bill_.end_all_but(living);
  copy.add_to(meters, part, false);
}

void Ledger::add_to(const energy::Billing* meters, Summary& part, bool has_ended) {
  while (!held_.empty()) time_oldest();
  SourceStatus& status = part.sources.front().status;
  for (Request* request : requests_.open()) {
    if (!bill_.leave_unfinished(*request) || !request->has_begin || !has_ended) continue;
    request->give_up_at(status.end);
    settle_listing(*request);
    request->time(engine_at(request->engine).timeline);
  }
  const double idle_per_ns = bill_.finish(meters, options_.spreads_idle, has_ended, part);
  const std::vector<const Request*> kept = requests_.listed();
  part.requests.reserve(kept.size());
  for (const Request* request : kept) {
    RequestSummary& listed = part.requests.emplace_back(request->summary(tracks_));
    if (!meters) continue;
    listed.energy =
        meters->of_request(request->engine, request->charge, request->steps, request->number);
    if (!listed.energy) continue;
    listed.energy->spread_idle_j = idle_per_ns * static_cast<double>(request->billed_ns);
    listed.energy->joules += listed.energy->spread_idle_j;
    listed.energy->is_partial |= request->may_lack_steps;
  }
  for (auto& [track, engine] : engines_) {
    engine.summary.model = tracks_[track].name;
    engine.summary.dimensions = tracks_[tracks_.process_of(track)].dimensions;
    if (meters) engine.summary.costs = meters->costs_of(track);
    part.engines.push_back(std::move(engine.summary));
  }
  if (has_late_steps_) {
    status.add_note({"overlap_outlasted_time",
                     "A step ran beside too many others of its engine to share all of that "
                     "time. Its requests have too little GPU time, and those beside it too much."});
  }
  if (has_abandoned_) {
    status.add_note({"too_many_open_requests",
                     "Too many requests were open at once, or their ends were dropped. The "
                     "bill counts those that had been quiet for longest, but their time is not "
                     "explained."});
  }
}

}  // namespace wattline::serving
