#include "api/serving/engines.h"

#include "api/serving/lookup.h"
#include "probe/gate.h"
#include "probe/process.h"

namespace wattline::api::serving {
namespace {

// By handle. In a fork, one may be the parent's. Changes need the set-up lock.
constinit std::array<std::atomic<Engine*>, channel::most_engines + 1> made_engines{};
// The epoch in which the channel had no room for it, so that it does not ask on every call.
constinit std::array<std::atomic<std::uint32_t>, channel::most_engines + 1> engine_refused_in{};

Engine* make_engine(const EngineIdentity& identity, probe::Process& process) {
  const std::lock_guard lock(probe::setup_mutex());
  Engine* before = made_engines[identity.id];
  if (before && &before->process == &process) return before;
  auto writer = channel::EngineWriter::add(process.writer(), identity.model, identity.dimensions,
                                           identity.devices);
  const auto other = writer ? writer->add_account(identity.with_model, true) : std::nullopt;
  if (!other) return nullptr;
  const std::uint32_t forks = before ? before->generation + 1 : 0;
  return made_engines[identity.id] = new Engine(identity, process, forks, *writer, *other);
}

EngineTotals totals_of(Engine& engine) {
  EngineTotals totals{&engine.identity};
  if (const auto energy = engine.writer.energy()) totals.joules = energy->joules;
  // An account is never removed, so its texts can be copied without holding the scheduler up.
  std::vector<std::pair<const Dimensions*, AccountCounts>> ordinary;
  {
    const std::lock_guard lock(engine.mutex);
    ordinary.reserve(engine.accounts().ordinary().size());
    for (const auto& [dimensions, account] : engine.accounts().ordinary()) {
      ordinary.emplace_back(&dimensions, engine.writer.counts(account));
    }
    const AccountCounts of_other = engine.writer.counts(engine.accounts().other());
    if (of_other != AccountCounts{}) {
      totals.accounts.emplace_back(engine.accounts().dimensions_of_other(), of_other);
    }
  }
  for (const auto& [dimensions, counts] : ordinary)
    totals.accounts.emplace_back(*dimensions, counts);
  return totals;
}

}  // namespace

Engine* own_engine(std::uint32_t id) noexcept {
  Engine* engine = id < made_engines.size() ? made_engines[id].load() : nullptr;
  return engine && &engine->process == probe::Process::current() ? engine : nullptr;
}

Engine* measuring_engine(wattline_engine engine) {
  if (probe::current_epoch() == 0) return nullptr;
  if (Engine* own = own_engine(engine.id)) return own;
  probe::Process* process = probe::Process::get();
  const std::uint32_t epoch = probe::current_epoch();
  if (!process || epoch == 0) return nullptr;
  const EngineIdentity& identity = known_identity(engine);
  if (engine_refused_in[engine.id] != epoch) {
    if (Engine* made = make_engine(identity, *process)) return made;
    engine_refused_in[engine.id] = epoch;
  }
  count(Loss::dropped_records);
  return nullptr;
}

Engine* engine_of(std::uint64_t handle) {
  if (handle == 0) return nullptr;
  const HandleParts parts = HandleParts::of(handle);
  Engine* engine = own_engine(parts.engine);
  if (!engine) known_identity({parts.engine});
  return engine && engine->generation == parts.generation ? engine : nullptr;
}

void change_instruments(wattline_engine engine, const InstrumentsUse& use) noexcept {
  count_if_refused([&] {
    if (Engine* own = measuring_engine(engine)) {
      const std::lock_guard lock(own->mutex);
      use(own->instruments);
    }
  });
}

wattline_status read_instruments(wattline_engine engine, const InstrumentsUse& use) noexcept {
  return call([&] {
    if (Engine* own = own_engine(engine.id)) {
      const std::lock_guard lock(own->mutex);
      return use(own->instruments);
    }
    EngineInstruments unused(known_identity(engine));
    use(unused);
  });
}

std::vector<EngineTotals> engine_totals() {
  std::vector<EngineTotals> all;
  for (std::uint32_t id = 1; id <= channel::most_engines; ++id) {
    if (Engine* own = own_engine(id)) all.push_back(totals_of(*own));
  }
  return all;
}

}  // namespace wattline::api::serving
