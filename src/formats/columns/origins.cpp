#include "formats/columns/origins.h"

#include <set>

#include "formats/json/rows.h"

namespace wattline::columns {
namespace {

std::string compact(const json::Json& value) {
  return value.dump(-1, ' ', false, json::Json::error_handler_t::replace);
}

std::string dimension_text(const Tracks& tracks, TrackId track, std::string_view name) {
  const std::optional<Dimension> dimension = tracks.dimension(track, name);
  return dimension ? to_string(dimension->value) : "";
}

std::string rank_text(const Tracks& tracks, TrackId track) {
  const std::optional<Dimension> rank = tracks.dimension(track, "rank");
  return rank && std::holds_alternative<std::int64_t>(rank->value) ? to_string(rank->value) : "";
}

}  // namespace

Origin origin_of(const Tracks& tracks, TrackId track) {
  const auto number_of = [&](TrackId owner) {
    return owner == no_track ? std::nullopt : std::optional(tracks[owner].number);
  };
  Dimensions all;
  for (TrackId at = track; at != no_track; at = tracks[at].parent) {
    all = with_defaults(std::move(all), tracks[at].dimensions);
  }
  return {.partition = {dimension_text(tracks, track, "job"), rank_text(tracks, track)},
          .machine = dimension_text(tracks, track, "machine"),
          .process = number_of(tracks.process_of(track)),
          .thread = number_of(tracks.thread_of(track)),
          .gpu = tracks[tracks.device_of(track)].identity,
          .device = number_of(tracks.device_of(track)),
          .stream = number_of(tracks[track].kind == TrackKind::stream ? track : no_track),
          .dimensions = compact(json::dimensions_of(all))};
}

Partition common_partition(const Tracks& tracks) {
  std::set<std::string> jobs;
  std::set<std::string> ranks;
  for (TrackId track = 1; track < tracks.size(); ++track) {
    if (tracks[track].kind != TrackKind::process && !holds_sensors(tracks[track].kind)) continue;
    jobs.insert(dimension_text(tracks, track, "job"));
    ranks.insert(rank_text(tracks, track));
  }
  const auto only = [](std::set<std::string>& values) {
    values.erase("");
    return values.size() == 1 ? *values.begin() : "";
  };
  return {only(jobs), only(ranks)};
}

std::string properties_text(const std::vector<Property>& properties) {
  if (properties.empty()) return "";
  json::Json all = json::Json::object();
  for (const Property& each : properties) {
    std::visit([&](const auto& value) { all[each.name] = value; }, each.value);
  }
  return compact(all);
}

}  // namespace wattline::columns
