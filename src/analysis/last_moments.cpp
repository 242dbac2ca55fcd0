#include "analysis/last_moments.h"

#include <algorithm>

namespace wattline::analysis {
namespace {

constexpr std::size_t most_endings = 64;
constexpr std::size_t most_open_spans = 256;
// A GPU's faults are polled each second, so the one that killed a process can show after it.
constexpr Nanos health_lag = 3 * second;
// Longer than a launcher takes to end the other ranks.
constexpr Nanos last_act = 300 * second;

}  // namespace

Endings::Process& Endings::of(TrackId process, Nanos time) {
  if (process >= processes_.size()) processes_.resize(process + 1);
  std::shared_ptr<Process>& known = processes_[process];
  if (!known || time > known->ended_at) known = std::make_shared<Process>();
  return *known;
}

void Endings::add_unfinished(const Activity& span) {
  Process& process = of(catalog_.tracks.process_of(span.track), span.start);
  if (span.end > process.unfinished_at + millisecond) {
    process.unfinished.clear();
    process.unfinished_left_out = 0;
    process.unfinished_at = span.end;
  }
  if (process.unfinished.size() < most_open_spans) return process.unfinished.push_back(span);
  ++process.unfinished_left_out;
}

bool Endings::add(const Mark& mark) {
  if (catalog_.tracks[mark.track].kind != TrackKind::process) return false;
  if (const std::string& name = catalog_.names[mark.name]; name != process_ended) {
    return is_process_state(name);
  }
  Process& process = of(mark.track, mark.time);
  process.ended_at = mark.time;
  if (process.unfinished_at + millisecond < mark.time) {
    process.unfinished.clear();
    process.unfinished_left_out = 0;
  }
  const ProcessEnding how = ProcessEnding::from(mark.properties);
  const bool has_story = !process.unfinished.empty() || process.work_until != 0 || process.failure;
  if (!has_story && !how.is_command && !how.exit_status && !how.is_violent()) return true;
  if (ended_.size() == most_endings) {
    const auto mild = std::ranges::find_if(ended_, [](auto& it) { return !it.how->is_violent(); });
    ended_.erase(mild == ended_.end() ? ended_.begin() : mild);
  }
  ended_.push_back({mark.track, processes_[mark.track], mark.time, how, readings_.at(mark.time)});
  return true;
}

void Endings::add(TrackId process_track, const Call& call) {
  Process& process = of(process_track, call.start);
  if (call.error == no_name) {
    if (call.kind == CallKind::launch) {
      process.last_launch = std::max(process.last_launch, call.start);
    }
    return;
  }
  // After a fault every call fails alike, and the first is nearest to the cause.
  const std::optional<Failure>& known = process.failure;
  if (known && call.device_fault && call.error == known->error && call.start > known->time) return;
  if (known && call.start < known->time && !call.device_fault) return;
  const std::optional<PathId> around =
      history_.at(catalog_.tracks.thread_of(call.track), call.start);
  process.failure = {call.start, call.name, call.error, around.value_or(empty_path)};
}

void Endings::add(const Work& work) {
  Process& process = of(catalog_.tracks.process_of(work.track), work.start);
  if (work.error != no_name) {
    if (!process.failure || process.failure->time < work.start) {
      process.failure = {work.start, work.name, work.error};
    }
    return;
  }
  process.work_until = std::max(process.work_until, work.end);
  const auto nth = [&](std::size_t place) -> Kernel& {
    return process.kernels[(process.oldest + place) % process.kernels.size()];
  };
  if (work.kind != WorkKind::kernel || work.start < nth(0).start) return;
  ++process.oldest;
  std::size_t place = process.kernels.size() - 1;
  for (; place > 0 && nth(place - 1).start > work.start; --place) nth(place) = nth(place - 1);
  nth(place) = {work.start, work.end, work.track, work.name};
}

void Endings::add(const MemoryChange& change) {
  if (catalog_.tracks[change.track].kind != TrackKind::memory_in_use) return;
  Process& process = of(catalog_.tracks.process_of(change.track), change.time);
  if (change.change_bytes > 0) process.last_allocation = change.time;
  Level& level = process.memory[change.track];
  if (change.level_bytes == 0 && change.change_bytes == 0) {
    level.until = change.time;
  } else {
    level = {change.level_bytes};
  }
}

void Endings::add(const Coverage& coverage) {
  Nanos& until = of(coverage.process, coverage.time).untraced_until;
  until = coverage.traced ? std::min(until, coverage.time) : end_of_time;
}

void Endings::add(const HealthChange& change) {
  readings_.add(change);
  for (Ended& each : ended_) {
    const auto device = each.devices.find(change.track);
    if (device == each.devices.end() || change.time > each.time + health_lag) continue;
    std::optional<Health>& health = device->second.health;
    if (!health || change.health.status >= health->status) health = change.health;
  }
}

std::vector<LastMoments> Endings::last_moments(const SourceSummary& source) const {
  if (source.source.origin != "wattline") return {};
  const SourceStatus& status = source.status;
  const bool has_failed = status.exit_status ? *status.exit_status != 0 : status.truncated;
  // Those of the run's last act first: the violent, and then the earliest.
  std::multimap<std::tuple<bool, bool, Nanos>, LastMoments> ordered;
  for (Ended ended : ended_) {
    ProcessEnding& how = *ended.how;
    if (how.is_command && !how.exit_status && !how.signal && status.exit_status) {
      how.take_shell_status(*status.exit_status);
    }
    if (how.exit_status == 0 || !source.window.contains(ended.time)) continue;
    LastMoments last = describe(ended, source.source);
    const bool is_grave = how.is_violent() || last.kind == EndingKind::gpu_out_of_memory;
    const bool is_old = ended.time < status.end - last_act;
    const bool was_cut_short = last.kind == EndingKind::unknown && !last.open_spans.empty();
    if (!is_grave && !was_cut_short && (is_old || !has_failed)) continue;
    ordered.emplace(std::tuple(is_old, !is_grave, is_old ? -ended.time : ended.time),
                    std::move(last));
  }
  std::vector<LastMoments> all;
  for (auto& [order, last] : ordered) all.push_back(std::move(last));
  if (!status.truncated || status.exit_status || !source.window.contains(status.end)) return all;
  // A process that left through its exit handlers has no ending, but was not cut by a recovery.
  const auto has = [&](std::string_view code) {
    return std::ranges::count(status.notes, code, &Note::code) > 0;
  };
  if (has("recovered") && !has("recovered_while_running")) return all;
  for (TrackId track = 1; track < processes_.size() && all.size() < most_endings; ++track) {
    const std::shared_ptr<Process>& process = processes_[track];
    if (!process || process->ended_at != end_of_time) continue;
    const bool is_in_span = !process->unfinished.empty() && process->unfinished_at >= latest_;
    if (!is_in_span && process->work_until < status.end - health_lag) continue;
    LastMoments& last = all.emplace_back(
        describe({track, process, status.end, {}, readings_.at(status.end)}, source.source));
    if (!is_in_span) last.open_spans.clear();
  }
  return all;
}

}  // namespace wattline::analysis
