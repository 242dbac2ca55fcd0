// The part of `Sensing` that tells of a source that is still being read.
#include "analysis/energy/sensing.h"

namespace wattline::energy {
namespace {

// By then nearly all work has been delivered, and the meter has shown it.
constexpr Nanos draft_lag = 2 * second;
constexpr Nanos draft_stretch = 5 * second;

}  // namespace

// A fresh copy has minutes to catch up with, so only one at a time replaces a draft that works.
void Sensing::renew_drafts(Nanos until) {
  bool may_replace = true;
  for (const Watch& watch : watches_) {
    const Nanos unsettled = until - std::max(watch.settled_until(), traced_.from);
    if (const auto known = drafts_.find(watch.number); known != drafts_.end()) {
      Draft& draft = known->second;
      // The first seconds of a run tell little of its meter.
      const bool is_stale =
          draft.copied_at != watch.settled_until() || unsettled > 2 * draft.first_fit;
      if (!is_stale || (unsettled > 2 * draft_stretch && !std::exchange(may_replace, false))) {
        draft.watch.work = watch.work;
        draft.watch.engines = watch.engines;
        draft.watch.is_named = watch.is_named;
        draft.watch.is_divided = watch.is_divided;
        continue;
      }
      drafts_.erase(known);
    }
    drafts_.emplace(
        watch.number,
        Draft{.watch = watch, .copied_at = watch.settled_until(), .first_fit = unsettled});
  }
}

void Sensing::advance(Draft& draft, Nanos until, Nanos now, std::span<const AwaitedWork> awaited) {
  Watch& watch = draft.watch;
  const Nanos needed_from = watch.settled_until() - Meter::lookback;
  Units units = units_;
  WorkLog more;
  bool has_launches = has_launches_;
  for (const auto& [stream, run, unit, every, has_launch] : awaited) {
    has_launches |= has_launch;
    const Worker* worker = worker_of(stream);
    if (!worker || run.to < needed_from || std::ranges::count(watch.work, &worker->log) == 0)
      continue;
    units.log(unit, run, every, more);
  }
  const FindCharge find = [&](TrackId engine, RequestNumber number) -> Charge* {
    const std::uint64_t key = key_of_request(engine, number);
    if (Charge* drafted = draft.charges.find(key)) return drafted;
    const Charge* settled = find_charge_ ? find_charge_(engine, number) : nullptr;
    return settled ? &(draft.charges[key] = *settled) : nullptr;
  };
  const WorkLog open_ranges = ranges_.open_until(now);
  Evidence evidence = evidence_for(watch, units);
  evidence.open_ranges = &open_ranges;
  if (more.size() > 0) evidence.work.push_back(&more);
  evidence.has_launches = has_launches;
  evidence.payers.find = &find;
  evidence.work_until = evidence.steps_until = until + (now - until) / 2;
  watch.settle(until, evidence);
}

std::unique_ptr<Sensing::Preview> Sensing::preview(const SourceStatus& status,
                                                   std::span<const AwaitedWork> awaited,
                                                   std::vector<Note>& notes) {
  const Nanos age = status.end - traced_.from;
  const Nanos until = status.end - std::min(draft_lag, age / 4);
  renew_drafts(until);
  std::deque<Watch> watches;
  for (auto& [number, draft] : drafts_) {
    if (until - draft.watch.settled_until() >= std::min(draft_stretch, age / 8)) {
      advance(draft, until, status.end, awaited);
    }
    Watch& watch = watches.emplace_back(draft.watch);
    watch.drafted_charges = &draft.charges;
    Evidence evidence = evidence_for(watch, units_);
    evidence.traced.to = status.end;
    evidence.has_launches |= std::ranges::any_of(awaited, &AwaitedWork::has_launch);
    watch.finish_early(evidence);
  }
  choose_used_among(watches, status, notes);
  return std::make_unique<Preview>(std::move(watches), billing_);
}

}  // namespace wattline::energy
