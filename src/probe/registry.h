// Gives the program's instruments and tracks their numbers, and declares them in the channel. Like
// names, they are never forgotten and outlive a fork. Past a limit they are counted, and join one
// that is named "(other)".
#pragma once

#include "channel/cells.h"
#include "channel/messages.h"
#include "channel/writer.h"
#include "model/error.h"

namespace wattline::probe {

// A declaration contradicts an earlier one.
class Conflict : public Error {
 public:
  using Error::Error;
};

// Both throw a Conflict, or an Error for any other fault. `key` is the program's own, or 0.
std::uint32_t instrument_id(const Instrument& instrument);
std::uint32_t track_id(const channel::OwnTrack& track, std::uint64_t key);

// An instrument of a serving engine. These have room of their own, share no series with the program
// or another engine, and conflict with nothing. Some room is kept from those that are one of many,
// such as a phase. 0 if it is new and there is no room.
std::uint32_t engine_instrument_id(const Instrument& instrument, std::uint32_t engine,
                                   bool is_one_of_many);

// These take no lock, and are null for a number that was never given.
struct KnownTrack {
  channel::OwnTrack track;
  Dimensions with_inherited;
  std::uint32_t depth = 1;
  bool is_on_device = false;
};
const Instrument* find_instrument(InstrumentKind kind, std::uint32_t id) noexcept;
const KnownTrack* find_track(std::uint32_t id) noexcept;

struct Registered {
  const Instrument* instrument;
  std::uint32_t id;
};
std::vector<Registered> all_instruments();  // In the order of their registration.

// Those of the process's own track, which tracks and instruments then may not contradict.
void set_process_dimensions(const Dimensions& dimensions);

// Declares them all in a new channel. Needs the set-up lock.
bool declare_registered(channel::Writer& writer);

}  // namespace wattline::probe
