#include "collector/process_feed.h"

#include <functional>

namespace wattline::collector {

ProcessFeed::ProcessFeed(channel::Reader& reader, Outputs& outputs, MemoryLedger& ledger,
                         const std::string& machine, const Dimensions& chosen, Nanos since)
    : reader_(reader),
      outputs_(outputs),
      ledger_(ledger),
      tracks_(outputs, reader.identity(), machine, chosen),
      threads_(outputs, tracks_, since),
      sampling_(reader, outputs, tracks_.process(), since),
      devices_(outputs, tracks_, ledger, sampling_, since),
      totals_(reader, outputs, tracks_, since != 0),
      serving_(reader.engines(), outputs, tracks_.process(), since != 0),
      receiver_{std::bind_front(&ProcessTracks::declare, &tracks_),
                [this](std::size_t ring, auto records) { threads_.add(ring, records); },
                std::bind_front(&DeviceFeed::add, &devices_),
                std::bind_front(&ServingFeed::add, &serving_)} {
  if (since == 0) return;
  losses_before_ = reader.losses();
  level_changed_at_ = reader.own_level().changed_at;
  reader.replay_declarations(receiver_);
  start_midway(since);
}

void ProcessFeed::start_midway(Nanos since) {
  threads_.start_midway();
  std::size_t ring = 0;
  for (channel::ThreadRecord owner : reader_.owners()) {
    owner.time = since;
    threads_.add(ring++, {&owner, 1});
  }
  for (const auto api : {channel::Api::cuda, channel::Api::opencl}) {
    if (state_of(api) != channel::ApiState::unused) tracks_.miss_allocations(api);
  }
}

void ProcessFeed::read_totals() {
  totals_.read();
  serving_.read_totals();
}

void ProcessFeed::pass_on_totals(Nanos now) {
  totals_.pass_on(now);
  serving_.pass_on_totals();
  threads_.collectives().release_overdue();
}

bool ProcessFeed::is_in_job() { return tracks_.has_groups() || threads_.collectives().has_any(); }

void ProcessFeed::mark_state(std::string_view state, Nanos time) {
  if (process() == no_track || !is_in_job()) return;
  const NameId name = outputs_.catalog.names.intern(state, NamePool::host, outputs_.status.losses);
  outputs_.add(Mark{process(), name, no_name, time});
}

void ProcessFeed::set_stopped(bool is_stopped, Nanos now) {
  if (std::exchange(is_stopped_, is_stopped) == is_stopped) return;
  mark_state(is_stopped ? process_stopped : process_continued, now);
}

// The level can be read before the records that show the process to be in a job.
void ProcessFeed::mark_switch_off() {
  if (unmarked_off_at_ == 0 || !is_in_job()) return;
  mark_state(process_switched_off, std::exchange(unmarked_off_at_, 0));
}

Level ProcessFeed::follow_level() {
  const auto [level, changed_at] = reader_.own_level();
  if (std::exchange(level_changed_at_, changed_at) != changed_at) {
    outputs_.status.add_note(level_changed());
    ledger_.forget(process(), changed_at);
    if (level == Level::off) unmarked_off_at_ = changed_at;
    if (level == Level::off && outputs_.triggers)
      outputs_.triggers->lose_sight_of(process(), changed_at);
  }
  mark_switch_off();
  outputs_.status.level = std::max(level, outputs_.status.level.value_or(level));
  return level;
}

Losses ProcessFeed::losses() const {
  Losses all = reader_.losses();
  for (std::size_t kind = 0; kind < all.counts.size(); ++kind) {
    all.counts[kind] -= std::min(all.counts[kind], losses_before_.counts[kind]);
  }
  return all;
}

void ProcessFeed::finish(Nanos now) {
  threads_.collectives().release_all();
  mark_switch_off();
  threads_.abandon_open(now);
  if (ending_) add_ending(outputs_, process(), now, *ending_);
  if (has_finished_) mark_state(process_finished, now);
  if (devices_.latest_time() != 0) {
    ledger_.forget(process(), std::max(devices_.latest_time(), alive_at_));
  }
  const Nanos end = alive_at_ == 0 ? now : std::max(devices_.latest_time(), alive_at_);
  sampling_.finish(end);
  sampling_.rank(outputs_.status.overhead, end);
  outputs_.status.losses.add(losses());
  outputs_.status.losses.add(Loss::undelivered_records, reader_.records_in_flight());
  std::move(tracks_.estate()).leave_to(outputs_.spare_estates);
}

}  // namespace wattline::collector
