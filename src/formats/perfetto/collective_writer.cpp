#include "formats/perfetto/collective_writer.h"

#include <algorithm>

#include "formats/perfetto/metadata.h"
#include "model/bounds.h"

namespace wattline::perfetto {
namespace {

constexpr std::size_t most_open_collectives = 1'024;  // These two are of a process.
constexpr std::size_t most_remembered_groups = 8'192;
// A rank that died is what the others may wait for, so it is remembered after its end.
constexpr std::size_t most_ended_processes = 256;

constexpr std::array<std::string_view, 4> collective_outcomes{"", "enqueued", "completed",
                                                              "failed"};

std::string_view outcome_of(const CollectiveEvent& end) {
  return collective_outcomes[static_cast<std::size_t>(end.phase) % collective_outcomes.size()];
}

}  // namespace

CollectiveWriter::Process& CollectiveWriter::process_of(TrackId track) {
  const TrackId id = catalog_.tracks.process_of(track);
  Process& process = processes_[id];
  process.track = id;
  return process;
}

void CollectiveWriter::store(const CollectiveEvent& event) {
  declare_(event.thread);
  write_packet(chunk_.packets(),
               StoredCollective{descriptors_.uuid(event.thread), catalog_.names[event.operation],
                                catalog_.names[event.group], event.sequence,
                                static_cast<std::uint32_t>(event.phase), event.time});
}

void CollectiveWriter::store(const GroupMembers& group) {
  declare_(group.process);
  write_packet(chunk_.packets(),
               StoredGroup{descriptors_.uuid(group.process), catalog_.names[group.group], group});
}

bool CollectiveWriter::add(const GroupMembers& group) {
  if (group.process == no_track) return false;
  store(group);
  std::erase(ended_, group.process);  // Another process has taken its track over.
  auto& groups = process_of(group.process).groups;
  if (groups.size() < most_remembered_groups) groups.insert_or_assign(group.group, group);
  return true;
}

bool CollectiveWriter::add(const CollectiveEvent& event) {
  if (catalog_.tracks.process_of(event.thread) == no_track) return false;
  store(event);
  if (event.phase == CollectivePhase::entered) {
    enter(process_of(event.thread), event);
  } else {
    leave(process_of(event.thread), event);
  }
  return true;
}

void CollectiveWriter::enter(Process& process, const CollectiveEvent& event) {
  if (process.open.size() == most_open_collectives) {
    give_up(process, process.open.front(), event.time, "unknown");
    process.open.pop_front();
  }
  const std::optional<std::size_t> lane = free_lane(process, event.time);
  if (lane) process.lanes[*lane].busy_until = end_of_time;
  process.open.push_back({event, lane});
  draw(event::begin, process, lane, event.time, details_of(event));
}

void CollectiveWriter::leave(Process& process, const CollectiveEvent& event) {
  const auto is_it = [&](const Open& open) {
    return open.entered.sequence == event.sequence && open.entered.group == event.group &&
           open.entered.operation == event.operation && !open.given_up_at;
  };
  // Without a sequence, only their threads tell two apart.
  auto open = std::ranges::find_if(process.open, [&](const Open& each) {
    return is_it(each) && (event.sequence != 0 || each.entered.thread == event.thread);
  });
  if (open == process.open.end()) open = std::ranges::find_if(process.open, is_it);

  Ended ended{std::nullopt, event};
  if (open == process.open.end()) {
    draw(event::instant, process, free_lane(process, event.time), event.time,
         details_of(event).text("outcome", outcome_of(event)));
  } else {
    draw_end(process, *open, event.time, outcome_of(event));
    ended.entered = open->entered;
    process.open.erase(open);
  }

  const std::pair key(event.group, event.sequence != 0);
  if (const auto last = process.last.find(key); last == process.last.end()) {
    if (process.last.size() < most_remembered_groups) process.last.emplace(key, ended);
  } else if (ended.entered ? ended.start() >= last->second.start()
                           : event.sequence > last->second.end.sequence) {
    last->second = ended;
  }
}

void CollectiveWriter::give_up(Process& process, Open& open, Nanos time, std::string_view outcome) {
  if (open.given_up_at) return;
  open.given_up_at = time;
  draw_end(process, open, time, outcome);
}

// Perfetto pairs each end with the newest open begin, so those that overlap need separate lanes.
std::optional<std::size_t> CollectiveWriter::free_lane(Process& process, Nanos time) {
  std::uint32_t lane = 0;
  while (lane < process.lanes.size() && process.lanes[lane].busy_until > time) ++lane;
  if (lane == limits::lanes_per_track) return std::nullopt;
  if (lane == process.lanes.size()) {
    process.lanes.push_back(
        {{descriptors_.uuid(process.track, first_collective_lane + lane),
          descriptors_.uuid(process.track), "Collectives", DrawnTrack::Style::lane}});
  }
  return lane;
}

Details CollectiveWriter::details_of(const CollectiveEvent& event) const {
  Details details(collective_category, catalog_.names[event.operation]);
  if (event.group != no_name) details.text("group", catalog_.names[event.group]);
  if (event.sequence != 0) details.number("sequence", event.sequence);
  return details;
}

void CollectiveWriter::draw(std::uint32_t type, Process& process, std::optional<std::size_t> lane,
                            Nanos time, const Details& details) {
  if (!lane) return;
  declare_(process.track);
  canvas_.declare(process.lanes[*lane].track);
  canvas_.add(type, process.lanes[*lane].track, time, details);
}

void CollectiveWriter::draw_end(Process& process, const Open& open, Nanos time,
                                std::string_view outcome) {
  time = std::max(time, open.entered.time);
  draw(event::end, process, open.lane, time, Details().text("outcome", outcome));
  if (!open.lane) return;
  Nanos& busy_until = process.lanes[*open.lane].busy_until;
  if (busy_until == end_of_time) busy_until = time;
}

void CollectiveWriter::restate(const std::function<bool()>& has_room) {
  // The later chunks end these slices, so they come first.
  for (auto& [track, process] : processes_) {
    if (!has_room()) return;
    for (const Open& open : process.open) {
      draw(event::begin, process, open.lane, open.entered.time, details_of(open.entered));
      if (!open.given_up_at) continue;
      draw(event::end, process, open.lane, std::max(*open.given_up_at, open.entered.time),
           Details().text("outcome", "unfinished"));
    }
  }
  for (const auto& [track, process] : processes_) {
    for (const auto& [name, group] : process.groups) {
      if (has_room()) store(group);
    }
    if (!has_room()) return;
    std::vector<CollectiveEvent> events;
    for (const auto& [key, last] : process.last) {
      if (last.entered) events.push_back(*last.entered);
      events.push_back(last.end);
    }
    for (const Open& open : process.open) events.push_back(open.entered);
    std::ranges::stable_sort(events, {}, &CollectiveEvent::time);
    for (const CollectiveEvent& event : events) store(event);
  }
}

void CollectiveWriter::end(TrackId track, Nanos time) {
  const auto found = processes_.find(track);
  if (found == processes_.end()) return;
  Process& process = found->second;
  for (Open& open : process.open) give_up(process, open, time, "unfinished");
  std::erase(ended_, track);
  if (process.open.empty() && process.last.empty()) {
    processes_.erase(found);
    return;
  }
  ended_.push_back(track);
  if (ended_.size() <= most_ended_processes) return;
  const Process& oldest = processes_[ended_.front()];
  // Unless a process that took its track over has a slice open.
  if (std::ranges::all_of(oldest.open, [](const Open& it) { return it.given_up_at.has_value(); })) {
    processes_.erase(ended_.front());
  }
  ended_.pop_front();
}

void CollectiveWriter::finish(Nanos time) {
  for (auto& [track, process] : processes_) {
    for (Open& open : process.open) give_up(process, open, time, "unfinished");
  }
}

}  // namespace wattline::perfetto
