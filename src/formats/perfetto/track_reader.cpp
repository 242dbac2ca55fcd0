#include "formats/perfetto/track_reader.h"

#include <algorithm>

#include "model/bounds.h"

namespace wattline::perfetto {
namespace {

// More than `Tracks` keeps, so that it can cut a list between two entries.
constexpr std::size_t most_identity_bytes = 1'025;

struct Parsed {
  std::uint64_t uuid = 0;
  std::uint64_t parent_uuid = 0;
  std::uint64_t first_lane_uuid = 0;
  std::uint64_t key = 0;
  Track track;
  Losses errors;
  bool is_thread = false;
  bool is_unshared = false;
  bool is_unreadable = false;  // It refers to a name or value that was never interned.
};

std::string short_text(pbf_reader& message) {
  return std::string(get_text(message).substr(0, limits::track_name_bytes));
}

void read_dimension(pbf_reader message, Sequence& sequence, Parsed& parsed) {
  Dimension read;
  bool has_value = false;
  const auto look_up = [&](bool is_needed) {
    const InternedText* entry = sequence.find(interned::dimension_strings, message.get_uint64());
    if (entry) return entry->text;
    if (is_needed) parsed.is_unreadable = true;
    if (!is_needed) parsed.errors.add(Loss::invalid_dimension);
    return std::string();
  };
  const auto set_value = [&](DimensionValue value) {
    read.value = std::move(value);
    has_value = true;
  };
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(dimension::name): read.name = get_text(message); break;
      case varint(dimension::name_iid): read.name = look_up(true); break;
      case varint(dimension::int_value): set_value(message.get_int64()); break;
      case bytes(dimension::string_value): set_value(std::string(get_text(message))); break;
      case varint(dimension::string_value_iid): set_value(look_up(true)); break;
      case bytes(dimension::label): read.label = get_text(message); break;
      case varint(dimension::label_iid): read.label = look_up(false); break;
      default: message.skip();
    }
  }
  if (has_value && parsed.track.dimensions.size() < 4 * limits::dimensions_per_track) {
    parsed.track.dimensions.push_back(std::move(read));
  } else {
    parsed.errors.add(Loss::invalid_dimension);
  }
}

void read_owner(pbf_reader message, TrackKind kind, Track& track) {
  const bool is_thread = kind == TrackKind::thread;
  track.kind = kind;
  while (message.next()) {
    if (message.tag_and_type() == varint(is_thread ? descriptor::tid : descriptor::pid)) {
      track.number = message.get_int64();
    } else if (message.tag_and_type() ==
               bytes(is_thread ? descriptor::thread_name : descriptor::process_name)) {
      track.name = short_text(message);
    } else {
      message.skip();
    }
  }
}

void read_ours(pbf_reader message, Parsed& parsed) {
  using namespace own::tracks;
  Track& track = parsed.track;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(kind): track.kind = static_cast<TrackKind>(message.get_uint32() & 0xff); break;
      case varint(number): track.number = message.get_int64(); break;
      case bytes(name): track.name = get_text(message).substr(0, limits::name_bytes + 1); break;
      case bytes(identity):
        track.identity = get_text(message).substr(0, most_identity_bytes);
        break;
      case varint(key): parsed.key = message.get_uint64(); break;
      case varint(capacity_bytes): track.capacity_bytes = message.get_uint64(); break;
      case varint(first_lane_uuid): parsed.first_lane_uuid = message.get_uint64(); break;
      default: message.skip();
    }
  }
}

Parsed parse(pbf_reader message, Sequence& sequence) {
  Parsed parsed;
  pbf_reader ours;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(descriptor::uuid): parsed.uuid = message.get_uint64(); break;
      case varint(descriptor::parent_uuid): parsed.parent_uuid = message.get_uint64(); break;
      case bytes(descriptor::name):
      case bytes(descriptor::static_name): parsed.track.name = short_text(message); break;
      case bytes(descriptor::process):
        read_owner(message.get_message(), TrackKind::process, parsed.track);
        break;
      case bytes(descriptor::thread):
        read_owner(message.get_message(), TrackKind::thread, parsed.track);
        parsed.is_thread = true;
        break;
      case varint(descriptor::unshared): parsed.is_unshared = message.get_uint32() != 0; break;
      case bytes(descriptor::dimensions):
        read_dimension(message.get_message(), sequence, parsed);
        break;
      case bytes(own::field): ours = message.get_message(); break;
      default: message.skip();
    }
  }
  read_ours(ours, parsed);

  Dimensions& dimensions = parsed.track.dimensions;
  dimensions = valid_dimensions(std::move(dimensions), parsed.errors);
  if (parsed.is_thread && !parsed.is_unshared && !dimensions.empty()) {
    dimensions.clear();
    parsed.errors.add(Loss::shared_thread_dimensions);
  }
  return parsed;
}

}  // namespace

