#include "model/tracks.h"

#include "model/bounds.h"
#include "model/serving_metrics.h"

namespace wattline {
namespace {

TrackId add_child(Tracks& tracks, Track track, const char* dimension, Losses& losses) {
  if (track.parent == no_track) return no_track;
  if (dimension && !tracks.dimension(track.parent, dimension)) {
    track.dimensions.push_back({dimension, track.number});
  }
  return tracks.add(std::move(track), losses);
}

// An engine's is a list, of which two dozen whole UUIDs fit.
std::string fitted_identity(const Track& track) {
  constexpr std::size_t list_bytes = 1'024;
  const std::string& text = track.identity;
  if (track.kind != TrackKind::engine) return text.substr(0, limits::track_name_bytes);
  if (text.size() <= list_bytes) return text;
  return text.substr(0, std::min(text.rfind(',', list_bytes), list_bytes));
}

}  // namespace

void TrackNames::fit(Track& track, Losses& losses) {
  const bool is_instrument = track.kind == TrackKind::instrument;
  if (is_instrument && track.name.size() > limits::name_bytes) losses.add(Loss::names_cut);
  track.name = track.name.substr(0, is_instrument ? limits::name_bytes : limits::track_name_bytes);
  if (track.name.size() <= limits::track_name_bytes) return;
  if (long_bytes_ + track.name.size() <= limits::name_bytes_per_pool) {
    long_bytes_ += track.name.size();
  } else {
    track.name = "(other)";
    track.name.shrink_to_fit();
    losses.add(Loss::names_over_limit);
  }
}

Tracks::Tracks() : entries_(1) {}

TrackId Tracks::add(Track track, Losses& losses) {
  const Entry& parent = entries_[track.parent];
  if (entries_.size() > limits::tracks || parent.depth == limits::track_depth) {
    losses.add(Loss::tracks_over_limit);
    return no_track;
  }
  names_.fit(track, losses);
  track.identity = fitted_identity(track);
  track.dimensions = valid_dimensions(std::move(track.dimensions), losses);
  // An engine's series would otherwise lose what tells them apart.
  if (track.kind == TrackKind::instrument &&
      find_serving_metric(static_cast<InstrumentKind>(track.number), track.name)) {
    for (TrackId above = track.parent; above != no_track; above = (*this)[above].parent) {
      track.dimensions = beside(track.dimensions, (*this)[above].dimensions);
    }
  }
  const std::size_t contradictions = std::erase_if(track.dimensions, [&](const Dimension& own) {
    const std::optional<Dimension> inherited = dimension(track.parent, own.name);
    return inherited && *inherited != own;
  });
  losses.add(Loss::conflicting_dimension_value, contradictions);

  const TrackId id = size();
  const TrackKind kind = track.kind;
  entries_.push_back({.track = std::move(track),
                      .process = kind == TrackKind::process ? id : parent.process,
                      .thread = kind == TrackKind::thread ? id : parent.thread,
                      .device = kind == TrackKind::device ? id : parent.device,
                      .depth = parent.depth + 1});
  return id;
}

void Tracks::rename(TrackId id, std::string_view name) {
  name = name.substr(0, limits::track_name_bytes);
  Entry& entry = entries_[id];
  if (id == no_track || entry.track.kind == TrackKind::instrument || entry.track.name == name)
    return;
  entry.track.name = name;
  ++entry.revision;
}

std::optional<Dimension> Tracks::dimension(TrackId id, std::string_view name) const {
  if (is_reserved_dimension(name)) return derived(id, name);
  const bool is_other = (*this)[id].kind == TrackKind::account && (*this)[id].number == 1;
  // The outermost declaration supplies the label.
  const Dimension* outermost = nullptr;
  for (; id != no_track; id = (*this)[id].parent) {
    if (const Dimension* found = find_dimension((*this)[id].dimensions, name)) outermost = found;
  }
  if (outermost) return *outermost;
  return is_other ? std::optional(Dimension{std::string(name), "(other)"}) : std::nullopt;
}

std::optional<Dimension> Tracks::derived(TrackId id, std::string_view name) const {
  TrackId owner = no_track;
  if (name == "machine" || name == "process") owner = process_of(id);
  if (name == "thread") owner = thread_of(id);
  if (name == "gpu") owner = device_of(id);
  if (owner == no_track) return std::nullopt;

  const Track& track = (*this)[owner];
  if ((name == "machine" || name == "gpu") && !track.identity.empty()) {
    return Dimension{std::string(name), track.identity};
  }
  if (name == "machine") return std::nullopt;
  return Dimension{std::string(name), track.number};
}

TrackId add_device_track(Tracks& tracks, Track device, Losses& losses) {
  device.kind = TrackKind::device;
  return add_child(tracks, std::move(device), "device", losses);
}

TrackId add_stream_track(Tracks& tracks, TrackId device, std::int64_t stream, Losses& losses) {
  return add_child(tracks, {TrackKind::stream, device, "Stream " + std::to_string(stream), stream},
                   "stream", losses);
}

TrackId add_memory_track(Tracks& tracks, TrackId device, TrackKind kind, Losses& losses) {
  const char* name = "Memory in use (bytes)";
  if (kind == TrackKind::memory_reserved) name = "Memory reserved (bytes)";
  if (kind == TrackKind::memory_growth) name = "Memory growth (bytes)";
  return add_child(tracks, {kind, device, name}, nullptr, losses);
}

TrackId add_calls_track(Tracks& tracks, TrackId thread, Losses& losses) {
  return add_child(tracks, {TrackKind::calls, thread, "GPU calls"}, nullptr, losses);
}

}  // namespace wattline
