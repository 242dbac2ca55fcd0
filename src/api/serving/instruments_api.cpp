// The functions of c/serving.h for the scheduler, the caches, speculation and lanes.
#include "api/instruments.h"
#include "api/serving/engines.h"
#include "api/serving/instruments.h"
#include "model/bounds.h"
#include "probe/cuda/lanes.h"
#include "probe/names.h"

namespace wattline::api::serving {
namespace {

template <typename Use>
void change_if(bool is_valid, wattline_engine engine, const Use& use) noexcept {
  if (this_thread_if(is_valid)) change_instruments(engine, std::cref(use));
}

bool is_series_name(const char* name) { return name && *name != '\0'; }

std::string_view series_name(const char* name) {
  return cut_text(required_text(name, "name"), limits::dimension_bytes);
}

bool is_gauge_pair(std::uint64_t part, std::uint64_t total) {
  return part <= total && total <= INT64_MAX;
}

template <typename Read>
wattline_status read_times(wattline_engine engine, wattline_distribution* place, const Read& read) {
  const auto use = [&](EngineInstruments& instruments) {
    write_sized(place, distribution_of(read(instruments)), "distribution");
  };
  return read_instruments(engine, std::cref(use));
}

}  // namespace
}  // namespace wattline::api::serving

using namespace wattline;
using api::serving::change_if;
using api::serving::EngineInstruments;

void wattline_engine_tick(wattline_engine engine, const wattline_scheduler_state* state) {
  WATTLINE_FORWARD(wattline_engine_tick, engine, state);
  change_if(true, engine, [&](EngineInstruments& instruments) {
    if (!state) return instruments.tick(nullptr);
    const auto given = api::read_sized(state, "state");
    const api::serving::RequestStates states{given.pending, given.active, given.prefilling,
                                             given.swapped};
    instruments.tick(&states);
  });
}

void wattline_engine_record_phase(wattline_engine engine, const char* phase, int64_t duration_ns) {
  WATTLINE_FORWARD(wattline_engine_record_phase, engine, phase, duration_ns);
  change_if(api::serving::is_series_name(phase) && duration_ns >= 0, engine,
            [&](EngineInstruments& instruments) {
              instruments.record_phase(api::serving::series_name(phase), duration_ns);
            });
}

void wattline_engine_count(wattline_engine engine, wattline_scheduler_event event, uint32_t times) {
  WATTLINE_FORWARD(wattline_engine_count, engine, event, times);
  change_if(event >= 0 && event <= WATTLINE_GRAPH_REPLAY, engine,
            [&](EngineInstruments& instruments) { instruments.count(event, times); });
}

void wattline_engine_set_kv_blocks(wattline_engine engine, uint64_t free_blocks, uint64_t total) {
  WATTLINE_FORWARD(wattline_engine_set_kv_blocks, engine, free_blocks, total);
  change_if(api::serving::is_gauge_pair(free_blocks, total), engine,
            [&](EngineInstruments& instruments) { instruments.set_kv_blocks(free_blocks, total); });
}

void wattline_engine_set_state_slots(wattline_engine engine, uint64_t used, uint64_t total) {
  WATTLINE_FORWARD(wattline_engine_set_state_slots, engine, used, total);
  change_if(api::serving::is_gauge_pair(used, total), engine,
            [&](EngineInstruments& instruments) { instruments.set_state_slots(used, total); });
}

void wattline_engine_prefix_lookup(wattline_engine engine, uint32_t hit_tokens) {
  WATTLINE_FORWARD(wattline_engine_prefix_lookup, engine, hit_tokens);
  change_if(true, engine,
            [&](EngineInstruments& instruments) { instruments.prefix_lookup(hit_tokens); });
}

void wattline_engine_verify(wattline_engine engine, uint32_t drafts, uint32_t accepted) {
  WATTLINE_FORWARD(wattline_engine_verify, engine, drafts, accepted);
  change_if(accepted <= drafts, engine,
            [&](EngineInstruments& instruments) { instruments.verify(drafts, accepted); });
}

void wattline_engine_draft(wattline_engine engine, double confidence, bool accepted) {
  WATTLINE_FORWARD(wattline_engine_draft, engine, confidence, accepted);
  change_if(confidence >= 0 && confidence <= 1, engine,
            [&](EngineInstruments& instruments) { instruments.draft(confidence, accepted); });
}

wattline_status wattline_engine_read_speculation(wattline_engine engine,
                                                 wattline_speculation_metrics* metrics) {
  WATTLINE_FORWARD(wattline_engine_read_speculation, engine, metrics);
  const auto use = [&](EngineInstruments& instruments) {
    api::write_sized(metrics, instruments.read_speculation(), "metrics");
  };
  return api::serving::read_instruments(engine, std::cref(use));
}

wattline_lane wattline_lane_begin(wattline_engine engine, const char* name, void* stream) {
  WATTLINE_FORWARD(wattline_lane_begin, engine, name, stream);
  if (!api::this_thread() || probe::gate.level != Level::kernel) return {};
  std::optional<std::uint32_t> histogram;
  change_if(api::serving::is_series_name(name), engine, [&](EngineInstruments& instruments) {
    histogram = instruments.lane(api::serving::series_name(name));
  });
  return {histogram ? probe::cuda::begin_lane(*histogram, stream) : 0};
}

void wattline_lane_end(wattline_lane lane) {
  WATTLINE_FORWARD(wattline_lane_end, lane);
  if (lane.id != 0) probe::cuda::end_lane(lane.id);
}

wattline_status wattline_engine_read_lane(wattline_engine engine, const char* name,
                                          wattline_distribution* times) {
  WATTLINE_FORWARD(wattline_engine_read_lane, engine, name, times);
  probe::cuda::collect_lanes(probe::cuda::LaneSweep::primary_contexts);
  return api::serving::read_times(engine, times, [&](const EngineInstruments& instruments) {
    return instruments.read_lane(api::serving::series_name(name));
  });
}

wattline_status wattline_engine_read_phase(wattline_engine engine, const char* phase,
                                           wattline_distribution* times) {
  WATTLINE_FORWARD(wattline_engine_read_phase, engine, phase, times);
  return api::serving::read_times(engine, times, [&](const EngineInstruments& instruments) {
    return instruments.read_phase(api::serving::series_name(phase));
  });
}

wattline_status wattline_engine_read_distribution(wattline_engine engine,
                                                  wattline_engine_distribution which,
                                                  wattline_distribution* distribution) {
  WATTLINE_FORWARD(wattline_engine_read_distribution, engine, which, distribution);
  return api::serving::read_times(engine, distribution, [&](const EngineInstruments& instruments) {
    if (which < 0 || which > WATTLINE_BATCH_SIZE) throw Error("`which` names no distribution");
    return instruments.read_distribution(which);
  });
}
