#include "collector/estate.h"

#include <algorithm>

#include "model/bounds.h"

namespace wattline::collector {
namespace {

void add_places(std::vector<RecordedIn>& places, const std::vector<RecordedIn>& more,
                Losses& losses) {
  std::map<std::vector<RangeName>, std::size_t> known;
  std::size_t ranges = 0;
  for (std::size_t at = 0; at < places.size(); ++at) {
    known.emplace(places[at].ranges, at);
    ranges += places[at].ranges.size();
  }
  for (const RecordedIn& each : more) {
    if (const auto same = known.find(each.ranges); same != known.end()) {
      accumulate(places[same->second].count, each.count);
      accumulate(places[same->second].total_ns, each.total_ns);
      continue;
    }
    ranges += each.ranges.size();
    if (ranges <= limits::ranges_per_measure) {
      places.push_back(each);
    } else {
      losses.add(Loss::series_over_limit);
    }
  }
}

}  // namespace

Estate::Likeness Estate::likeness_of(const Track& like) {
  return {like.parent, like.kind, like.name, like.number, like.identity, like.dimensions};
}

Estate::Estate(Track process, Tracks& tracks, SourceStatus& status, Spares& spares)
    : tracks_(&tracks), status_(&status) {
  if (tracks.size() >= crowd) {
    Track like = process;
    like.number = 0;
    likeness_ = likeness_of(like);
    if (auto spare = spares.extract(*likeness_)) {
      *this = std::move(spare.mapped());
      note_reuse();
      return;
    }
  }
  process_ = tracks.add(std::move(process), status.losses);
}

void Estate::leave_to(Spares& spares) && {
  if (!likeness_ || process_ == no_track) return;
  for (const auto& [track, alike] : std::exchange(in_use_, {})) alike->push_back(track);
  latest_.ranges.merge(earlier_.ranges);
  latest_.measures.merge(earlier_.measures);
  earlier_ = std::exchange(latest_, {});
  const Likeness likeness = *likeness_;
  spares.emplace(likeness, std::move(*this));
}

void Estate::note_reuse() {
  status_->add_note({"tracks_reused",
                     "So many threads or processes came and went that later ones took turns on "
                     "the tracks of those that had ended, under the first one's id. Totals cover "
                     "them all."});
}

TrackId Estate::take_spare(const Likeness& likeness) {
  const auto alike = spare_.find(likeness);
  if (alike == spare_.end() || alike->second.empty()) return no_track;
  const TrackId spare = alike->second.front();
  alike->second.pop_front();
  note_reuse();
  if ((*tracks_)[spare].kind == TrackKind::thread) tracks_->rename(spare, "");
  return spare;
}

bool Estate::release_thread(TrackId thread) {
  if (tracks_->size() < crowd) return false;
  if (auto held = in_use_.extract(thread)) held.mapped()->push_back(thread);
  return true;
}

SpanTotal Estate::with_earlier(SpanTotal total) {
  if (!likeness_) return total;
  const RangeName name{total.name, total.domain};
  Tally whole{total.count, total.total_ns};
  if (const auto earlier = earlier_.ranges.find(name); earlier != earlier_.ranges.end()) {
    whole.merge(earlier->second);
  }
  latest_.ranges[name] = whole;
  return {total.process, total.name, total.domain, whole.count, whole.total_ns};
}

Measure Estate::with_earlier(Measure measure) {
  if (!likeness_) return measure;
  if (const auto found = earlier_.measures.find(measure.track); found != earlier_.measures.end()) {
    const Measure& earlier = found->second;
    const Measurement own = std::exchange(measure.measurement, earlier.measurement);
    measure.measurement.merge(own);
    add_places(measure.recorded_in, earlier.recorded_in, status_->losses);
  }
  latest_.measures[measure.track] = measure;
  return measure;
}

}  // namespace wattline::collector
