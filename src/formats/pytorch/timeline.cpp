#include "formats/pytorch/timeline.h"

#include <bit>

#include "model/bounds.h"

namespace wattline::pytorch {
namespace {

std::string name_of(const Properties& properties, std::uint32_t pid,
                    std::optional<std::uint32_t> tid) {
  const auto found = properties.names.find({pid, tid});
  return found == properties.names.end() ? "" : found->second;
}

}  // namespace

TrackId Timeline::process_track(std::uint32_t pid) {
  return find_or_make(processes_, pid, [&] {
    Track track{TrackKind::process, no_track, name_of(properties_, pid, {}), pid,
                properties_.machine};
    if (properties_.rank) track.dimensions.push_back({"rank", *properties_.rank});
    const TrackId process = catalog_.tracks.add(std::move(track), losses_);
    if (process != no_track && pid == properties_.gpu_process.value_or(0)) declare_groups(process);
    return process;
  });
}

void Timeline::declare_groups(TrackId process) {
  const auto below = [](std::optional<std::int64_t> number, std::int64_t bound) {
    const bool is_sound = number && *number >= 0 && *number < bound;
    return is_sound ? std::optional(static_cast<std::uint32_t>(*number)) : std::nullopt;
  };
  const std::optional<std::uint32_t> rank = below(properties_.rank, most_job_ranks);
  const auto declare = [&](GroupMembers members) {
    if (is_plausible(members)) sink_.add(std::move(members));
  };
  declare({process, no_name, below(properties_.world_size, most_job_ranks + 1).value_or(0), rank});

  const auto add_group = [&](NameId own_name, const ProcessGroup& group) {
    if (own_name == no_name || unique_groups_.find(own_name)) return;
    const NameId name = catalog_.names.intern(group.unique_name, NamePool::host, losses_);
    if (name == other_name) return;
    unique_groups_[own_name] = name;
    if (properties_.has_one_group && only_group_ == no_name) only_group_ = name;
    declare({process, name, group.size, rank, group.members});
  };
  for (const auto& [name, group] : properties_.groups) {
    add_group(catalog_.names.intern(name, NamePool::host, losses_), group);
  }
  for (const auto& [name, group] : properties_.kernels_groups) add_group(name, group);
}

std::optional<std::uint32_t> Timeline::thread_of(const Event& event) {
  const std::uint64_t key = pair_key(event.owner, event.lane);
  if (const std::uint32_t* index = thread_indexes_.find(key)) return *index;
  // The Python tracer gives pid 0 to threads that it cannot identify.
  const std::uint32_t pid = event.owner != 0 ? event.owner : properties_.gpu_process.value_or(0);
  const TrackId track =
      catalog_.tracks.add({TrackKind::thread, process_track(pid),
                           name_of(properties_, event.owner, event.lane), event.lane},
                          losses_);
  if (track == no_track) return std::nullopt;
  threads_.push_back({{{track}}});
  return thread_indexes_[key] = static_cast<std::uint32_t>(threads_.size() - 1);
}

Timeline::Device* Timeline::device_of(const Event& event) {
  if (Device* known = devices_.find(event.owner)) return known;
  Track track{.parent = process_track(properties_.gpu_process.value_or(0)), .number = event.owner};
  if (const auto found = properties_.devices.find(event.owner);
      found != properties_.devices.end()) {
    track.name = found->second.name;
    track.capacity_bytes = found->second.capacity_bytes;
  }
  const TrackId id = add_device_track(catalog_.tracks, std::move(track), losses_);
  return id == no_track ? nullptr : &(devices_[event.owner] = {id});
}

void Timeline::add(const Event& event) {
  const Nanos start = event.start + properties_.base_time;
  if (start >= end_of_time - event.duration) return losses_.add(Loss::invalid_timestamps);
  const Nanos end = start + event.duration;
  last_time_ = std::max(last_time_, end);
  end_spans_until(start);
  switch (event.type) {
    case EventType::range:
    case EventType::operation: return add_span(event, start, end);
    case EventType::call:
    case EventType::out_of_memory: return add_call(event, start, end);
    case EventType::work: return add_work(event, start, end);
    case EventType::memory: return add_memory(event, start);
  }
}

void Timeline::end_spans_until(Nanos time) {
  for (; !endings_.empty() && endings_.top().time <= time; endings_.pop()) {
    const Ending& ending = endings_.top();
    Lane& lane = threads_[ending.thread].lanes[ending.lane];
    lane.ends.pop_back();
    sink_.add(SpanEnd{lane.track, ending.time});
  }
  for (; !completions_.empty() && completions_.top().time <= time; completions_.pop()) {
    sink_.add(completions_.top());
  }
}

void Timeline::add_span(const Event& event, Nanos start, Nanos end) {
  const std::optional<std::uint32_t> thread = thread_of(event);
  if (!thread) return;
  std::vector<Lane>& lanes = threads_[*thread].lanes;
  std::uint32_t lane = 0;
  while (lane < lanes.size() && !lanes[lane].ends.empty() && lanes[lane].ends.back() < end) ++lane;
  if (lane == limits::lanes_per_track || endings_.size() == limits::open_spans ||
      (lane < lanes.size() && lanes[lane].ends.size() == limits::span_depth)) {
    return losses_.add(Loss::spans_too_deep);
  }
  if (lane == lanes.size()) {
    const TrackId track =
        catalog_.tracks.add({TrackKind::ranges, lanes[0].track, "Ranges"}, losses_);
    if (track == no_track) return;
    lanes.push_back({track});
  }
  lanes[lane].ends.push_back(end);
  endings_.push({end, *thread, lane});
  const SpanKind kind = event.type == EventType::range ? SpanKind::range : SpanKind::operation;
  sink_.add(SpanBegin{lanes[lane].track, event.name, no_name, kind, start});
  if (event.collective != no_name) add_collective(lanes[0].track, event, start, end);
}

void Timeline::add_collective(TrackId thread, const Event& event, Nanos start, Nanos end) {
  const NameId operation = event.collective;
  sink_.add(CollectiveEvent{thread, operation, only_group_, 0, CollectivePhase::entered, start});
  completions_.push({thread, operation, only_group_, 0, CollectivePhase{event.kind}, end});
}

void Timeline::add_call(const Event& event, Nanos start, Nanos end) {
  const std::optional<std::uint32_t> index = thread_of(event);
  if (!index) return;
  Thread& thread = threads_[*index];
  if (thread.calls == no_track) {
    thread.calls = add_calls_track(catalog_.tracks, thread.lanes[0].track, losses_);
  }
  Call call{thread.calls, event.name, start, end, event.correlation, CallKind{event.kind}};
  if (event.type == EventType::out_of_memory) {
    call.name = catalog_.names.intern("PyTorch allocator", NamePool::gpu, losses_);
    call.error = catalog_.names.intern("out of memory", NamePool::gpu, losses_);
  }
  sink_.add(call);
}

void Timeline::add_work(const Event& event, Nanos start, Nanos end) {
  const TrackId stream = find_or_make(streams_, pair_key(event.owner, event.lane), [&] {
    const Device* device = device_of(event);
    return add_stream_track(catalog_.tracks, device ? device->track : no_track, event.lane,
                            losses_);
  });
  Work work{stream, event.name, start, end, event.correlation, WorkKind{event.kind}};
  if (work.kind == WorkKind::kernel) {
    work.shape = std::bit_cast<LaunchShape>(event.payload);
    if (const NameId* group = event.collective ? unique_groups_.find(event.collective) : nullptr) {
      work.group = *group;
      work.sequence = event.sequence;
    }
  } else {
    work.bytes = event.payload[0];
    work.pageable = event.payload[1] != 0;
  }
  sink_.add(work);
}

void Timeline::add_memory(const Event& event, Nanos time) {
  Device* device = device_of(event);
  if (!device) return;
  const auto report = [&](TrackKind kind, std::int64_t level_bytes, std::int64_t change_bytes) {
    TrackId& track = device->memory[static_cast<std::size_t>(kind) -
                                    static_cast<std::size_t>(TrackKind::memory_in_use)];
    if (track == no_track) track = add_memory_track(catalog_.tracks, device->track, kind, losses_);
    if (track != no_track) sink_.add(MemoryChange{track, time, level_bytes, change_bytes});
  };
  const auto [change, allocated, reserved] = std::bit_cast<MemoryReading>(event.payload);
  if (allocated >= 0) {
    report(TrackKind::memory_in_use, allocated, change);
  } else if (is_plausible_memory(device->growth_bytes + change)) {
    report(TrackKind::memory_growth, device->growth_bytes += change, change);
  }
  if (reserved >= 0 && std::exchange(device->reserved_bytes, reserved) != reserved) {
    report(TrackKind::memory_reserved, reserved, 0);
  }
}

Nanos Timeline::finish() {
  end_spans_until(end_of_time);
  return last_time_;
}

}  // namespace wattline::pytorch
