#include "analysis/editing/excerpt.h"

#include <algorithm>
#include <utility>

#include "model/bounds.h"

namespace wattline::editing {
namespace {

bool take_newest(std::vector<bool>& flags) {
  const bool newest = flags.back();
  flags.pop_back();
  return newest;
}

std::pair<TrackId, Nanos> place_of(const RequestBegin& it) { return {it.account, it.arrival}; }
std::pair<TrackId, Nanos> place_of(const Preemption& it) { return {it.account, it.time}; }
std::pair<TrackId, Nanos> place_of(const EngineStep& it) { return {it.engine, it.start}; }
std::pair<TrackId, Nanos> place_of(const RequestEnd& it) { return {it.account, it.arrival}; }
std::pair<TrackId, Nanos> place_of(const AccountTotal& it) { return {it.account, 0}; }

}  // namespace

bool Excerpt::keeps(TrackId track) const {
  const Edit& edit = state_.edit;
  if (edit.is_left_out || edit.pids_left_out.empty()) return !edit.is_left_out;
  const TrackId process = state_.tracks->process_of(track);
  return process == no_track || !edit.pids_left_out.contains((*state_.tracks)[process].number);
}

bool Excerpt::keeps(TrackId track, Nanos time) const {
  return state_.edit.window.contains(time) && keeps(track);
}

bool Excerpt::keeps_totals_of(TrackId track) const {
  return state_.edit.window.is_everything() && keeps(track);
}

void Excerpt::begin_source(const Source& source, const Catalog& catalog) {
  state_ = State{edit_of(edits_, source), &catalog.tracks};
  if (state_.edit.is_left_out) return;
  Source part = source;
  part.start = std::max(part.start, state_.edit.window.from);
  next_.begin_source(part, catalog);
}

// The pieces of a range that was cut all go the way of its first.
void Excerpt::add(const SpanBegin& record) {
  Spans& spans = state_.spans[record.track];
  const bool is_kept =
      spans.to_go_on.empty() ? keeps(record.track, record.time) : take_newest(spans.to_go_on);
  spans.open.push_back(is_kept);
  if (is_kept) next_.add(record);
}

void Excerpt::add(const SpanEnd& record) {
  Spans& spans = state_.spans[record.track];
  const bool is_kept =
      spans.open.empty() ? keeps(record.track, record.time) : take_newest(spans.open);
  if (record.continues && !record.unfinished) spans.to_go_on.push_back(is_kept);
  if (is_kept) next_.add(record);
}

void Excerpt::add(const Mark& record) {
  if (keeps(record.track, record.time)) next_.add(record);
}

void Excerpt::add(const SpanTotal& record) {
  if (keeps_totals_of(record.process)) next_.add(record);
}

void Excerpt::add(const Measure& record) {
  if (keeps_totals_of(record.track)) next_.add(record);
}

template <typename Record>
void Excerpt::add_level(Levels<Record>& levels, TrackId track, const Record& record) {
  const Window& window = state_.edit.window;
  if (!keeps(track) || record.time >= window.to) return;
  if (record.time < window.from) {
    levels.insert_or_assign(track, record).first->second.time = window.from;
    return;
  }
  state_level(levels, track);
  next_.add(record);
}

template <typename Record>
void Excerpt::state_levels(Levels<Record>& levels) {
  while (!levels.empty()) state_level(levels, levels.begin()->first);
}

void Excerpt::add(const MemoryChange& record) {
  MemoryChange change = record;
  if (change.time < state_.edit.window.from) change.change_bytes = 0;
  add_level(state_.memory, change.track, change);
}

void Excerpt::add(const Sample& record) {
  if (record.time >= state_.edit.window.from) {
    // The sensors are polled together, and one that stays the same has no more samples.
    state_levels(state_.samples);
    state_levels(state_.health);
  } else if ((*state_.tracks)[record.track].number == static_cast<int>(SensorType::energy)) {
    return;  // At a later time, it would bring joules from before the window into it.
  }
  add_level(state_.samples, record.track, record);
}

void Excerpt::add(const HealthChange& record) { add_level(state_.health, record.track, record); }

void Excerpt::add(const Coverage& record) { add_level(state_.coverage, record.process, record); }

void Excerpt::add(const ServingRecord& record) {
  const auto [track, time] = std::visit([](const auto& it) { return place_of(it); }, record);
  const bool is_total = std::holds_alternative<AccountTotal>(record);
  if (is_total ? keeps_totals_of(track) : keeps(track, time)) next_.add(record);
}

// The end of a collective goes the way of its start.
bool Excerpt::keeps(const CollectiveEvent& event) {
  const bool is_inside = keeps(event.thread, event.time);
  const Collective key{state_.tracks->process_of(event.thread), event.group, event.operation,
                       event.sequence};
  auto& entered = state_.entered;
  if (event.phase == CollectivePhase::entered) {
    if (entered.size() == limits::open_spans) entered.clear();  // Their ends were dropped.
    entered.emplace(key, is_inside);
    return is_inside;
  }
  const auto oldest = entered.lower_bound(key);
  if (oldest == entered.end() || oldest->first != key) return is_inside;
  return entered.extract(oldest).mapped();
}

void Excerpt::add(const CollectiveRecord& record) {
  const auto* event = std::get_if<CollectiveEvent>(&record);
  if (event ? keeps(*event) : keeps(std::get<GroupMembers>(record).process)) next_.add(record);
}

void Excerpt::add(const CarriedTotals& record) {
  if (!state_.edit.is_left_out && state_.edit.keeps_all()) next_.add(record);
}

void Excerpt::end_source(const SourceStatus& status) {
  if (state_.edit.is_left_out) return;
  state_levels(state_.memory);
  state_levels(state_.samples);
  state_levels(state_.health);
  state_levels(state_.coverage);
  SourceStatus part = status;
  part.end = std::min(part.end, state_.edit.window.to);
  for (const Note& note : state_.edit.notes) part.add_note(note);
  next_.end_source(part);
}

}  // namespace wattline::editing
