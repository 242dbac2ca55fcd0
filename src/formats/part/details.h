// The fields of the details of a source, which a state leaves out. No file stores them, so they may
// change freely.
#pragma once

#include "formats/state/fields.h"
#include "model/rank_log.h"
#include "model/rank_progress.h"
#include "model/trends.h"

// The encoder finds these beside their types.
namespace wattline {

auto fields(state::Is<Arrival> auto& it) {
  return std::tie(it.start, it.duration_ns, it.kernel_ns, it.untraced_ns, it.beside_ns, it.sequence,
                  it.kind);
}
auto fields(state::Is<ArrivalKind> auto& it) {
  return std::tie(it.group, it.operation, it.is_kernel, it.stream);
}
auto fields(state::Is<NamedTotal> auto& it) {
  return std::tie(it.name, it.count, it.total_ns, it.blocks);
}
auto fields(state::Is<RankStep> auto& it) { return std::tie(it.start, it.duration_ns); }
auto fields(state::Is<RankLog> auto& it) {
  return std::tie(it.rank, it.pid, it.machine, it.job, it.world_size, it.device_uuid,
                  it.device_index, it.first_seen, it.last_seen, it.kinds, it.arrivals,
                  it.arrivals_left_out, it.steps, it.steps_left_out, it.kernels, it.host_spans);
}
auto fields(state::Is<RankLogs> auto& it) { return std::tie(it.ranks); }

auto fields(state::Is<NamedInterval> auto& it) {
  return std::tie(it.name, it.start, it.end, it.is_unfinished);
}
auto fields(state::Is<CollectivePart> auto& it) {
  return std::tie(it.operation, it.sequence, it.phase, it.lacks_kernel, it.entered, it.left,
                  it.kernel_start, it.kernel_end);
}
auto fields(state::Is<GroupProgress> auto& it) {
  return std::tie(it.name, it.size, it.ranks, it.parts, it.entered, it.longest_pause_ns,
                  it.kernels);
}
auto fields(state::Is<NamedCollective> auto& it) { return std::tie(it.group, it.part); }
auto fields(state::Is<ExchangeProgress> auto& it) {
  return std::tie(it.open, it.failed, it.entered, it.longest_wait_ns, it.last_contact,
                  it.longest_silence_ns);
}
auto fields(state::Is<ProcessEnding> auto& it) {
  return std::tie(it.exit_status, it.signal, it.is_command, it.oom_killer_ran, it.gpu_not_flushed,
                  it.is_undated, it.undelivered_records, it.resident_bytes, it.cgroup_limit_bytes,
                  it.pid, it.began_after_ns);
}
auto fields(state::Is<RankProgress> auto& it) {
  return std::tie(it.rank, it.pid, it.machine, it.job, it.world_size, it.first_seen, it.last_active,
                  it.seen_until, it.ending, it.stopped_since, it.why_incomplete, it.dropped_records,
                  it.has_unfinished_launch, it.groups, it.exchanges, it.last_collective,
                  it.long_spans, it.last_span, it.last_call, it.last_kernel);
}
auto fields(state::Is<RankProgresses> auto& it) { return std::tie(it.ranks); }
constexpr std::size_t values_of(CollectivePhase /*of*/) {
  return std::size_t{1} + static_cast<std::size_t>(CollectivePhase::failed);
}

auto fields(state::Is<TrendValue> auto& it) {
  return std::tie(it.low, it.mean, it.high, it.known_share);
}
auto fields(state::Is<TrendBin> auto& it) {
  return std::tie(it.watts, it.clock_mhz, it.celsius, it.memory_bytes, it.throttled_share,
                  it.throttle_reasons, it.busy_share, it.allocated_bytes, it.reserved_bytes);
}
auto fields(state::Is<DeviceTrend> auto& it) {
  return std::tie(it.id, it.index, it.start, it.bin_ns, it.bins, it.name, it.kind, it.work_index,
                  it.allocated_is_lower_bound);
}
auto fields(state::Is<Trends> auto& it) { return std::tie(it.devices); }

}  // namespace wattline
