#include "probe/registry.h"

#include <map>
#include <memory>
#include <system_error>

#include "probe/process.h"

namespace wattline::probe {
namespace {

using channel::Declared;
using channel::OwnTrack;

constexpr const char* other_series = "(other)";
constexpr std::size_t most_series = 4'096;
// Of each kind: what a full set of engines needs, and so many more with a phase or the like.
constexpr std::size_t most_single_series = 2'560;
constexpr std::size_t most_series_of_many = 1'536;
constexpr std::size_t most_with_others = most_series + 512;
static_assert(most_with_others + most_single_series + most_series_of_many <
              channel::most_instruments);
constexpr std::size_t most_track_depth = 16;

// What some entries take together.
struct Share {
  std::size_t count = 0;
  std::size_t bytes = 0;

  [[nodiscard]] bool has_room(std::size_t most, std::size_t most_mebibytes) const {
    return count < most && bytes < most_mebibytes << 20;
  }
};

// What has been given a number. It starts as all zeros, so its pages cost nothing until used.
template <typename Entry, std::size_t capacity>
class Numbered {
 public:
  [[nodiscard]] const Entry* find(std::uint32_t id) const {
    return id < capacity ? entries_[id].load() : nullptr;
  }

  std::uint32_t add(Entry entry, Declared kind, const std::string& bytes, Share& share) {
    auto kept = std::make_unique<const Entry>(std::move(entry));
    Process* process = Process::current();
    if (count_ + 1 == capacity || (process && !process->writer().declare(kind, 0, bytes))) {
      throw std::system_error(ENOSPC, std::generic_category(), "cannot grow wattline's channel");
    }
    share = {share.count + 1, share.bytes + bytes.size()};
    entries_[++count_] = kept.release();
    return count_;
  }

 private:
  std::array<std::atomic<const Entry*>, capacity> entries_{};
  std::uint32_t count_ = 0;
};

constinit std::array<Numbered<Instrument, channel::most_instruments>, channel::instrument_kinds>
    numbered_instruments;
constinit Numbered<KnownTrack, channel::most_own_tracks> own_tracks;

// Guarded by the set-up lock, and never destroyed.
struct Indexes {
  struct Shares {
    Share of_program;
    Share single;
    Share of_many;
  };
  // It starts with the engine, or 0 for the program.
  using Key = std::tuple<std::uint32_t, InstrumentKind, std::string, std::string, Dimensions>;

