#pragma once

#include <map>

#include "analysis/host_activity.h"

namespace wattline::analysis {

// Holds the ranges that were cut because one around them ended, until their next piece begins.
class CutRanges {
 public:
  void add(const Activity& piece, Losses& losses) {
    if (pieces_.size() == limits::open_spans) return losses.add(Loss::unfinished_spans);
    pieces_.emplace(piece.track, piece);
  }

  // How long the range had been open before; 0 for a new one. Ranges are cut from the inside out,
  // and go on from the outside in.
  Nanos resume(const SpanBegin& next, Losses& losses) {
    for (auto after = pieces_.upper_bound(next.track);
         after != pieces_.begin() && std::prev(after)->first == next.track;) {
      const Activity piece = pieces_.extract(std::prev(after)).mapped();
      if (piece.name == next.name && piece.domain == next.domain && piece.end == next.time) {
        return piece.earlier_ns + (piece.end - piece.start);
      }
      losses.add(Loss::unfinished_spans);
    }
    return 0;
  }

  [[nodiscard]] std::size_t size() const { return pieces_.size(); }

 private:
  std::multimap<TrackId, Activity> pieces_;
};

}  // namespace wattline::analysis
