#pragma once

#include "channel/engine_reader.h"
#include "collector/outputs.h"

namespace wattline::collector {

// A quarter of a source's tracks. Later accounts join one of their engine's that stands for all.
inline constexpr std::size_t accounts_per_source = limits::tracks / 4;

// Maps one channel's engines and accounts onto tracks, each made at its first use. The process's
// own dimensions win over theirs.
class AccountTracks {
 public:
  AccountTracks(const channel::EngineReader& declared, Outputs& outputs, TrackId process)
      : declared_(declared), outputs_(outputs), process_(process) {}

  // Each needs a number that was declared, and is `no_track` past the limit on tracks.
  TrackId engine(std::uint32_t number) { return engine_entry(number).track; }
  TrackId account(std::uint32_t number) {
    if (number > accounts_.size()) accounts_.resize(number);
    std::optional<TrackId>& known = accounts_[number - 1];
    if (!known) known = add_account(declared_.accounts()[number - 1]);
    return *known;
  }

 private:
  struct Engine {
    TrackId track = no_track;
    Dimensions defaults;   // Its model and its dimensions, but for those that are overruled
    Dimensions overruled;  // by the process's.
    // For accounts past the limit that differ from the defaults, and for those that do not.
    std::array<TrackId, 2> others{};
  };

  Engine& engine_entry(std::uint32_t number);
  TrackId add_account(const channel::AccountDeclaration& account);

  const channel::EngineReader& declared_;
  Outputs& outputs_;
  TrackId process_;
  std::vector<std::optional<Engine>> engines_;
  std::vector<std::optional<TrackId>> accounts_;
};

}  // namespace wattline::collector
