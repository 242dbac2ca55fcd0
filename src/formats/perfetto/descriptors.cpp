#include "formats/perfetto/descriptors.h"

#include "formats/perfetto/wire.h"
#include "model/bounds.h"
#include "model/flat_map.h"
#include "model/measurement.h"
#include "model/reading.h"

namespace wattline::perfetto {
namespace {

bool fits_an_id(std::int64_t number) { return number > 0 && number <= INT32_MAX; }

// Viewers show no dimensions yet, so a process's and an instrument's go into its name as well.
std::string shown_name(const Track& track) {
  std::string name = track.name.substr(0, limits::track_name_bytes);
  const std::string number = std::to_string(track.number);
  if (track.kind == TrackKind::thread && name.empty()) return "Thread " + number;
  if (track.kind == TrackKind::device) return "GPU " + number + (name.empty() ? "" : ": " + name);
  if (track.kind == TrackKind::gpu_sensors && track.parent == no_track && track.number >= 0) {
    name = "GPU " + number + ": " + name;
  }
  if (track.kind == TrackKind::engine) return "Engine: " + name;
  if (holds_sensors(track.kind)) return name + " (sensors)";
  if ((track.kind == TrackKind::process || track.kind == TrackKind::instrument) &&
      !track.dimensions.empty()) {
    const char* separator = " (";
    for (const auto& [key, value, label] : track.dimensions) {
      name +=
          std::exchange(separator, ", ") + key + " " + (label.empty() ? to_string(value) : label);
    }
    name += ")";
  }
  return name;
}

// Lanes of one track are drawn as one row. Tracks that differ in a dimension never are.
std::uint64_t merge_key(const Track& track) {
  const std::hash<std::string> hash;
  std::uint64_t key = hash(shown_name(track));
  for (const Dimension& each : track.dimensions) {
    key = mix_bits(mix_bits(key ^ hash(each.name)) ^ std::hash<DimensionValue>{}(each.value));
  }
  return key;
}

void write_dimension(pbf_writer& track, const Dimension& each) {
  pbf_writer message(track, descriptor::dimensions);
  add_text(message, dimension::name, each.name);
  if (const auto* number = std::get_if<std::int64_t>(&each.value)) {
    message.add_int64(dimension::int_value, *number);
  } else {
    add_text(message, dimension::string_value, std::get<std::string>(each.value));
  }
  if (!each.label.empty()) add_text(message, dimension::label, each.label);
}

}  // namespace

bool is_drawn_as_counter(const Track& track) {
  return track.kind == TrackKind::instrument &&
         track.number <= static_cast<std::int64_t>(InstrumentKind::gauge);
}

void Descriptors::begin_source(std::uint64_t source_id, const Tracks& tracks) {
  source_id_ = source_id;
  tracks_ = &tracks;
  shown_pids_.clear();
}

std::uint64_t Descriptors::uuid(TrackId track, std::uint32_t lane) const {
  return mix_bits(source_id_ + pair_key(track, lane));
}

// Perfetto takes equal pids for one process, and ranks in containers often have equal pids.
std::int32_t Descriptors::shown_pid(TrackId process) {
  const std::int64_t pid = (*tracks_)[process].number;
  const auto [entry, added] = shown_pids_.emplace(pid, static_cast<std::int32_t>(pid));
  if (added) {
    if (!fits_an_id(pid)) entry->second = next_spare_pid_++;
    while (!taken_pids_.insert(entry->second).second) entry->second = next_spare_pid_++;
  }
  return entry->second;
}

void Descriptors::write(std::string& out, TrackId id, std::uint32_t lane) {
  const Track& track = (*tracks_)[id];
  pbf_writer file(out);
  pbf_writer frame(file, trace::packet);
  frame.add_uint32(packet::sequence_id, 1);
  pbf_writer message(frame, packet::track_descriptor);
  message.add_uint64(descriptor::uuid, uuid(id, lane));
  if (track.parent != no_track) message.add_uint64(descriptor::parent_uuid, uuid(track.parent));

  const TrackId process = tracks_->process_of(id);
  if (track.kind == TrackKind::process) {
    pbf_writer details(message, descriptor::process);
    details.add_int32(descriptor::pid, shown_pid(id));
    const bool says_host = names_hosts_ && !track.identity.empty();
    add_text(details, descriptor::process_name,
             shown_name(track) + (says_host ? " on " + track.identity : ""));
  } else if (track.kind == TrackKind::thread && process != no_track && fits_an_id(track.number)) {
    // Without this flag, Perfetto gives a thread's track no dimensions and none to its children.
    message.add_bool(descriptor::unshared, true);
    pbf_writer details(message, descriptor::thread);
    details.add_int32(descriptor::pid, shown_pid(process));
    details.add_int64(descriptor::tid, track.number);
    add_text(details, descriptor::thread_name, shown_name(track));
  } else if (is_memory(track.kind)) {
    add_text(message, descriptor::name, shown_name(track));
    pbf_writer(message, descriptor::counter)
        .add_uint32(descriptor::counter_unit, descriptor::unit_bytes);
  } else if (track.kind == TrackKind::sensor && lane == unavailable_lane) {
    add_text(message, descriptor::name, track.name + " unavailable");
  } else if (track.kind == TrackKind::sensor) {
    add_text(message, descriptor::name, track.name);
    const auto type = static_cast<std::uint64_t>(track.number);
    // Even without a unit, since protozero leaves out a message that is empty.
    pbf_writer counter(message, descriptor::counter);
    add_text(counter, descriptor::unit_name,
             type < sensor_types.size() ? sensor_types[type].unit : "");
  } else if (is_drawn_as_counter(track)) {
    add_text(message, descriptor::name, shown_name(track));
    pbf_writer counter(message, descriptor::counter);
    add_text(counter, descriptor::unit_name, track.identity);
  } else if (holds_sensors(track.kind) || track.kind == TrackKind::engine) {
    // Two devices, or two engines of one model, may share a name.
    add_text(message, descriptor::name, shown_name(track));
    message.add_uint32(descriptor::merge_behavior, descriptor::merge_none);
  } else {
    add_text(message, descriptor::name, shown_name(track));
    message.add_uint32(descriptor::merge_behavior, descriptor::merge_by_key);
    message.add_uint64(descriptor::merge_key, merge_key(track));
  }
  for (const Dimension& each : track.dimensions) write_dimension(message, each);

  pbf_writer ours(message, own::field);
  ours.add_uint32(own::tracks::kind, static_cast<std::uint32_t>(track.kind));
  ours.add_int64(own::tracks::number, track.number);
  add_text(ours, own::tracks::name, track.name);
  if (!track.identity.empty()) add_text(ours, own::tracks::identity, track.identity);
  if (track.capacity_bytes != 0) ours.add_uint64(own::tracks::capacity_bytes, track.capacity_bytes);
  if (track.kind == TrackKind::engine || track.kind == TrackKind::account) {
    ours.add_uint32(own::tracks::key, id);
  }
  if (lane != 0) ours.add_uint64(own::tracks::first_lane_uuid, uuid(id));
}

}  // namespace wattline::perfetto
