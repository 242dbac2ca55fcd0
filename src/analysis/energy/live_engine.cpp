#include "analysis/energy/live_engine.h"

#include <utility>

namespace wattline::energy {
namespace {

// A step that stays open for longer is taken to have been leaked.
constexpr Nanos longest_open_step = 30 * second;
// Of a request's time in steps.
constexpr double most_doubtful = 0.1;

}  // namespace

void LiveEngine::add(HeldStep& step) {
  if (step.period.from >= charged_until_) return;
  step.late = charged_until_ - step.period.from;
  late_from_ = std::min(late_from_, step.period.from);
}

void LiveEngine::add(const RequestEnd& end) {
  if (ended_.size() == most_requests) {
    open_.erase(ended_.front().number);
    ended_.pop_front();
  }
  ended_.push_back({end.number, end.steps, steps_.last_end});
}

bool LiveEngine::may_be_stepping(Nanos now) const {
  if (steps_.steps.empty()) return false;
  const Nanos pause = open_.size() > ended_.size() ? 2 * second : 50 * millisecond;
  return now - steps_.last_end < pause + std::min(2 * steps_.steps.back().period.length(), second);
}

Nanos LiveEngine::unsure_from(Nanos now) const {
  const bool is_awaited = open_since_ > std::max<Nanos>(now - longest_open_step, 0);
  return is_awaited && open_since_ < steps_.last_end ? open_since_ : end_of_time;
}

void LiveEngine::doubt_those_beside_late_steps() {
  if (late_from_ == end_of_time) return;
  for (auto& [number, request] : open_) {
    request.doubtful_seconds += seconds(Period{late_from_, request.last_seen}.length());
  }
  late_from_ = end_of_time;
}

void LiveEngine::charge(std::span<const Meter::Preview* const> meters, Nanos until) {
  struct Source {
    const Meter::Preview* meter;
    std::size_t engine;
    std::span<const Turn> turns;
    Terms weights;
    double joules = 0;
  };
  doubt_those_beside_late_steps();
  // A step from before a meter's readings is not metered.
  for (const Meter::Preview* meter : meters) pass_over(meter->read.from);
  std::vector<Source> sources;
  Terms costs{};
  for (const Meter::Preview* meter : meters) {
    const std::vector<EngineTurns>& engines = meter->turns->engines();
    const auto its = std::ranges::find(engines, steps_.id, &EngineTurns::id);
    if (its == engines.end()) return;
    const auto engine = static_cast<std::size_t>(its - engines.begin());
    const auto first = std::ranges::upper_bound(
        its->turns, charged_until_, {}, [](const Turn& turn) { return turn.step->period.to; });
    sources.push_back({meter, engine, {first, its->turns.end()}, meter->model.weights(engine)});
    const Terms own = meter->model.prices(engine).above(meter->floor);
    std::ranges::transform(costs, own, costs.begin(), std::plus{});
  }
  const auto all_have = [&](std::size_t at) {
    return std::ranges::all_of(sources, [&](const Source& each) { return at < each.turns.size(); });
  };
  for (std::size_t at = 0; all_have(at); ++at) {
    const HeldStep& step = *sources.front().turns[at].step;
    if (step.period.to > until) break;
    charged_until_ = step.period.to;
    if (step.batch == 0) continue;
    const double unpaid = 1 - ratio(step.late, step.period.length());
    double joules = 0;
    for (Source& source : sources) {
      const Turn& turn = source.turns[at];
      const double gross_j = source.meter->model.gross_j(source.engine, turn);
      source.joules = unpaid * std::max(gross_j - source.meter->floor.watts * turn.seconds, 0.0);
      joules += source.joules;
    }
    count({step.period.to, joules, step.output_tokens});
    figures->costs = token_costs(costs);
    for (const HeldPart& part : step.parts) {
      Open& request = open_[part.request];
      for (const Source& source : sources) {
        request.joules += source.joules * step.share_of(part, source.weights);
      }
      ++request.steps;
      request.seconds += seconds(step.period.length());
      request.doubtful_seconds += seconds(step.late);
      request.last_seen = step.period.to;
    }
    if (open_.size() > 2 * most_requests) forget_stale();
  }
  age(charged_until_);
}

void LiveEngine::pass_over(Nanos until) {
  charged_until_ = std::max(charged_until_, std::min(until, steps_.last_end));
}

void LiveEngine::count(Recent step) {
  if (!figures) figures.emplace();
  figures->joules += step.joules;
  figures->output_tokens += step.tokens;
  if (recent_.empty() || step.time - recent_.back().time >= millisecond) {
    recent_.push_back(step);
  } else {
    recent_.back().joules += step.joules;
    recent_.back().tokens += step.tokens;
  }
}

bool LiveEngine::age(Nanos time) {
  if (!figures) return false;
  while (!recent_.empty() && recent_.front().time <= time - second) recent_.pop_front();
  const double before = std::exchange(figures->last_second_j, 0);
  figures->last_second_tokens = 0;
  for (const Recent& step : recent_) {
    figures->last_second_j += step.joules;
    figures->last_second_tokens += step.tokens;
  }
  return figures->last_second_j != before;
}

// Their ends may have been dropped.
void LiveEngine::forget_stale() {
  std::vector<Nanos> times;
  times.reserve(open_.size());
  for (const auto& [number, request] : open_) times.push_back(request.last_seen);
  const Nanos middle = median(std::move(times));
  std::erase_if(open_, [&](const auto& entry) { return entry.second.last_seen <= middle; });
}

void LiveEngine::deliver(const LiveBilling::Receiver& receiver) {
  doubt_those_beside_late_steps();
  for (; !ended_.empty() && ended_.front().due <= charged_until_; ended_.pop_front()) {
    const Ended& end = ended_.front();
    const auto entry = open_.extract(end.number);
    const Open request = entry ? entry.mapped() : Open{};
    if (request.steps >= end.steps && request.doubtful_seconds <= most_doubtful * request.seconds) {
      receiver(steps_.id, end.number, request.joules);
    }
  }
}

}  // namespace wattline::energy