void TrackReader::read_descriptor(pbf_reader message, Sequence& sequence) {
  Parsed parsed = parse(message, sequence);
  if (parsed.is_unreadable) return losses_.add(Loss::invalid_dimension);

  if (parsed.key != 0 && uuids_by_key_.size() < 2 * limits::tracks &&
      !uuids_by_key_.find(parsed.key)) {
    uuids_by_key_[parsed.key] = parsed.uuid;
  }
  const std::size_t* known = by_uuid_.find(parsed.uuid);
  if (!known) {
    losses_.add(parsed.errors);
    names_.fit(parsed.track, losses_);
    add(parsed.uuid, {std::move(parsed.track), parsed.parent_uuid, parsed.first_lane_uuid});
    return;
  }
  Described& first = described_[*known];
  if (first.is_placeholder) {
    losses_.add(parsed.errors);
    losses_.add(Loss::late_records);
    names_.fit(parsed.track, losses_);
    if (first.id) tracks_.rename(*first.id, parsed.track.name);
    first = {std::move(parsed.track), parsed.parent_uuid, parsed.first_lane_uuid, first.id};
    return;
  }
  if (first.track.dimensions != parsed.track.dimensions) {
    return losses_.add(Loss::conflicting_reservation);
  }
  if (parsed.track.name.empty() || first.track.kind == TrackKind::instrument) return;
  first.track.name = parsed.track.name.substr(0, limits::track_name_bytes);
  if (first.id) tracks_.rename(*first.id, parsed.track.name);
}

std::optional<std::size_t> TrackReader::add(std::uint64_t uuid, Described described) {
  if (described_.size() == 2 * limits::tracks) {
    losses_.add(Loss::tracks_over_limit);
    return std::nullopt;
  }
  described_.push_back(std::move(described));
  return by_uuid_[uuid] = described_.size() - 1;
}

std::optional<std::size_t> TrackReader::find_or_reserve(std::uint64_t uuid) {
  const std::size_t* known = by_uuid_.find(uuid);
  return known ? *known : add(uuid, {.is_placeholder = true});
}

// A track that breaks the rules in model/tracks.h becomes a plain one, which takes no samples,
// measures or serving records.
void TrackReader::check_place(Track& track) {
  const Track& parent = tracks_[track.parent];
  bool is_sound = true;
  if (holds_sensors(track.kind)) {
    const bool is_instance = track.kind == TrackKind::gpu_sensors && parent.kind == track.kind &&
                             parent.parent == no_track;
    is_sound = (track.parent == no_track || is_instance) && track.number >= -1;
  } else if (track.kind == TrackKind::sensor) {
    const auto use = static_cast<std::uint32_t>(std::ranges::find(sensor_use_keys, track.identity) -
                                                sensor_use_keys.begin());
    is_sound = holds_sensors(parent.kind) && use < sensor_use_keys.size() &&
               static_cast<std::uint64_t>(track.number) < sensor_types.size() &&
               (use == 0 || !std::exchange(sensor_uses_[pair_key(track.parent, use)], true));
  } else if (track.kind == TrackKind::instrument) {
    is_sound = parent.kind == TrackKind::process &&
               static_cast<std::uint64_t>(track.number) < instrument_kind_names.size();
  } else if (track.kind == TrackKind::engine) {
    is_sound = parent.kind == TrackKind::process;
  } else if (track.kind == TrackKind::account) {
    is_sound = parent.kind == TrackKind::engine;
  }
  if (is_sound) return;
  track.kind = TrackKind::ranges;
  losses_.add(Loss::malformed_records);
}

TrackId TrackReader::resolve(Described& described, std::size_t depth) {
  if (described.id) return *described.id;
  described.id = no_track;  // What a cycle of parents finds.
  const auto other = [&](std::uint64_t uuid) {
    if (uuid == 0 || depth > limits::track_depth) return no_track;
    const std::optional<std::size_t> index = find_or_reserve(uuid);
    if (!index || described_[*index].is_placeholder) return no_track;
    return resolve(described_[*index], depth + 1);
  };
  TrackId id = other(described.first_lane_uuid);
  if (id == no_track) {
    Track track = described.track;
    track.parent = other(described.parent_uuid);
    check_place(track);
    id = tracks_.add(std::move(track), losses_);
  }
  described.id = id;
  return id;
}

std::optional<TrackReader::Lane> TrackReader::find(std::uint64_t uuid) {
  const std::optional<std::size_t> index = find_or_reserve(uuid);
  if (!index) return std::nullopt;
  const TrackId track = resolve(described_[*index]);
  if (track != no_track) return Lane{track, *index};
  losses_.add(Loss::tracks_over_limit);
  return std::nullopt;
}

std::optional<TrackId> TrackReader::find_by_key(std::uint64_t key) {
  const std::uint64_t* uuid = uuids_by_key_.find(key);
  if (!uuid) return std::nullopt;
  const std::optional<Lane> lane = find(*uuid);
  return lane ? lane->track : no_track;
}

void TrackReader::finish() {
  // By index, since resolving one can reserve its parent.
  for (std::size_t at = 0; at < described_.size(); ++at) {
    if (!described_[at].is_placeholder) resolve(described_[at]);
  }
}

}  // namespace wattline::perfetto
