#include "analysis/hangs/progress_log.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "analysis/hangs/exchange_log.h"
#include "analysis/hangs/group_log.h"
#include "model/nccl_group.h"
#include "model/pairwise.h"

namespace wattline::hangs {
namespace {

constexpr std::size_t most_groups_followed = 64;
constexpr std::size_t most_parts_of_rank = 512;
constexpr std::size_t most_long_spans = 32;
constexpr Nanos shortest_long_span = second / 2;

bool has_note(const SourceSummary& source, std::string_view code) {
  return std::ranges::count(source.status.notes, code, &Note::code) > 0;
}

}  // namespace

struct ProgressLog::Process {
  std::optional<std::uint32_t> own_rank;
  std::uint32_t world_size = 0;
  std::map<NameId, GroupLog> groups;
  ExchangeLog exchanges;
  bool has_forgotten_group = false;
  bool has_events = false;
  CollectiveEvent last_event{};  // The last that was entered.
  CollectiveEvent its_end{};     // The same while it has none.
  Nanos first_seen = end_of_time;
  Nanos last_active = 0;
  Nanos ended_at = end_of_time;
  Nanos switched_off_at = 0;
  std::optional<ProcessEnding> ending;
  std::optional<Nanos> stopped_since;
  std::deque<Interval> long_spans;
  Interval last_span, last_call, last_kernel;
  Correlation last_launch = 0;
  Correlation last_done = 0;

  GroupLog& group(NameId name) {
    if (groups.size() == most_groups_followed && !groups.contains(name)) {
      const auto last_used = [](const auto& each) { return each.second.last_used(); };
      const auto oldest = std::ranges::min_element(groups, {}, last_used);
      has_forgotten_group = has_forgotten_group || oldest->second.has_events();
      groups.erase(oldest);
    }
    return groups[name];
  }

  void add_if_long(const Interval& span) {
    if (!span.is_unfinished && span.end - span.start < shortest_long_span) return;
    long_spans.push_back(span);
    if (long_spans.size() > most_long_spans) long_spans.pop_front();
  }

