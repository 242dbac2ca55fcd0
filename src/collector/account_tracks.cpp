#include "collector/account_tracks.h"

#include <algorithm>

namespace wattline::collector {

AccountTracks::Engine& AccountTracks::engine_entry(std::uint32_t number) {
  if (number > engines_.size()) engines_.resize(number);
  std::optional<Engine>& known = engines_[number - 1];
  if (known) return *known;
  Engine& engine = known.emplace();
  if (process_ == no_track) return engine;

  Tracks& tracks = outputs_.catalog.tracks;
  Losses& losses = outputs_.status.losses;
  const channel::EngineDeclaration& declared = declared_.engines()[number - 1];
  std::string devices;
  for (const std::string& uuid : declared.devices) devices += (devices.empty() ? "" : ",") + uuid;
  engine.track = tracks.add({TrackKind::engine, process_, declared.model, 0, devices}, losses);

  const Dimension model{"model", declared.model};
  for (const Dimension& each : with_defaults(declared.dimensions, {model})) {
    const std::optional<Dimension> inherited = tracks.dimension(process_, each.name);
    const bool is_overruled = inherited && *inherited != each;
    (is_overruled ? engine.overruled : engine.defaults).push_back(each);
    // Every engine has to name a model, so that one is no declaration of the user's.
    if (is_overruled && each != model) losses.add(Loss::conflicting_dimension_value);
  }
  return engine;
}

TrackId AccountTracks::add_account(const channel::AccountDeclaration& account) {
  Engine& engine = engine_entry(account.engine);
  if (engine.track == no_track) return no_track;
  Losses& losses = outputs_.status.losses;
  const auto add = [&](const Dimensions& dimensions, bool is_other) {
    return outputs_.catalog.tracks.add(
        {TrackKind::account, engine.track, "", is_other ? 1 : 0, "", 0, dimensions}, losses);
  };

  Dimensions dimensions = account.dimensions;
  std::erase_if(dimensions,
                [&](const Dimension& each) { return std::ranges::count(engine.overruled, each); });
  if (!account.is_other) dimensions = with_defaults(std::move(dimensions), engine.defaults);
  if (outputs_.accounts < accounts_per_source) {
    ++outputs_.accounts;
    return add(dimensions, account.is_other);
  }

  losses.add(Loss::series_over_limit);
  const bool has_defaults = std::ranges::includes(dimensions, engine.defaults, std::less{});
  TrackId& other = engine.others[has_defaults ? 1 : 0];
  if (other == no_track) other = add(has_defaults ? engine.defaults : Dimensions{}, true);
  return other;
}

}  // namespace wattline::collector