  std::array<Shares, channel::instrument_kinds> shares;
  Share of_tracks;
  std::map<Key, std::uint32_t> series;
  std::vector<Registered> in_order;
  std::map<std::string, const Instrument*> families;
  std::map<std::string, std::uint32_t> tracks;
  std::map<std::uint64_t, std::uint32_t> keyed_tracks;
  Dimensions of_process;
};

Indexes& indexes() {
  static constinit Indexes* all = nullptr;
  if (!all) all = new Indexes;
  return *all;
}

// 0 if it is new and there is no room.
std::uint32_t find_or_add(const Instrument& wanted, std::size_t most, std::size_t most_mebibytes,
                          Share Indexes::Shares::* which = &Indexes::Shares::of_program,
                          std::uint32_t engine = 0) {
  auto& table = numbered_instruments[static_cast<std::size_t>(wanted.kind)];
  Share& share = indexes().shares[static_cast<std::size_t>(wanted.kind)].*which;
  const Indexes::Key key(engine, wanted.kind, wanted.name, wanted.unit, wanted.dimensions);
  if (const auto known = indexes().series.find(key); known != indexes().series.end()) {
    return known->second;
  }
  if (!share.has_room(most, most_mebibytes)) return 0;
  const std::uint32_t id = table.add(wanted, Declared::instrument, channel::encode(wanted), share);
  if (engine == 0 && wanted.kind != InstrumentKind::kernel && wanted.name != other_series) {
    indexes().families.emplace(wanted.name, table.find(id));
  }
  indexes().in_order.push_back({table.find(id), id});
  return indexes().series[key] = id;
}

// Labels are no part of it.
std::string identity_of(OwnTrack track) {
  for (Dimension& each : track.dimensions) each.label.clear();
  return channel::encode(track);
}

void check_against(const Dimensions& inherited, const Dimensions& declared) {
  for (const Dimension& own : declared) {
    if (const Dimension* outer = find_dimension(inherited, own.name); outer && *outer != own) {
      throw Conflict("the dimension '" + own.name + "' is inherited with the value " +
                     to_string(outer->value) + ", which cannot change");
    }
  }
}

KnownTrack placed(const OwnTrack& track) {
  const KnownTrack* parent = own_tracks.find(track.parent);
  const KnownTrack none{.depth = 0};
  const KnownTrack& above = parent ? *parent : none;
  if (above.is_on_device && track.is_device) throw Error("a device cannot be under a device");
  if (above.depth == most_track_depth) {
    throw Error("tracks can nest at most " + std::to_string(most_track_depth) + " deep");
  }
  check_against(with_defaults(indexes().of_process, above.with_inherited), track.dimensions);
  return {track, with_defaults(above.with_inherited, track.dimensions), above.depth + 1,
          above.is_on_device || track.is_device};
}

}  // namespace

std::uint32_t instrument_id(const Instrument& instrument) {
  const std::lock_guard lock(setup_mutex());
  check_against(indexes().of_process, instrument.dimensions);
  const auto family = indexes().families.find(instrument.name);
  const bool has_family =
      instrument.kind != InstrumentKind::kernel && family != indexes().families.end();
  if (const Instrument* first = has_family ? family->second : nullptr;
      first && (first->kind != instrument.kind || first->unit != instrument.unit)) {
    throw Conflict("the name '" + instrument.name + "' is in use for a " +
                   std::string(instrument_kind_names[static_cast<std::size_t>(first->kind)]) +
                   (first->unit.empty() ? " without a unit" : " in " + first->unit));
  }
  if (const std::uint32_t id = find_or_add(instrument, most_series, 4)) return id;

  count_loss(Loss::series_over_limit);
  // A flood of dimensions' values keeps its name, so that the name's sum stays whole.
  Instrument overflow = instrument;
  for (Dimension& each : overflow.dimensions) each = {each.name, other_series};
  const std::uint32_t id = has_family ? find_or_add(overflow, most_series + 500, 5) : 0;
  if (id != 0) return id;
  const bool is_time = instrument.unit == duration_unit;
  return find_or_add({instrument.kind, other_series, is_time ? instrument.unit : ""},
                     most_with_others, 6);
}

std::uint32_t engine_instrument_id(const Instrument& instrument, std::uint32_t engine,
                                   bool is_one_of_many) {
  using Shares = Indexes::Shares;
  const std::lock_guard lock(setup_mutex());
  return is_one_of_many ? find_or_add(instrument, most_series_of_many, 2, &Shares::of_many, engine)
                        : find_or_add(instrument, most_single_series, 4, &Shares::single, engine);
}

std::uint32_t track_id(const OwnTrack& track, std::uint64_t key) {
  const std::lock_guard lock(setup_mutex());
  Indexes& known = indexes();
  if (const auto first = known.keyed_tracks.find(key); first != known.keyed_tracks.end()) {
    if (own_tracks.find(first->second)->track.dimensions == track.dimensions) return first->second;
    throw Conflict("the track with the key " + std::to_string(key) +
                   " was declared with other dimensions, which cannot change");
  }
  std::string identity = identity_of(track);
  if (const auto same = known.tracks.find(identity); key == 0 && same != known.tracks.end()) {
    return same->second;
  }
  KnownTrack entry = placed(track);
  if (!known.of_tracks.has_room(channel::most_own_tracks - 3, 4)) {
    count_loss(Loss::tracks_over_limit);
    key = 0;
    entry = placed({.is_device = entry.is_on_device, .name = other_series});
    identity = identity_of(entry.track);
    if (const auto same = known.tracks.find(identity); same != known.tracks.end()) {
      return same->second;
    }
  }
  const std::uint32_t id =
      own_tracks.add(entry, Declared::track, channel::encode(entry.track), known.of_tracks);
  return (key == 0 ? known.tracks[identity] : known.keyed_tracks[key]) = id;
}

const Instrument* find_instrument(InstrumentKind kind, std::uint32_t id) noexcept {
  return numbered_instruments[static_cast<std::size_t>(kind)].find(id);
}

const KnownTrack* find_track(std::uint32_t id) noexcept { return own_tracks.find(id); }

std::vector<Registered> all_instruments() {
  const std::lock_guard lock(setup_mutex());
  return indexes().in_order;
}

void set_process_dimensions(const Dimensions& dimensions) {
  const std::lock_guard lock(setup_mutex());
  indexes().of_process = dimensions;
}

bool declare_registered(channel::Writer& writer) {
  for (const auto& table : numbered_instruments) {
    for (std::uint32_t id = 1; const Instrument* each = table.find(id); ++id) {
      if (!writer.declare(Declared::instrument, 0, channel::encode(*each))) return false;
    }
  }
  for (std::uint32_t id = 1; const KnownTrack* each = own_tracks.find(id); ++id) {
    if (!writer.declare(Declared::track, 0, channel::encode(each->track))) return false;
  }
  return true;
}

}  // namespace wattline::probe
