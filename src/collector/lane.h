#pragma once

#include <vector>

#include "collector/outputs.h"

namespace wattline::collector {

// The open ranges of one track. They may end in any order, and still nest in what is passed on.
class Lane {
 public:
  Lane(Outputs& outputs, TrackId track) : outputs_(&outputs), track_(track) {}

  void begin(RangeName name, Nanos time, std::uint32_t id = 0);
  // Ends the range that has `left_open` others inside it. Those are cut here, and go on.
  void end(std::size_t left_open, Nanos time, bool unfinished = false);
  void abandon_all(Nanos time);

  // How many ranges are open inside the one with that id, which must be open.
  [[nodiscard]] std::size_t open_inside(std::uint32_t id) const;
  [[nodiscard]] std::size_t depth() const { return open_.size(); }
  [[nodiscard]] TrackId track() const { return track_; }
  [[nodiscard]] Nanos last_time() const { return last_time_; }

 private:
  struct Open {
    RangeName name;
    Nanos start;  // Zero for one that was not passed on.
    std::uint32_t id;
  };

  Outputs* outputs_;
  TrackId track_;
  std::vector<Open> open_;
  Nanos last_time_ = 0;
};

}  // namespace wattline::collector
