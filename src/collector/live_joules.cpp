#include "collector/live_joules.h"

namespace wattline::collector {

using channel::Metering;

LiveJoules::LiveJoules()
    : billing_([this](EngineId id, RequestNumber request, double joules) {
        const auto found = engines_.find(id);
        if (channel::Answers* answers =
                found == engines_.end() ? nullptr : found->second.answers()) {
          channel::store_joules(*answers, request, joules);
        }
      }) {}

void LiveJoules::follow(channel::EngineReader& reader) {
  const std::vector<channel::EngineDeclaration>& declared = reader.engines();
  if (declared.empty()) return;
  for (std::vector<EngineId>& ids = ids_[&reader]; ids.size() < declared.size();) {
    ids.push_back(billing_.add_engine(declared[ids.size()].devices));
    Engine engine{&reader, static_cast<std::uint32_t>(ids.size()), {}};
    if (const channel::Answers* answers = engine.answers()) {
      engine.before = channel::load_energy(*answers).value_or(engine.before);
    }
    engines_.emplace(ids.back(), engine);
  }
}

void LiveJoules::add(channel::EngineReader& reader, std::uint32_t engine,
                     const ServingRecord& record) {
  const std::vector<EngineId>& ids = ids_[&reader];
  if (engine > ids.size()) follow(reader);
  if (const auto* step = std::get_if<EngineStep>(&record)) billing_.add(ids[engine - 1], *step);
  if (const auto* end = std::get_if<RequestEnd>(&record)) billing_.add(ids[engine - 1], *end);
}

void LiveJoules::remove(channel::EngineReader& reader) {
  const auto removed = ids_.extract(&reader);
  if (!removed) return;
  for (const EngineId id : removed.mapped()) {
    if (channel::Answers* answers = engines_.at(id).answers()) {
      answers->metering = Metering::unmetered;
    }
    engines_.erase(id);
    billing_.remove_engine(id);
  }
}

void LiveJoules::store_figures(EngineId id, const Engine& engine) const {
  const std::optional<energy::LiveBilling::Figures> found = billing_.figures(id);
  if (!found) return;
  channel::EngineEnergy sum{engine.before.joules + found->joules, engine.before.output_tokens,
                            found->last_second_j, found->last_second_tokens,
                            found->costs ? found->costs : engine.before.costs};
  accumulate(sum.output_tokens, found->output_tokens);
  channel::store_energy(*engine.answers(), sum);
}

void LiveJoules::answer(Nanos now, bool polled) {
  const bool has_stopped = std::exchange(was_polled_, polled) && !polled;
  if (engines_.empty()) return;
  for (const auto& [id, engine] : engines_) {
    billing_.await_step(id, has_stopped ? 0 : engine.reader->oldest_open_step(engine.number));
  }
  const bool has_changed = has_stopped ? billing_.flush(now) : billing_.settle(now);
  for (const auto& [id, engine] : engines_) {
    channel::Answers* answers = engine.answers();
    if (!answers) continue;
    if (has_changed) store_figures(id, engine);
    // Last, so that one who stops waiting finds all that there is.
    const std::optional<bool> is_metered = polled ? billing_.is_metered(id) : false;
    answers->metering = !is_metered   ? Metering::undecided
                        : *is_metered ? Metering::metered
                                      : Metering::unmetered;
  }
}

}  // namespace wattline::collector
