#include "api/serving/instruments.h"

#include "api/hot.h"
#include "model/serving_metrics.h"
#include "probe/registry.h"

namespace wattline::api::serving {
namespace {

constexpr std::string_view other_series_name = "(other)";

constexpr ServingMetric offset_from(ServingMetric first, std::int32_t offset) {
  return static_cast<ServingMetric>(static_cast<std::int32_t>(first) + offset);
}
static_assert(offset_from(ServingMetric::queue_time, WATTLINE_BATCH_SIZE) ==
              ServingMetric::batch_size);
static_assert(offset_from(ServingMetric::stream_syncs, WATTLINE_GRAPH_REPLAY) ==
              ServingMetric::graph_replays);

// Both do nothing for a series that found no room.
void add_to_series(std::uint32_t counter, std::uint64_t amount) noexcept {
  ThreadState* thread = counter == 0 ? nullptr : this_thread();
  if (thread) thread->cells().count(counter, static_cast<std::int64_t>(amount));
}

void record_in_series(std::uint32_t histogram, std::int64_t value, std::uint64_t times) noexcept {
  ThreadState* thread = histogram == 0 ? nullptr : this_thread_if(is_amount(value));
  if (thread) thread->cells().record(histogram, value, times);
}

Measurement read_series(std::uint32_t histogram) {
  probe::Process* process = histogram == 0 ? nullptr : probe::Process::current();
  return process ? process->instruments().read(InstrumentKind::histogram, histogram)
                 : Measurement{};
}

template <typename Named>
Measurement read_named_series(const Named& known, std::string_view name) {
  const auto found = known.find(name);
  return read_series(found == known.end() ? 0 : found->second);
}

}  // namespace

Dimensions series_dimensions(const EngineIdentity& engine) {
  std::string devices;
  for (const std::string& uuid : engine.devices) {
    if (devices.size() + uuid.size() >= limits::dimension_bytes) break;
    devices += (devices.empty() ? "" : ",") + uuid;
  }
  // A track has room for `devices` and two extras beside 29 others.
  const bool shows_devices =
      !devices.empty() && engine.with_model.size() + 3 <= limits::dimensions_per_track;
  return shows_devices ? with_defaults(engine.with_model, {{"devices", devices}})
                       : engine.with_model;
}

std::uint32_t EngineInstruments::make(ServingMetric metric,
                                      const std::vector<DimensionValue>& extras,
                                      bool is_one_of_many) const {
  const ServingMetricKind& kind = kind_of(metric);
  Dimensions own;
  for (std::size_t at = 0; at < extras.size(); ++at) {
    own = with_defaults(own, {{std::string(kind.extras[at]), extras[at]}});
  }
  const Dimensions common = series_dimensions(identity_);
  return probe::engine_instrument_id(
      {kind.kind, std::string(kind.name), std::string(kind.unit), std::string(kind.help),
       with_defaults(common, beside(own, common))},
      identity_.id, is_one_of_many);
}

template <typename... Extras>
std::uint32_t EngineInstruments::series(SeriesSlot& slot, ServingMetric metric,
                                        Extras... extras) noexcept {
  if (!slot) [[unlikely]] {
    if (probe::current_epoch() == 0) return 0;
    probe::guarded([&] { slot = make(metric, {std::int64_t{extras}...}, sizeof...(extras) > 0); });
  }
  const std::uint32_t id = slot.value_or(0);
  if (id == 0) api::count(Loss::series_over_limit);
  return id;
}

std::uint32_t EngineInstruments::named(Named& known, ServingMetric metric, std::string_view name) {
  if (const auto found = known.find(name); found != known.end()) return found->second;
  std::uint32_t id = known.size() < most_names ? make(metric, {std::string(name)}, true) : 0;
  if (id == 0) {
    api::count(Loss::series_over_limit);
    name = other_series_name;
    if (const auto found = known.find(name); found != known.end()) return found->second;
    id = make(metric, {std::string(name)}, false);
  }
  return known[std::string(name)] = id;
}

void EngineInstruments::add(ServingMetric metric, std::uint64_t amount) noexcept {
  if (probe::current_epoch() == 0) return;
  Single& counter = single(metric);
  counter.value = counter.value.value_or(0) + amount;
  add_to_series(series(counter.series, metric), amount);
}

void EngineInstruments::set(ServingMetric metric, std::uint64_t value) noexcept {
  Single& gauge = single(metric);
  gauge.value = value;
  if (!gauge.gauge) [[unlikely]] {
    const std::uint32_t id = series(gauge.series, metric);
    gauge.gauge = id == 0 ? nullptr : root_if(true, InstrumentKind::gauge, id);
    if (!gauge.gauge) return;
  }
  // Relaxed: a gauge orders nothing.
  gauge.gauge->gauge.store(static_cast<double>(value), std::memory_order_relaxed);
}

void EngineInstruments::set_states(const RequestStates& states) noexcept {
  set(ServingMetric::requests_pending, states.pending);
  set(ServingMetric::requests_active, states.active);
  set(ServingMetric::requests_prefilling, states.prefilling);
  set(ServingMetric::requests_swapped, states.swapped);
}

Speculation& EngineInstruments::speculation() {
  if (!speculation_) speculation_ = std::make_unique<Speculation>();
  return *speculation_;
}

void EngineInstruments::record(wattline_engine_distribution which, std::int64_t value,
                               std::uint64_t times) noexcept {
  static_assert(std::tuple_size_v<decltype(singles_)> == serving_metrics.size());
  const ServingMetric metric = offset_from(ServingMetric::queue_time, which);
  if (times > 0) record_in_series(series(single(metric).series, metric), value, times);
}

void EngineInstruments::verify(std::uint32_t drafts, std::uint32_t accepted,
                               std::uint64_t times) noexcept {
  if (probe::current_epoch() == 0 || drafts == 0 || times == 0) return;
  if (!speculation_ && !probe::guarded([&] { speculation(); })) {
    return api::count(Loss::dropped_records);
  }
  if (drafts > most_drafts) api::count(Loss::series_over_limit, times);
  drafts = std::min<std::uint32_t>(drafts, most_drafts);
  accepted = std::min(accepted, drafts);
  Speculation::Count& steps = speculation_->verify_steps[drafts][accepted];
  steps.times += times;
  add_to_series(series(steps.series, ServingMetric::verify_steps, drafts, accepted), times);
}

void EngineInstruments::draft(double confidence, bool accepted) {
  constexpr int bins = WATTLINE_CONFIDENCE_BINS;
  const int bin = std::min(static_cast<int>(confidence * bins), bins - 1);
  const int column = accepted ? 1 : 0;
  Speculation::Count& drafts = speculation().drafts[bin][column];
  ++drafts.times;
  add_to_series(series(drafts.series, ServingMetric::drafts, bin * 100 / bins, column), 1);
}

void EngineInstruments::count_preemption() noexcept { add(ServingMetric::preemptions, 1); }

void EngineInstruments::follow(const RequestStates& states) noexcept {
  if (!is_told_states_) set_states(states);
}

void EngineInstruments::tick(const RequestStates* states) {
  add(ServingMetric::ticks, 1);
  if (!states) return;
  is_told_states_ = true;
  set_states(*states);
}

void EngineInstruments::record_phase(std::string_view phase, Nanos duration) {
  record_in_series(named(phases_, ServingMetric::phase_time, phase), duration, 1);
}

std::uint32_t EngineInstruments::lane(std::string_view name) {
  return named(lanes_, ServingMetric::lane_time, name);
}

void EngineInstruments::count(wattline_scheduler_event event, std::uint32_t times) {
  add(offset_from(ServingMetric::stream_syncs, event), times);
}

void EngineInstruments::set_kv_blocks(std::uint64_t free_blocks, std::uint64_t total) {
  set(ServingMetric::kv_blocks_free, free_blocks);
  set(ServingMetric::kv_blocks_capacity, total);
}

void EngineInstruments::set_state_slots(std::uint64_t used, std::uint64_t total) {
  set(ServingMetric::state_slots_used, used);
  set(ServingMetric::state_slots_capacity, total);
}

// All three exist from the first look on, so that a rate of hits can be taken.
void EngineInstruments::prefix_lookup(std::uint32_t hit_tokens) {
  add(ServingMetric::prefix_hits, hit_tokens > 0 ? 1 : 0);
  add(ServingMetric::prefix_misses, hit_tokens > 0 ? 0 : 1);
  add(ServingMetric::prefix_hit_tokens, hit_tokens);
}

void EngineInstruments::read(wattline_engine_metrics& metrics) const {
  using enum ServingMetric;
  const auto number = [&](ServingMetric metric) { return value_of(metric).value_or(0); };
  const auto if_set = [&](ServingMetric metric) {
    return value_of(metric) ? static_cast<std::int64_t>(number(metric)) : -1;
  };
  metrics.pending = number(requests_pending);
  metrics.active = number(requests_active);
  metrics.prefilling = number(requests_prefilling);
  metrics.swapped = number(requests_swapped);
  metrics.ticks = number(ticks);
  metrics.stream_syncs = number(stream_syncs);
  metrics.blocking_copies = number(blocking_copies);
  metrics.graph_captures = number(graph_captures);
  metrics.graph_replays = number(graph_replays);
  metrics.kv_blocks_free = if_set(kv_blocks_free);
  metrics.kv_blocks_total = if_set(kv_blocks_capacity);
  metrics.state_slots_used = if_set(state_slots_used);
  metrics.state_slots_total = if_set(state_slots_capacity);
  metrics.prefix_hits = number(prefix_hits);
  metrics.prefix_misses = number(prefix_misses);
  metrics.prefix_hit_tokens = number(prefix_hit_tokens);
}

wattline_speculation_metrics EngineInstruments::read_speculation() const {
  return metrics_of(speculation_ ? *speculation_ : *std::make_unique<Speculation>());
}

Measurement EngineInstruments::read_distribution(wattline_engine_distribution which) const {
  return read_series(singles_[which].series.value_or(0));
}

Measurement EngineInstruments::read_phase(std::string_view phase) const {
  return read_named_series(phases_, phase);
}

Measurement EngineInstruments::read_lane(std::string_view name) const {
  return read_named_series(lanes_, name);
}

}  // namespace wattline::api::serving
