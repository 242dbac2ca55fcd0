// Decides the level in force from all who may ask for one, and makes the hot paths follow it. Every
// function here needs the set-up lock.
#pragma once

#include <algorithm>
#include <optional>

#include "channel/layout.h"

namespace wattline::probe {

// A fork inherits these.
struct Levels {
  Level collectors = Level::off;
  std::optional<Level> chosen;   // By the program, since the collector last changed its own.
  Level floor = Level::off;      // Its Recorder's.
  Level inherited = Level::off;  // That of the Recorder inside which it was forked.

  // A program that chooses `basic` for its own metrics must not take the kernels from the
  // `wattline run` around it. One that chooses `off` means to pause.
  [[nodiscard]] Level in_force() const {
    return std::max({chosen == Level::off ? Level::off : collectors, chosen.value_or(Level::off),
                     floor, inherited});
  }
};

extern constinit Levels levels __attribute__((visibility("hidden")));

// Without a channel, nothing is measured.
void apply_levels(channel::Header* header);

// Makes the next hot call of each thread start afresh, whatever the level is.
void open_gate();

// Keeps another copy's `wattline_epoch` equal to ours. Needs no lock.
void share_epoch(std::uint32_t& word);

}  // namespace wattline::probe
