#pragma once

#include "analysis/energy/units.h"
#include "model/open_stacks.h"

namespace wattline::energy {

// A range's row, and the one that stands for those of its name in all groups. They may be the same.
struct RangeRows {
  RowId own = no_row;
  RowId of_name = no_row;
};

// When each row of ranges was open on the host, and when any was.
class RangeLog {
 public:
  // A range that its row does not count has none.
  void open(TrackId track, RangeRows rows, Nanos time) { open_.push(track, {rows, time}); }

  void close(TrackId track, Nanos time, bool is_finished) {
    const std::span<Open> stack = open_.on(track);
    if (stack.empty()) return;
    if (!is_finished) stack.back().rows = {};
    log_until(stack.back(), time, stack.size() == 1);
    open_.pop(track);
  }

  // A range may stay open for the whole run, so its past cannot wait for its end.
  void log_open_ranges(Nanos until) {
    for (TrackId track = 0; track < open_.end(); ++track) {
      const std::span<Open> stack = open_.on(track);
      for (Open& each : stack) log_until(each, until, &each == stack.data());
    }
  }

  void abandon_open_ranges(Nanos time) {
    for (TrackId track = 0; track < open_.end(); ++track) {
      while (!open_.on(track).empty()) close(track, time, false);
    }
  }

  // What `log_open_ranges` would add, in a log of its own.
  [[nodiscard]] WorkLog open_until(Nanos time) const {
    RangeLog copy;
    copy.open_ = open_;
    copy.log_open_ranges(time);
    return std::move(copy.log);
  }

  WorkLog log;

 private:
  struct Open {
    RangeRows rows;
    Nanos logged_until;
  };

  void log_until(Open& each, Nanos time, bool is_outermost) {
    const auto [own, of_name] = each.rows;
    if (own != no_row) log.add(unit_of_range(own), {each.logged_until, time});
    if (of_name != own) log.add(unit_of_range(of_name), {each.logged_until, time});
    if (is_outermost) log.add(any_range, {each.logged_until, time});
    each.logged_until = std::max(each.logged_until, time);
  }

  OpenStacks<Open> open_;
};

}  // namespace wattline::energy
