// The fields of each value that is stored. A field's number is its place in its list, from 1.
// Recordings store these numbers, so a list only ever grows at its end, and so does each
// enumeration. An older recording leaves a new member at its default. docs/recording-format.md has
// the rules.
#pragma once

#include <concepts>
#include <tuple>

#include "model/node_state.h"

namespace wattline::state {

template <typename Value, typename Plain>
concept Is = std::same_as<std::remove_const_t<Value>, Plain>;

auto fields(Is<Dimension> auto& it) { return std::tie(it.name, it.value, it.label); }
auto fields(Is<Property> auto& it) { return std::tie(it.name, it.value); }
auto fields(Is<Note> auto& it) { return std::tie(it.code, it.text); }
auto fields(Is<Health> auto& it) { return std::tie(it.status, it.score, it.reasons); }
auto fields(Is<Tally> auto& it) { return std::tie(it.count, it.total_ns); }
auto fields(Is<RowKey> auto& it) { return std::tie(it.name, it.detail, it.group, it.own, it.kind); }
auto fields(Is<LaunchShape> auto& it) {
  return std::tie(it.grid, it.shared_bytes, it.block, it.registers);
}
auto fields(Is<Sum> auto& it) { return std::tie(it.whole, it.real); }
auto fields(Is<KernelUse> auto& it) {
  return std::tie(it.failed, it.messages, it.allocated_bytes, it.freed_bytes, it.held_bytes,
                  it.peak_bytes, it.joules);
}
auto fields(Is<Measurement> auto& it) {
  return std::tie(it.sum, it.gauge, it.info, it.buckets, it.min, it.max, it.kernel);
}
auto fields(Is<EnergyShare> auto& it) {
  return std::tie(it.joules, it.margin_j, it.metered_ns, it.shared_ns, it.by_host_time);
}
auto fields(Is<Estimate> auto& it) { return std::tie(it.traced, it.margin_ns); }
auto fields(Is<KernelTotals> auto& it) {
  return std::tie(it.times, it.failed, it.outcomes_known, it.slowest_shape, it.by_span, it.energy,
                  it.estimate);
}
auto fields(Is<RecordedKernel> auto& it) {
  return std::tie(it.times, it.use, it.peak_is_lower_bound, it.lacks_some_joules, it.by_span);
}
auto fields(Is<MetricTotals> auto& it) {
  return std::tie(it.measured, it.settings, it.lowest, it.highest, it.sum);
}
auto fields(Is<SpanTotals> auto& it) {
  return std::tie(it.host, it.kernels, it.recorded, it.energy, it.throttled_ns,
                  it.throttled_by_host_time, it.estimate);
}
auto fields(Is<TransferTotals> auto& it) {
  return std::tie(it.kind, it.pageable, it.time, it.bytes, it.bytes_known, it.estimate);
}
auto fields(Is<IdleGap> auto& it) {
  return std::tie(it.start, it.duration_ns, it.thread, it.span, it.operation,
                  it.on_launching_thread, it.next_work_queued);
}
auto fields(Is<DeviceMemory> auto& it) {
  return std::tie(it.peak_bytes, it.peak_is_lower_bound, it.peak_reserved_bytes, it.allocations,
                  it.frees, it.allocated_bytes);
}
auto fields(Is<DeviceSummary> auto& it) {
  return std::tie(it.source, it.name, it.uuid, it.index, it.capacity_bytes, it.dimensions,
                  it.first_work, it.last_work, it.busy_ns, it.busy_is_lower_bound, it.longest_gaps,
                  it.memory, it.busy_is_estimate);
}
auto fields(Is<EnergyTotals> auto& it) {
  return std::tie(it.total_j, it.idle_j, it.attributed_j, it.unattributed_j, it.copies_j,
                  it.idle_is_estimate);
}
auto fields(Is<MeterSummary> auto& it) {
  return std::tie(it.energy, it.is_counter, it.metered_ns, it.peak_watts, it.idle_watts,
                  it.update_period_ns, it.window_ns, it.lag_ns);
}
auto fields(Is<ThrottleEpisode> auto& it) {
  return std::tie(it.start, it.duration_ns, it.reasons, it.lowest_clock_mhz);
}
auto fields(Is<ThrottleSummary> auto& it) {
  return std::tie(it.throttled_ns, it.by_reason_ns, it.episodes, it.longest, it.mean_clock_mhz,
                  it.top_clock_mhz);
}
auto fields(Is<SensedDevice> auto& it) {
  return std::tie(it.source, it.id, it.name, it.index, it.kind, it.is_used, it.is_shared, it.meter,
                  it.why_no_meter, it.throttling, it.peak_celsius, it.worst_health,
                  it.worst_health_since, it.last_health);
}
auto fields(Is<Tariff> auto& it) { return std::tie(it.price, it.co2e_grams); }
auto fields(Is<TokenCounts> auto& it) {
  return std::tie(it.prompt, it.cached, it.prefill, it.output, it.rejected, it.redone,
                  it.preemptions);
}
auto fields(Is<AccountCounts> auto& it) { return std::tie(it.ended, it.open, it.tokens); }
auto fields(Is<RequestEnergy> auto& it) {
  return std::tie(it.joules, it.spread_idle_j, it.is_partial);
}
auto fields(Is<RequestSummary> auto& it) {
  return std::tie(it.source, it.id, it.dimensions, it.outcome, it.tokens, it.steps, it.arrival,
                  it.e2e_ns, it.queue_ns, it.ttft_ns, it.tpot_ns, it.by_cause_ns, it.stalled_behind,
                  it.gpu_ns, it.energy, it.is_sought);
}
auto fields(Is<BillTotals> auto& it) {
  return std::tie(it.counts, it.gpu_ns, it.lacks_steps, it.energy, it.ttft, it.e2e);
}
auto fields(Is<TokenCosts> auto& it) {
  return std::tie(it.step_j, it.prefill_token_j, it.decode_token_j, it.prefill_context_j,
                  it.decode_context_j);
}
auto fields(Is<EngineSummary> auto& it) {
  return std::tie(it.source, it.model, it.dimensions, it.steps, it.missing_steps, it.busy_ns,
                  it.costs);
}
auto fields(Is<ServingEnergy> auto& it) {
  return std::tie(it.total_j, it.requests_j, it.idle_j, it.unattributed_j);
}
auto fields(Is<SamplingPlan> auto& it) { return std::tie(it.budget_percent, it.every); }
auto fields(Is<Overhead> auto& it) { return std::tie(it.plan, it.percent, it.fixed_percent); }
auto fields(Is<SampledShare> auto& it) {
  return std::tie(it.traced_ns, it.untraced_ns, it.traced_steps, it.untraced_steps);
}
auto fields(Is<OpenSpan> auto& it) { return std::tie(it.thread, it.name, it.start); }
auto fields(Is<LastKernel> auto& it) {
  return std::tie(it.name, it.device, it.start, it.duration_ns);
}
auto fields(Is<LastMemory> auto& it) {
  return std::tie(it.holder, it.used_bytes, it.capacity_bytes);
}
auto fields(Is<LastHealth> auto& it) { return std::tie(it.device, it.health); }
auto fields(Is<LastFailure> auto& it) { return std::tie(it.call, it.error, it.time, it.spans); }
auto fields(Is<LastMoments> auto& it) {
  return std::tie(it.process, it.pid, it.dimensions, it.time, it.kind, it.exit_status, it.cause,
                  it.open_spans, it.spans_left_out, it.kernels, it.failure, it.memory, it.health,
                  it.missing_ns, it.missing_records);
}
auto fields(Is<Source> auto& it) {
  return std::tie(it.origin, it.machine, it.command, it.start, it.knows_outcomes, it.fingerprint);
}
auto fields(Is<SourceStatus> auto& it) {
  return std::tie(it.end, it.losses, it.notes, it.truncated, it.level, it.exit_status,
                  it.collector_cpu_ns, it.wall_clock_ahead_ns, it.overhead);
}
auto fields(Is<Window> auto& it) { return std::tie(it.from, it.to); }
auto fields(Is<SourceSummary> auto& it) {
  return std::tie(it.path, it.source, it.status, it.window, it.sampled, it.timeline_start,
                  it.last_moments, it.rank_logs, it.rank_progress, it.trends, it.profile);
}
auto fields(Is<Summary> auto& it) {
  return std::tie(it.grouped_by, it.sources, it.devices, it.sensed, it.tariff, it.kernels,
                  it.recorded_kernels, it.metrics, it.spans, it.transfers, it.calls, it.failures,
                  it.marks, it.engines, it.bill, it.requests, it.serving_energy,
                  it.kernels_without_launch, it.losses, it.job, it.hangs, it.notes);
}
auto fields(Is<LiveEvent> auto& it) {
  return std::tie(it.time, it.kind, it.severity, it.name, it.detail, it.dimensions, it.properties,
                  it.number, it.job_id);
}
auto fields(Is<RecentEvents> auto& it) { return std::tie(it.kept, it.ever); }
auto fields(Is<JobState> auto& it) {
  return std::tie(it.id, it.pid, it.level, it.has_ended, it.recording, it.summary, it.events,
                  it.dimensions);
}

// How many values each enumeration has.
constexpr std::size_t values_of(HealthStatus /*of*/) { return health_status_names.size(); }
constexpr std::size_t values_of(InstrumentKind /*of*/) { return instrument_kind_names.size(); }
constexpr std::size_t values_of(WorkKind /*of*/) { return work_kind_names.size(); }
constexpr std::size_t values_of(Outcome /*of*/) { return outcome_names.size(); }
constexpr std::size_t values_of(EndingKind /*of*/) { return ending_kind_names.size(); }
constexpr std::size_t values_of(Level /*of*/) { return level_names.size(); }
constexpr std::size_t values_of(EventKind /*of*/) { return event_kind_names.size(); }
constexpr std::size_t values_of(Severity /*of*/) { return severity_names.size(); }
constexpr std::size_t values_of(TrackKind /*of*/) {
  return std::size_t{1} + static_cast<std::size_t>(TrackKind::account);
}

// Stands for any member, so that a struct's members can be counted.
struct AnyMember {
  template <typename Member>
  operator Member() const;
};

template <typename Value, typename... Members>
constexpr std::size_t member_count() {
  if constexpr (requires { Value{Members{}..., {}}; }) {
    return member_count<Value, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

// Calls `visit` with the number and the value of each field.
template <typename Value, typename Visit>
void for_each_field(Value& value, Visit visit) {
  static_assert(std::tuple_size_v<decltype(fields(value))> == member_count<Value>(),
                "Add the new member to the end of its list in fields.h");
  std::uint32_t number = 0;
  std::apply([&](auto&... field) { (visit(++number, field), ...); }, fields(value));
}

}  // namespace wattline::state
