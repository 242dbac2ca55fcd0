// The part of Endings that describes one process.
#include <algorithm>
#include <csignal>

#include "analysis/last_moments.h"
#include "model/sensors_label.h"

namespace wattline::analysis {
namespace {

// The collector learns of an end, or of a change of level, a little after it.
constexpr Nanos memory_slack = 3 * second;
// An older failure is one that the program got over.
constexpr Nanos oldest_failure = 120 * second;

std::string gpu_label(const Track& track) { return "GPU " + std::to_string(track.number); }

bool says_out_of_memory(std::string_view error) {
  return error.starts_with("out of memory") ||
         error.starts_with("CL_MEM_OBJECT_ALLOCATION_FAILURE");
}

void explain_ending(const ProcessEnding& how, bool lacked_gpu_memory, LastMoments& last) {
  const auto signal = static_cast<int>(how.signal.value_or(0));
  if (how.exit_status) {
    last.kind = EndingKind::exit;
    last.exit_status = static_cast<int>(*how.exit_status);
  } else if (how.signal) {
    last.kind = EndingKind::signal;
    last.exit_status = 128 + signal;
  }
  last.cause = how.in_words();
  if (how.oom_killer_ran && !how.exit_status && (!how.signal || signal == SIGKILL)) {
    last.kind = EndingKind::out_of_memory;
    last.cause = "ran out of memory: it ended as the kernel's OOM killer struck in its cgroup";
  } else if (lacked_gpu_memory) {
    last.kind = EndingKind::gpu_out_of_memory;
    last.cause = "ran out of GPU memory, and " + last.cause;
  }
}

}  // namespace

LastMoments Endings::describe(const Ended& ended, const Source& source) const {
  const Tracks& tracks = catalog_.tracks;
  const Names& names = catalog_.names;
  const Process& process = *ended.process;
  const Track& track = tracks[ended.track];
  const ProcessEnding how = ended.how.value_or(ProcessEnding{});
  const Nanos began = how.began_after_ns.value_or(0);
  LastMoments last{track.name, how.pid.value_or(track.number), track.dimensions, ended.time};
  describe_spans(process, began, last);
  for (std::size_t place = 0; place < process.kernels.size(); ++place) {
    const Kernel& kernel = process.kernels[(process.oldest + place) % process.kernels.size()];
    if (kernel.start <= began) continue;
    last.kernels.push_back({names.shared(kernel.name),
                            gpu_label(tracks[tracks.device_of(kernel.stream)]), kernel.start,
                            kernel.end - kernel.start});
  }
  if (how.resident_bytes) {
    last.memory.push_back({"process", *how.resident_bytes, how.cgroup_limit_bytes});
  }
  describe_devices(ended, last);

  if (ended.how) {
    // A framework frees its cache and tries again, so only a failure that ended the work counts.
    // Sampling may hide the later launches, but not an allocation.
    const bool lacked_gpu_memory =
        last.failure && says_out_of_memory(last.failure->error) &&
        std::max(process.last_launch, process.last_allocation) < last.failure->time;
    explain_ending(how, lacked_gpu_memory, last);
  } else {
    last.kind = EndingKind::cut;
    last.cause = "was still running where the recording is cut";
  }
  last.missing_records = static_cast<std::uint64_t>(how.undelivered_records.value_or(0));
  last.missing_ns = missing_time(ended, std::max(began, source.start));
  return last;
}

std::optional<Nanos> Endings::missing_time(const Ended& ended, Nanos began) {
  if (!ended.how || ended.how->is_undated) return std::nullopt;
  const Process& process = *ended.process;
  if (!ended.how->gpu_not_flushed) {
    if (process.work_until <= began) return std::nullopt;
    if (process.untraced_until <= process.last_launch) return 0;
  }
  // Zero would say that nothing is missing, where the GPU's clock is only a little ahead.
  return std::max<Nanos>(ended.time - std::max(process.work_until, began), 1);
}

void Endings::describe_spans(const Process& process, Nanos began, LastMoments& last) const {
  const Tracks& tracks = catalog_.tracks;
  const Names& names = catalog_.names;
  // They were given up from the innermost, and spans can begin in the same nanosecond.
  std::vector<Activity> open(process.unfinished.rbegin(), process.unfinished.rend());
  std::ranges::stable_sort(open, {}, [&](const Activity& span) {
    const TrackId thread = tracks.thread_of(span.track);
    return std::tuple(!tracks.is_main_thread(thread), thread, span.start - span.earlier_ns);
  });
  for (const Activity& span : open) {
    const TrackId thread = tracks.thread_of(span.track);
    const Track& owner = tracks[thread == no_track ? span.track : thread];
    const std::string number = thread == no_track ? "" : std::to_string(owner.number);
    last.open_spans.push_back(
        {owner.name + (owner.name.empty() || number.empty() ? "" : " ") + number,
         names.shared(span.name), span.start - span.earlier_ns});
  }
  last.spans_left_out = process.unfinished_left_out;

  const std::optional<Failure>& failure = process.failure;
  if (!failure || failure->time < std::max(began, last.time - oldest_failure)) return;
  last.failure = {names.shared(failure->call), names.shared(failure->error), failure->time};
  for (PathId path = failure->ranges; path != empty_path; path = tree_.outer(path)) {
    last.failure->spans.push_back(names.shared(spans_.key(tree_.innermost(path)).name));
  }
  std::ranges::reverse(last.failure->spans);
}

void Endings::describe_devices(const Ended& ended, LastMoments& last) const {
  const Tracks& tracks = catalog_.tracks;
  const Process& process = *ended.process;
  // CUDA and NVML may number the GPUs differently, so they are matched by UUID.
  std::set<std::string> used;
  for (const Kernel& kernel : process.kernels) {
    used.insert(tracks[tracks.device_of(kernel.stream)].identity);
  }
  for (const auto& [track, level] : process.memory) {
    const Track& device = tracks[tracks.device_of(track)];
    used.insert(device.identity);
    if (level.until < ended.time - memory_slack) continue;
    LastMemory& held = last.memory.emplace_back("process on its " + gpu_label(device), level.bytes);
    if (device.capacity_bytes != 0) {
      held.capacity_bytes = static_cast<std::int64_t>(device.capacity_bytes);
    }
  }
  used.erase("");
  const auto is_used = [&](const auto& each) { return used.contains(tracks[each.first].identity); };
  const bool knows_its_gpus = std::ranges::any_of(ended.devices, is_used);
  for (const auto& each : ended.devices) {
    const auto& [track, device] = each;
    const bool is_gpu = tracks[track].kind == TrackKind::gpu_sensors;
    const bool concerns_it = !is_gpu || !knows_its_gpus || is_used(each);
    const std::string label = label_of_sensors(tracks[track]);
    if (concerns_it && device.used_bytes) {
      last.memory.push_back({label, *device.used_bytes, device.total_bytes});
    }
    if (device.health &&
        ((is_gpu && concerns_it) || device.health->status > HealthStatus::healthy)) {
      last.health.push_back({label, *device.health});
    }
  }
}

}  // namespace wattline::analysis
