#include "collector/process_tracks.h"

#include <cstring>

#include "model/groups.h"
#include "model/launcher.h"

namespace wattline::collector {
namespace {

using channel::Declared;
using channel::load_text;

constexpr std::size_t most_ended_threads = 16'384;

// Nothing tells when a stream has ended, or a thread that has no ring. Past this many of either,
// the later ones of a process share a track, under a number that no real one has.
constexpr std::size_t most_apart = 2'048;
constexpr std::uint32_t shared_number = INT32_MAX;

std::uint32_t device_key(channel::Api api, std::uint16_t index) {
  return static_cast<std::uint32_t>(api) << 16 | index;
}

Track process_track(const channel::Identity& identity, const std::string& machine,
                    const Dimensions& chosen) {
  const JobIdentity job{load_text(identity.rank), load_text(identity.job)};
  return {.kind = TrackKind::process,
          .name = load_text(identity.name),
          .number = identity.pid,
          .identity = machine,
          .dimensions = with_defaults(chosen, dimensions_of(job))};
}

}  // namespace

ProcessTracks::ProcessTracks(Outputs& outputs, const channel::Identity& identity,
                             const std::string& machine, const Dimensions& chosen)
    : outputs_(outputs),
      tracks_(outputs.catalog.tracks),
      losses_(outputs.status.losses),
      pid_(identity.pid),
      estate_(process_track(identity, machine, chosen), tracks_, outputs.status,
              outputs.spare_estates) {
  declare_job(identity);
}

// The launcher's count says nothing of ranks that the user numbered otherwise.
void ProcessTracks::declare_job(const channel::Identity& identity) {
  if (process_ == no_track) return;
  const Dimension* shown = find_dimension(tracks_[process_].dimensions, "rank");
  const auto* rank = shown ? std::get_if<std::int64_t>(&shown->value) : nullptr;
  if (!rank || std::to_string(*rank) != load_text(identity.rank) || *rank < 0 ||
      *rank >= identity.job_size || identity.job_size > most_job_ranks) {
    return;
  }
  outputs_.add(CollectiveRecord{
      GroupMembers{process_, no_name, identity.job_size, static_cast<std::uint32_t>(*rank)}});
}

bool ProcessTracks::declare_group(std::string_view bytes) {
  auto declared = channel::decode<channel::GroupDeclaration>(bytes);
  if (!declared || ++groups_ > channel::most_groups) return false;
  GroupMembers group{process_, label(declared->label).name, declared->size, std::nullopt,
                     std::move(declared->ranks)};
  if (declared->own_rank_plus_one != 0) group.own_rank = declared->own_rank_plus_one - 1;
  if (!is_plausible(group)) return false;
  if (process_ != no_track && group.group != other_name) {
    outputs_.add(CollectiveRecord{std::move(group)});
  }
  return true;
}

TrackId ProcessTracks::add(Track track) {
  return estate_.spare_or(track, [&] { return tracks_.add(track, losses_); });
}

void ProcessTracks::declare(Declared kind, std::uint8_t detail, std::string_view bytes) {
  Names& names = outputs_.catalog.names;
  if (kind == Declared::domain && domains_.size() < channel::most_domains) {
    domains_.push_back(names.intern(bytes, NamePool::host, losses_));
  } else if (kind == Declared::label && labels_.size() < channel::most_labels) {
    labels_.push_back({names.intern(bytes, NamePool::host, losses_), domain(detail)});
  } else if (kind == Declared::text && texts_.size() < channel::most_texts) {
    texts_.push_back(names.intern(demangle(bytes), NamePool::gpu, losses_));
  } else if (kind == Declared::device && bytes.size() >= sizeof(channel::DeviceDeclaration)) {
    declare_device(bytes);
  } else if (kind == Declared::request || kind == Declared::engine || kind == Declared::account ||
             (kind == Declared::instrument && declare_instrument(bytes)) ||
             (kind == Declared::group && declare_group(bytes)) ||
             (kind == Declared::track && declare_track(bytes))) {
    return;
  } else if (const std::size_t split = bytes.find('\n');
             kind == Declared::note && split != std::string_view::npos) {
    outputs_.status.add_note(
        {std::string(bytes.substr(0, split)), std::string(bytes.substr(split + 1))});
  } else {
    losses_.add(Loss::malformed_records);
  }
}

void ProcessTracks::declare_device(std::string_view bytes) {
  channel::DeviceDeclaration device{};
  std::memcpy(&device, bytes.data(), sizeof device);
  if (declared_devices_.size() == 1'024) return losses_.add(Loss::tracks_over_limit);
  declared_devices_[device_key(device.api, device.index)] = {
      .name = std::string(bytes.substr(sizeof device, 256)),
      .identity = load_text(device.uuid),
      .capacity_bytes = device.capacity_bytes};
}

bool ProcessTracks::declare_instrument(std::string_view bytes) {
  std::optional<Instrument> declared = channel::decode<Instrument>(bytes);
  if (!declared || static_cast<std::size_t>(declared->kind) >= channel::instrument_kinds)
    return false;
  std::vector<Instrument>& known = declared_instruments_[static_cast<std::size_t>(declared->kind)];
  if (known.size() == channel::most_instruments) return false;
  known.push_back(std::move(*declared));
  return true;
}

bool ProcessTracks::declare_track(std::string_view bytes) {
  std::optional<channel::OwnTrack> declared = channel::decode<channel::OwnTrack>(bytes);
  const std::size_t id = declared_tracks_.size();
  if (!declared || declared->parent >= id || id == channel::most_own_tracks) return false;
  declared_tracks_.push_back(std::move(*declared));
  return true;
}

TrackId ProcessTracks::instrument(InstrumentKind kind, std::uint32_t id) {
  const std::vector<Instrument>& known = declared_instruments_[static_cast<std::size_t>(kind)];
  if (id - 1 >= known.size()) {
    losses_.add(Loss::malformed_records);
    return no_track;
  }
  has_kernels_ = has_kernels_ || kind == InstrumentKind::kernel;
  return find_or_make(instruments_, pair_key(static_cast<std::uint32_t>(kind), id), [&] {
    const Instrument& declared = known[id - 1];
    if (process_ == no_track) return no_track;
    return add({TrackKind::instrument, process_, declared.name, static_cast<int>(kind),
                declared.unit, 0, declared.dimensions});
  });
}

TrackId ProcessTracks::own_track(std::uint32_t id) {
  if (id == 0) return process_;
  if (id >= declared_tracks_.size()) {
    losses_.add(Loss::malformed_records);
    return no_track;
  }
  return find_or_make(own_tracks_, id, [&] {
    const channel::OwnTrack& declared = declared_tracks_[id];
    Track track{.parent = own_track(declared.parent),
                .name = declared.name,
                .dimensions = declared.dimensions};
    if (track.parent == no_track) return no_track;
    if (tracks_.device_of(track.parent) != no_track) {
      track.kind = TrackKind::stream;
      track.number = id;
      if (!tracks_.dimension(track.parent, "stream")) {
        track.dimensions = with_defaults(track.dimensions, {{"stream", declared.name}});
      }
    } else if (declared.is_device) {
      track.kind = TrackKind::device;
      track.number = declared.device_index;
      track.identity = declared.device_uuid;
      if (!tracks_.dimension(track.parent, "device")) {
        track.dimensions = with_defaults(track.dimensions, {{"device", track.number}});
      }
    }
    return add(std::move(track));
  });
}

TrackId ProcessTracks::host_track(std::uint32_t id) {
  const TrackId track = own_track(id);
  if (track == no_track || tracks_[track].kind == TrackKind::ranges) return track;
  losses_.add(Loss::malformed_records);
  return no_track;
}

// Work that is handed in on a device itself goes on its stream 0.
TrackId ProcessTracks::own_stream(std::uint32_t id) {
  const TrackId track = own_track(id);
  if (tracks_[track].kind == TrackKind::stream) return track;
  if (tracks_[track].kind != TrackKind::device) return no_track;
  return find_or_make(own_streams_, id, [&] { return add_stream(track, 0); });
}

TrackId ProcessTracks::thread(std::uint32_t thread_id) {
  if (const auto known = threads_.find(thread_id); known != threads_.end()) {
    return known->second.track;
  }
  const bool is_main = thread_id == pid_;
  const TrackId track = estate_.spare_or({TrackKind::thread, process_, "", is_main}, [&] {
    return tracks_.add({TrackKind::thread, process_, "", thread_id}, losses_);
  });
  if (track != no_track) threads_[thread_id] = {track};
  return track;
}

void ProcessTracks::replace_thread(std::uint32_t ended_id, std::uint32_t new_id) {
  const auto forget_if_ended = [this](std::uint32_t id) {
    const auto known = threads_.find(id);
    if (known != threads_.end() && known->second.has_ended) threads_.erase(known);
  };
  forget_if_ended(new_id);
  const auto ended = threads_.find(ended_id);
  if (ended_id == new_id || ended == threads_.end() || ended->second.has_ended ||
      !estate_.release_thread(ended->second.track)) {
    return;
  }
  ended->second.has_ended = true;
  ended_threads_.push_back(ended_id);
  if (ended_threads_.size() <= most_ended_threads) return;
  forget_if_ended(ended_threads_.front());
  ended_threads_.pop_front();
}

void ProcessTracks::note_sharing() {
  outputs_.status.add_note(
      {"tracks_shared",
       "A process had so many streams, or threads that only call the GPU, that "
       "the later ones share a track. Totals cover them all."});
}

TrackId ProcessTracks::calling_thread(std::uint32_t thread_id) {
  if (threads_.contains(thread_id) || ++threads_without_ring_ <= most_apart) {
    return thread(thread_id);
  }
  if (!threads_.contains(shared_number)) {
    note_sharing();
    tracks_.rename(thread(shared_number), "Other threads");
  }
  return thread(shared_number);
}

TrackId ProcessTracks::calls(std::uint32_t thread_id) {
  const TrackId owner = calling_thread(thread_id);
  return find_or_make(calls_, owner, [&] {
    return estate_.spare_or({TrackKind::calls, owner},
                            [&] { return add_calls_track(tracks_, owner, losses_); });
  });
}

TrackId ProcessTracks::add_stream(TrackId device, std::int64_t number) {
  return estate_.spare_or({TrackKind::stream, device, "", number},
                          [&] { return add_stream_track(tracks_, device, number, losses_); });
}

TrackId ProcessTracks::device(std::uint32_t key) {
  return find_or_make(devices_, key, [&] {
    const Track* declared = declared_devices_.find(key);
    Track track = declared ? *declared : Track{};
    track.parent = process_;
    track.number = key & 0xffff;
    track.kind = TrackKind::device;
    return estate_.spare_or(track, [&] { return add_device_track(tracks_, track, losses_); });
  });
}

TrackId ProcessTracks::stream(const channel::DeviceRecord& record) {
  if (record.api == channel::Api::runtime) return own_stream(record.lane);
  const std::uint32_t key = device_key(record.api, record.device);
  if (const TrackId* known = streams_.find(pair_key(key, record.lane))) return *known;
  const std::uint32_t number = streams_.size() < most_apart ? record.lane : shared_number;
  return find_or_make(streams_, pair_key(key, number), [&] {
    const TrackId track = add_stream(device(key), number);
    if (number == shared_number) {
      note_sharing();
      tracks_.rename(track, "Other streams");
    }
    return track;
  });
}

TrackId ProcessTracks::memory(const channel::DeviceRecord& record) {
  const std::uint32_t key = device_key(record.api, record.device);
  return find_or_make(memories_, key, [&] {
    const auto api = static_cast<std::size_t>(record.api);
    const bool is_partial = api < channel::api_count && misses_allocations_[api];
    const Track like{is_partial ? TrackKind::memory_growth : TrackKind::memory_in_use, device(key)};
    return estate_.spare_or(
        like, [&] { return add_memory_track(tracks_, like.parent, like.kind, losses_); });
  });
}

void ProcessTracks::name_thread(std::uint32_t thread_id, NameId name) {
  if (name != no_name && name != other_name) {
    tracks_.rename(thread(thread_id), outputs_.catalog.names[name]);
  }
}

}  // namespace wattline::collector
