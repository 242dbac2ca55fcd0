#include "collector/thread_feed.h"

#include <algorithm>
#include <cmath>

#include "channel/messages.h"

namespace wattline::collector {
namespace {

using channel::ThreadEvent;
using channel::ThreadRecord;

bool is_valid(const Property& property) {
  const auto* real = std::get_if<double>(&property.value);
  const auto* text = std::get_if<std::string>(&property.value);
  return property.name.size() <= limits::property_bytes && (!real || std::isfinite(*real)) &&
         (!text || text->size() <= limits::property_bytes);
}

}  // namespace

void ThreadFeed::add(std::size_t index, std::span<const ThreadRecord> records) {
  if (index >= rings_.size()) rings_.resize(index + 1);
  Ring& ring = rings_[index];
  for (const ThreadRecord& record : records) {
    if (record.event == ThreadEvent::payload) {
      if (ring.payload.size() >= channel::most_event_bytes) continue;
      ring.payload.append(reinterpret_cast<const char*>(&record), channel::payload_bytes);
    } else if (since_ == 0 || record.time >= since_) {
      add(ring, record);
    } else {
      ring.payload.clear();
    }
  }
}

void ThreadFeed::add(Ring& ring, const ThreadRecord& record) {
  switch (record.event) {
    case ThreadEvent::push:
    case ThreadEvent::pop:
    case ThreadEvent::abandon:
    case ThreadEvent::mark: return add_nested(thread_of(ring), record);
    case ThreadEvent::place: ring.next_place = {no_track, record.label, record.id}; return;
    case ThreadEvent::start:
      ring.next_place.thread = thread_of(ring);
      return side_lanes_.start(std::exchange(ring.next_place, {}), record.id,
                               tracks_.label(record.label), record.time);
    case ThreadEvent::end: return side_lanes_.end(ring.thread_so_far(), record.id, record.time);
    case ThreadEvent::resume:
      return side_lanes_.resume(ring.thread_so_far(), record.id, record.time);
    case ThreadEvent::event: return add_event(ring, record);
    case ThreadEvent::in_group: ring.in_group = record; return;
    case ThreadEvent::collective:
      // A recording that begins midway may have only the second of the two.
      if (since_ != 0 && ring.in_group.event != ThreadEvent::in_group) return;
      return collectives_.add(thread_of(ring), std::exchange(ring.in_group, {}), record);
    case ThreadEvent::new_thread:
      ring.owner = record;
      return tracks_.replace_thread(std::exchange(ring.owner_id, record.id), record.id);
    case ThreadEvent::name_thread:
      return tracks_.name_thread(record.id, tracks_.label(record.label).name);
    default: outputs_.status.losses.add(Loss::malformed_records);
  }
}

TrackId ThreadFeed::thread_of(Ring& ring) {
  if (!ring.owner) return ring.thread;
  const ThreadRecord owner = *std::exchange(ring.owner, std::nullopt);
  ring.thread = tracks_.thread(owner.id);
  // The program may already have named it.
  if (outputs_.catalog.tracks[ring.thread].name.empty()) {
    tracks_.name_thread(owner.id, tracks_.label(owner.label).name);
  }
  return ring.thread;
}

Lane* ThreadFeed::stack_of(TrackId thread, channel::Domain domain) {
  const std::uint64_t key = pair_key(thread, domain);
  if (const std::size_t* index = stack_indexes_.find(key)) return &stacks_[*index];
  TrackId track = thread;
  if (thread != no_track && domain != channel::default_domain) {
    track =
        tracks_.add({TrackKind::ranges, thread, outputs_.catalog.names[tracks_.domain(domain)]});
  }
  if (track == no_track) return nullptr;
  stack_indexes_[key] = stacks_.size();
  return &stacks_.emplace_back(outputs_, track);
}

void ThreadFeed::add_nested(TrackId thread, const ThreadRecord& record) {
  Losses& losses = outputs_.status.losses;
  Lane* stack = stack_of(thread, record.domain);
  if (!stack) return losses.add(Loss::tracks_over_limit);
  if (record.event == ThreadEvent::mark) {
    const auto [name, domain] = tracks_.label(record.label);
    add_mark({stack->track(), name, domain, record.time});
  } else if (record.event == ThreadEvent::push) {
    if (stack->depth() == channel::most_depth) return losses.add(Loss::malformed_records);
    stack->begin(tracks_.label(record.label), record.time);
  } else if (record.id < stack->depth()) {
    stack->end(record.id, record.time, record.event == ThreadEvent::abandon);
  } else if (since_ == 0) {
    losses.add(Loss::malformed_records);
  }
}

void ThreadFeed::add_mark(const Mark& mark) {
  if (is_valid_interval(mark.time, mark.time)) return outputs_.add(mark);
  outputs_.status.losses.add(Loss::invalid_timestamps);
}

void ThreadFeed::add_event(Ring& ring, const ThreadRecord& record) {
  Losses& losses = outputs_.status.losses;
  auto event =
      channel::decode<channel::Event>(std::exchange(ring.payload, {}).substr(0, record.id));
  if (!event || event->properties.size() > limits::properties ||
      !std::ranges::all_of(event->properties, is_valid)) {
    return losses.add(Loss::malformed_records);
  }
  const TrackId thread = thread_of(ring);
  if (thread == no_track) return losses.add(Loss::tracks_over_limit);
  Names& names = outputs_.catalog.names;
  add_mark({thread, names.intern(event->name, NamePool::host, losses),
            names.intern(event->category, NamePool::host, losses), record.time,
            std::move(event->properties)});
}

void ThreadFeed::abandon_open(Nanos time) {
  for (Lane& stack : stacks_) stack.abandon_all(time);
  side_lanes_.abandon_open(time);
}

}  // namespace wattline::collector
