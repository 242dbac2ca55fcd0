#include "collector/collective_feed.h"

#include <algorithm>

namespace wattline::collector {
namespace {

constexpr std::size_t most_unpaired = 16'384;

}  // namespace

void CollectiveFeed::add(TrackId thread, const channel::ThreadRecord& in_group,
                         const channel::ThreadRecord& record) {
  Losses& losses = outputs_.status.losses;
  if (in_group.event != channel::ThreadEvent::in_group ||
      in_group.id > static_cast<std::uint32_t>(CollectivePhase::failed)) {
    return losses.add(Loss::malformed_records);
  }
  if (thread == no_track) return losses.add(Loss::tracks_over_limit);
  if (!is_valid_interval(record.time, record.time)) return losses.add(Loss::invalid_timestamps);
  CollectiveEvent event{
      thread,    tracks_.label(record.label).name,          tracks_.label(in_group.label).name,
      record.id, static_cast<CollectivePhase>(in_group.id), record.time};
  if (event.group == other_name) event.group = no_name;
  const Key key = key_of(event);
  has_any_ = true;

  if (event.phase == CollectivePhase::entered) {
    outputs_.add(CollectiveRecord{event});
    for (auto* ends : {&older_ends_, &early_ends_}) {
      const auto end = ends->lower_bound(key);
      if (end == ends->end() || end->first != key || end->second.time < event.time) continue;
      return outputs_.add(CollectiveRecord{ends->extract(end).mapped()});
    }
    if (open_.size() == most_unpaired) open_.erase(open_.begin());
    ++open_[key];
  } else if (const auto open = open_.find(key); open != open_.end()) {
    if (--open->second == 0) open_.erase(open);
    outputs_.add(CollectiveRecord{event});
  } else {
    if (early_ends_.size() == most_unpaired) release_overdue();
    early_ends_.emplace(key, event);
  }
}

void CollectiveFeed::release(std::multimap<Key, CollectiveEvent>& ends) {
  std::vector<CollectiveEvent> events;
  for (const auto& [key, event] : std::exchange(ends, {})) events.push_back(event);
  std::ranges::stable_sort(events, {}, &CollectiveEvent::time);
  for (const CollectiveEvent& event : events) outputs_.add(CollectiveRecord{event});
}

void CollectiveFeed::release_overdue() {
  release(older_ends_);
  std::swap(older_ends_, early_ends_);
}

void CollectiveFeed::release_all() {
  release(older_ends_);
  release(early_ends_);
}

}  // namespace wattline::collector