  [[nodiscard]] std::string why_incomplete(const SourceSummary& source) const {
    const bool may_lack_mark = !has_events || last_event.time < source.timeline_start.value_or(0);
    if (source.status.level == Level::off || switched_off_at > last_event.time ||
        (may_lack_mark && has_note(source, "level_changed"))) {
      return "its recording was switched off";
    }
    if (has_note(source, "collectives_stopped")) return "its collectives were no longer recorded";
    if (source.status.losses[Loss::dropped_records] > 0) return "its recording dropped records";
    return has_forgotten_group ? "it has too many groups to follow" : "";
  }
};

ProgressLog::ProgressLog(const Catalog& catalog) : catalog_(catalog) {}
ProgressLog::~ProgressLog() = default;

ProgressLog::Process& ProgressLog::of(TrackId track, Nanos time) {
  const TrackId process = catalog_.tracks.process_of(track);
  if (process >= processes_.size()) processes_.resize(process + 1);
  std::unique_ptr<Process>& known = processes_[process];
  if (!known || time > known->ended_at) known = std::make_unique<Process>();
  if (time != end_of_time) known->first_seen = std::min(known->first_seen, time);
  return *known;
}

void ProgressLog::add(const SpanBegin& span) {
  if (span.track >= open_.size()) open_.resize(span.track + 1);
  open_[span.track].push_back({span.name, span.time});
  Process& process = of(span.track, span.time);
  process.last_active = std::max(process.last_active, span.time);
  process.exchanges.begin_work(catalog_.tracks.thread_of(span.track), span.time);
}

void ProgressLog::add(const SpanEnd& end) {
  if (end.track >= open_.size() || open_[end.track].empty()) return;
  Interval span = open_[end.track].back();
  open_[end.track].pop_back();
  span.end = end.time;
  span.is_unfinished = end.unfinished;
  Process& process = of(end.track, span.start);
  process.add_if_long(span);
  if (end.unfinished) return;
  process.last_active = std::max(process.last_active, end.time);
  if (end.time >= process.last_span.end) process.last_span = span;
}

void ProgressLog::add(const Mark& mark) {
  if (catalog_.tracks[mark.track].kind != TrackKind::process) return;
  const std::string& name = catalog_.names[mark.name];
  Process& process = of(mark.track, mark.time);
  if (name == process_stopped) process.stopped_since = mark.time;
  if (name == process_continued) process.stopped_since.reset();
  if (name == process_switched_off) process.switched_off_at = mark.time;
  if (name != process_ended && name != process_finished) return;
  process.ended_at = mark.time;
  process.ending = name == process_ended ? ProcessEnding::from(mark.properties)
                                         : ProcessEnding{.exit_status = 0};
}

void ProgressLog::add(const Call& call) {
  Process& process = of(call.track, call.start);
  process.last_active = std::max(process.last_active, call.end);
  const TrackId thread = catalog_.tracks.thread_of(call.track);
  process.exchanges.begin_work(thread, call.start);
  const Interval interval{call.name, call.start, call.end};
  if (call.end >= process.last_call.end) process.last_call = interval;
  process.add_if_long(interval);
  if (call.kind != CallKind::launch || call.correlation == 0) return;
  process.last_launch = std::max(process.last_launch, call.correlation);
  if (!process.has_events) return;
  for (auto& [name, group] : process.groups) group.add_launch(thread, call);
}

bool ProgressLog::is_collective(NameId kernel) {
  if (kernel >= are_collectives_.size()) are_collectives_.resize(kernel + 1);
  std::optional<bool>& known = are_collectives_[kernel];
  if (!known) known = is_collective_kernel(catalog_.names[kernel]);
  return *known;
}

void ProgressLog::add(const Work& work) {
  Process& process = of(work.track, work.start);
  process.last_active = std::max(process.last_active, work.end);
  process.last_done = std::max(process.last_done, work.correlation);
  if (work.kind != WorkKind::kernel || work.error != no_name) return;
  if (work.start >= process.last_kernel.start) {
    process.last_kernel = {work.name, work.start, work.end};
  }
  if (!is_collective(work.name)) return;
  process.group(work.group)
      .add_kernel({work.name, work.correlation, work.sequence, work.start, work.end});
}

void ProgressLog::add(const CollectiveRecord& record) {
  const auto* event = std::get_if<CollectiveEvent>(&record);
  event ? add_event(*event) : add_members(std::get<GroupMembers>(record));
}

void ProgressLog::add_members(const GroupMembers& members) {
  Process& process = of(members.process, end_of_time);
  if (members.own_rank) process.own_rank = members.own_rank;
  if (members.group == no_name) {
    process.world_size = members.size;
  } else {
    process.group(members.group).declare(members);
  }
}

void ProgressLog::add_event(const CollectiveEvent& event) {
  Process& process = of(event.thread, event.time);
  process.last_active = std::max(process.last_active, event.time);
  const CollectiveEvent& last = process.last_event;
  // NCCL's own account of a collective that a framework has entered would count it twice.
  const auto is_of_nccl = [&](NameId group) {
    return catalog_.names[group].starts_with(nccl_group_prefix);
  };
  if (is_of_nccl(event.group) && !is_of_nccl(last.group) && last.thread == event.thread &&
      process.its_end.phase == CollectivePhase::entered) {
    return;
  }
  const bool is_pairwise = event.sequence == 0 && as_pairwise(catalog_.names[event.operation]);
  process.exchanges.add(event, is_pairwise);
  if (event.phase == CollectivePhase::entered) {
    if (event.time >= last.time) process.last_event = process.its_end = event;
  } else if (std::tie(event.group, event.operation, event.sequence) ==
             std::tie(last.group, last.operation, last.sequence)) {
    process.its_end = event;
    // Like a kernel, one that the host waited for has a length where it has no number.
    if (event.sequence == 0 && event.phase != CollectivePhase::enqueued && !is_pairwise) {
      process.group(event.group).add_kernel({event.operation, 0, 0, last.time, event.time});
    }
  }
  if (event.sequence == 0) return;
  process.has_events = true;
  GroupLog& group = process.group(event.group);
  event.phase == CollectivePhase::entered ? group.enter(event) : group.leave(event);
}

std::optional<RankProgress> ProgressLog::describe(TrackId track, const Process& process,
                                                  const SourceSummary& source) const {
  const Names& names = catalog_.names;
  const Track& owner = catalog_.tracks[track];
  const Dimension* shown = find_dimension(owner.dimensions, "rank");
  const auto* number = shown ? std::get_if<std::int64_t>(&shown->value) : nullptr;
  if (!number && !process.own_rank) return std::nullopt;
  if (process.groups.empty() && process.world_size == 0 && process.last_event.time == 0)
    return std::nullopt;

  RankProgress rank{
      .rank = process.own_rank ? *process.own_rank : *number,
      .pid = process.ending.value_or(ProcessEnding{}).pid.value_or(owner.number),
      .machine = owner.identity.empty() ? source.source.machine : owner.identity,
      .world_size = process.world_size,
      .first_seen = process.first_seen == end_of_time ? source.source.start : process.first_seen,
      .last_active = process.last_active,
      .seen_until = process.ending ? process.ended_at : source.status.end,
      .ending = process.ending,
      .stopped_since = process.stopped_since,
      .why_incomplete = process.why_incomplete(source),
      .dropped_records = source.status.losses[Loss::dropped_records] > 0,
      .has_unfinished_launch = process.last_launch > process.last_done,
      .exchanges = process.exchanges.progress(names)};
  if (const Dimension* job = find_dimension(owner.dimensions, "job")) {
    rank.job = to_string(job->value);
  }
  const auto unplaced = process.groups.find(no_name);
  const auto used = std::ranges::count_if(
      process.groups, [](const auto& each) { return each.second.has_events(); });
  for (const auto& [name, group] : process.groups) {
    GroupProgress& progress = rank.groups.emplace_back(
        group.progress(names, unplaced == process.groups.end() ? nullptr : &unplaced->second,
                       most_parts_of_rank / std::max<std::size_t>(used, 1)));
    progress.name = names[name];
    if (!process.has_events && !source.sampled) progress.kernels = group.kernels(names);
  }
  if (const CollectiveEvent& last = process.last_event; last.time != 0) {
    const CollectiveEvent& end = process.its_end;
    rank.last_collective = {names[last.group],
                            {names.shared(last.operation), last.sequence, end.phase, false,
                             last.time, end.phase == CollectivePhase::entered ? 0 : end.time}};
  }
  const auto named = [&](const Interval& each) {
    return NamedInterval{names.shared(each.name), each.start, each.end, each.is_unfinished};
  };
  // They ended from the innermost, and spans can begin in the same nanosecond.
  for (const Interval& span : std::views::reverse(process.long_spans)) {
    rank.long_spans.push_back(named(span));
  }
  std::ranges::stable_sort(rank.long_spans, {}, &NamedInterval::start);
  if (process.last_span.end != 0) rank.last_span = named(process.last_span);
  if (process.last_call.end != 0) rank.last_call = named(process.last_call);
  if (process.last_kernel.end != 0) rank.last_kernel = named(process.last_kernel);
  return rank;
}

std::shared_ptr<const RankProgresses> ProgressLog::finish(const SourceSummary& source) {
  for (TrackId track = 0; track < open_.size(); ++track) {
    while (!open_[track].empty()) add(SpanEnd{track, source.status.end, true});
  }
  RankProgresses all;
  for (TrackId track = 1; track < processes_.size(); ++track) {
    if (!processes_[track]) continue;
    if (std::optional<RankProgress> rank = describe(track, *processes_[track], source)) {
      all.ranks.push_back(std::move(*rank));
    }
  }
  return all.ranks.empty() ? nullptr : std::make_shared<const RankProgresses>(std::move(all));
}

}  // namespace wattline::hangs
