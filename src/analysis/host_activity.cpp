#include "analysis/host_activity.h"

#include <algorithm>

namespace wattline::analysis {
namespace {

constexpr std::size_t most_finished = 65'536;

}  // namespace

void HostActivity::open(const Activity& span) { open_.push(span.track, span); }

std::optional<Activity> HostActivity::close(TrackId track, Nanos time) {
  if (open_.on(track).empty()) return std::nullopt;
  Activity span = open_.on(track).back();
  open_.pop(track);
  span.end = time;
  add_finished(span);
  return span;
}

void HostActivity::add_finished(const Activity& activity) {
  if (activity.end - activity.start < shortest_kept_) return;
  finished_.push_back(Suspect::of(activity));
  if (finished_.size() == most_finished) make_room();
}

void HostActivity::make_room() {
  std::erase_if(finished_, [&](const Suspect& each) { return each.end < needed_from_; });
  constexpr std::size_t kept = most_finished / 2;
  if (finished_.size() <= kept) {
    shortest_kept_ /= 2;
    return;
  }
  std::ranges::nth_element(finished_, finished_.begin() + kept, std::greater{}, &Suspect::length);
  shortest_kept_ = finished_[kept].length();
  finished_.resize(kept);
}

std::uint64_t HostActivity::open_ranges() const {
  std::uint64_t count = 0;
  for (TrackId track = 0; track < open_.end(); ++track) {
    count += std::ranges::count(open_.on(track), SpanKind::range, &Activity::kind);
  }
  return count;
}

// What the threads of a process were in for at least half of a gap, the shortest first.
std::vector<HostActivity::Suspect> HostActivity::covering(const IdleGap& gap,
                                                          TrackId process) const {
  std::vector<Suspect> found;
  const auto consider = [&](const Suspect& activity) {
    const Nanos overlap =
        std::min(activity.end, gap.start + gap.duration_ns) - std::max(activity.start, gap.start);
    if (overlap >= (gap.duration_ns + 1) / 2 &&
        catalog_.tracks.process_of(activity.track) == process &&
        catalog_.tracks.thread_of(activity.track) != no_track) {
      found.push_back(activity);
    }
  };
  std::ranges::for_each(finished_, consider);
  for (TrackId track = 0; track < open_.end(); ++track) {
    std::ranges::for_each(open_.on(track), consider, Suspect::of);
  }
  std::ranges::stable_sort(found, {}, &Suspect::length);
  return found;
}

void HostActivity::explain(IdleGap& gap, Submission next) const {
  const Tracks& tracks = catalog_.tracks;
  const TrackId launcher = tracks.thread_of(next.track);
  const std::vector<Suspect> activities = covering(gap, tracks.process_of(next.track));

  // Workers spend long in spans that only wait, so the main thread comes before them.
  const auto likeliest = std::ranges::min_element(activities, {}, [&](const Suspect& each) {
    const TrackId thread = tracks.thread_of(each.track);
    if (launcher != no_track && thread == launcher) return 0;
    return tracks.is_main_thread(thread) ? 1 : 2;
  });
  const TrackId thread =
      likeliest == activities.end() ? launcher : tracks.thread_of(likeliest->track);
  const auto innermost = [&](SpanKind kind) {
    const auto found = std::ranges::find_if(activities, [&](const Suspect& each) {
      return each.kind == kind && tracks.thread_of(each.track) == thread;
    });
    return catalog_.names.shared(found == activities.end() ? no_name : found->name);
  };
  gap.span = innermost(SpanKind::range);
  gap.operation = innermost(SpanKind::operation);
  if (thread != no_track) {
    const Track& track = tracks[thread];
    gap.thread = track.name.empty() ? std::to_string(track.number) : track.name;
  }
  if (next.returned != 0) {
    gap.on_launching_thread = thread == launcher;
    gap.next_work_queued = next.returned <= gap.start;
  }
}

}  // namespace wattline::analysis
