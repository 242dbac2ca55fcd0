#include "analysis/analysis.h"

#include "analysis/carried.h"
#include "analysis/conclude.h"
#include "analysis/cut_ranges.h"
#include "analysis/devices.h"
#include "analysis/dropped_ranges.h"
#include "analysis/fault_suspects.h"
#include "analysis/helper_threads.h"
#include "analysis/instruments.h"
#include "analysis/joules.h"
#include "analysis/last_moments.h"
#include "analysis/launch_links.h"
#include "analysis/range_history.h"
#include "analysis/serving/ledger.h"
#include "analysis/tables.h"
#include "analysis/taps.h"

namespace wattline::analysis {

// Everything that is known about the source being read.
struct Analysis::State {
  Source source;
  const Catalog& catalog;
  Window window;
  Grouping groups;
  Losses losses{};
  Tables rows{groups};
  DroppedRanges dropped{};
  CutRanges cut{};
  Instruments instruments{catalog};
  FaultSuspects suspects{};
  RangeTree tree{};
  RangeHistory history{catalog.tracks, tree};
  HelperThreads helpers{catalog};
  CoverageLog coverage{catalog.tracks, window};
  Estimates estimates{coverage, tree};
  LaunchLinks links{tree, estimates};
  HostActivity host{catalog};
  Devices devices{catalog.tracks, window};
  Endings endings{catalog, tree, history, rows.spans};
  bool left_out_measures = false;
  std::optional<Joules> joules{};  // Only where there can be sensors.
  std::optional<serving::Ledger> ledger{};
  std::optional<Nanos> timeline_start{};
  std::optional<Summary> carried{};  // Then `rows` and `losses` count only what came after these.
  std::vector<std::unique_ptr<Tap>> taps{};

  void tap(const auto& record) {
    for (const std::unique_ptr<Tap>& each : taps) each->add(record);
  }

  // Empty if the ranges of that moment have been forgotten.
  std::optional<PathId> ranges_around_launch(TrackId thread, Nanos time) {
    const std::optional<PathId> own = history.at(thread, time);
    const TrackId client = helpers.see_launch(thread);
    if (!own || client == no_track) return own;
    const std::optional<PathId> outer = history.at(client, time);
    return outer ? std::optional(tree.join(*outer, *own, losses)) : std::nullopt;
  }

  // The thread that calls `backward()` runs a part of the pass too, but inside its own ranges.
  void see_engine_span(const SpanBegin& span) {
    const TrackId thread = catalog.tracks.thread_of(span.track);
    if (history.at(thread, span.time) == empty_path) helpers.add(thread);
  }

  void add_failed(const Work& work) {
    const GroupId group = groups.of(work.track);
    rows.failures.at({group, work.name, work.error}, losses).add(0);
    if (work.kind == WorkKind::kernel) ++rows.kernels.at({group, work.name}, losses).failed;
  }

  void add_kernel(const Work& work, TrackId process, const Launch* launch, Draw draw) {
    const SeriesId id = rows.kernels.find({groups.of(work.track), work.name}, losses);
    KernelTotals& totals = rows.kernels[id];
    const Nanos duration = work.end - work.start;
    const Nanos longest = std::max(totals.times.max(), estimates.longest_of(id));
    if (duration > longest || (longest == 0 && totals.times.count() == 0)) {
      totals.slowest_shape = work.shape;
    }
    draw.is_sampled() ? estimates.add_kernel(draw, id, duration) : totals.times.add(duration);
    if (!draw.is_sampled() && can_be_sampled(work)) estimates.add_certain(process, work.kind, id);
    totals.outcomes_known = source.knows_outcomes;
    suspects.add_kernel(id, work.end);
    links.add_kernel(launch, process, work, id, draw, losses);
    if (joules) joules->add_kernel(work, process, id, launch, draw.every);
  }

  void add_transfer(const Work& work, TrackId process, Draw draw) {
    const SeriesId id = rows.transfers.find({groups.of(work.track), work.name}, losses);
    const TransferTotals one{.kind = work.kind,
                             .pageable = work.pageable,
                             .time = {1, work.end - work.start},
                             .bytes = std::max<std::int64_t>(work.bytes, 0),
                             .bytes_known = work.bytes != unknown_bytes};
    draw.is_sampled() ? estimates.add_transfer(draw, id, one) : rows.transfers[id].merge(one);
    if (!draw.is_sampled() && can_be_sampled(work)) estimates.add_certain(process, work.kind, id);
  }
};

Analysis::Analysis(Options options) : options_(std::move(options)) {
  if (options_.groups_by_all) options_.group_by = {"gpu"};
  summary_.grouped_by = options_.group_by;
}

Analysis::~Analysis() = default;

void Analysis::begin_source(const Source& source, const Catalog& catalog) {
  begin(source, catalog, 0);
}

void Analysis::begin(const Source& source, const Catalog& catalog, Nanos not_before) {
  Window window;
  if (options_.from) window.from = options_.from->in_source_starting(source.start);
  if (options_.to) window.to = options_.to->in_source_starting(source.start);
  window.from = std::max(window.from, not_before);
  state_ = std::make_unique<State>(
      source, catalog, window,
      Grouping(summary_.grouped_by, options_.groups_by_all, catalog.tracks));
  state_->taps = make_taps(options_, state_->source, catalog, window);
  const energy::LogOptions log{options_.meter, options_.meter_gpus};
  state_->ledger.emplace(catalog.tracks,
                         serving::LedgerOptions{options_.group_by, window, log, options_.request,
                                                options_.spreads_idle, options_.groups_by_all},
                         state_->losses);
  if (options_.meter || source.origin == "wattline") {
    state_->joules.emplace(catalog.tracks, state_->tree, state_->links, state_->coverage, log,
                           source, window, options_.counted_meters);
    state_->joules->charge_requests_through(
        std::bind_front(&serving::Ledger::charge_of, &*state_->ledger));
  }
}

void Analysis::add(const SpanBegin& record) {
  state_->tap(record);
  State& state = *state_;
  if (state.helpers.is_engine_span(record)) state.see_engine_span(record);
  SeriesId series = 0;
  Nanos earlier_ns = 0;
  if (record.kind == SpanKind::range) {
    series = state.rows.spans.find({state.groups.of(record.track), record.name, record.domain},
                                   state.losses);
    earlier_ns = state.cut.resume(record, state.losses);
    state.history.enter(record.track, series, record.time, state.losses);
    if (state.joules) {
      const SeriesId of_name =
          state.groups.names().empty() ? series : state.rows.spans.of_any_group(series);
      state.joules->open_range(record, {series, of_name}, record.time - earlier_ns);
    }
  }
  state.host.open({record.time, end_of_time, record.track, record.name, record.domain, series,
                   record.kind, earlier_ns});
}

void Analysis::add(const SpanEnd& record) {
  state_->tap(record);
  State& state = *state_;
  const std::optional<Activity> span = state.host.close(record.track, record.time);
  if (!span || span->kind != SpanKind::range) return;
  state.endings.add(*span, record);
  const Tracks& tracks = state.catalog.tracks;
  state.history.leave(record.track, span->series, record.time, state.losses);
  if (state.joules) state.joules->close_range(record);
  if (record.continues && !record.unfinished) return state.cut.add(*span, state.losses);
  const Nanos start = span->start - span->earlier_ns;
  if (!state.window.contains(start)) return;
  if (record.unfinished) return state.losses.add(Loss::unfinished_spans);
  const Nanos duration = span->end - start;
  state.rows.spans[span->series].host.add(duration);
  const TrackId process = tracks.process_of(record.track);
  if (!state.coverage.is_whole(process, {start, span->end})) {
    state.estimates.add_range(span->series, state.coverage.is_drawn(process, start));
  }
  state.dropped.add_seen({process, span->name, span->domain}, duration);
}

void Analysis::add(const Mark& record) {
  state_->tap(record);
  State& state = *state_;
  if (state.endings.add(record)) return;
  if (state.catalog.tracks[record.track].kind == TrackKind::task) {
    const bool runs = state.catalog.names[record.name] == task_resumes;
    return state.history.switch_task(record.track, runs, record.time, state.losses);
  }
  if (!state.window.contains(record.time)) return;
  state.rows.marks.at({state.groups.of(record.track), record.name, record.domain}, state.losses)
      .add(0);
}

void Analysis::add(const SpanTotal& record) {
  // A dropped range has no time, so it cannot be placed in a window.
  if (state_->window.is_everything()) state_->dropped.add_exact(record, state_->losses);
}

void Analysis::add(const Measure& record) {
  if (state_->window.is_everything()) return state_->instruments.add(record, state_->losses);
  state_->left_out_measures = true;
}

void Analysis::add(const Call& record) {
  state_->tap(record);
  State& state = *state_;
  const TrackId process = state.catalog.tracks.process_of(record.track);
  const TrackId thread = state.catalog.tracks.thread_of(record.track);
  if (record.correlation != 0) {
    if (const std::optional<PathId> path = state.ranges_around_launch(thread, record.start)) {
      state.links.add_launch(process, record.correlation, {thread, *path, record.end});
    }
  }
  state.suspects.add(process, record);
  state.endings.add(process, record);
  state.host.add_finished(
      {record.start, record.end, record.track, record.name, no_name, 0, SpanKind::operation});
  if (!state.window.contains(record.start)) return;
  const GroupId group = state.groups.of(record.track);
  const SeriesId row = state.rows.calls.find({group, record.name}, state.losses);
  const Draw draw = state.coverage.draw_at(process, record.start);
  // Failures are all reported, traced or not.
  if (draw.is_sampled() && record.error == no_name && !is_handed_in(record.correlation)) {
    return state.estimates.add_call(draw, row, record.end - record.start);
  }
  state.rows.calls[row].add(record.end - record.start);
  if (record.error != no_name) {
    state.rows.failures.at({group, record.name, record.error}, state.losses).add(0);
  }
}

void Analysis::add(const Work& record) {
  state_->tap(record);
  State& state = *state_;
  state.endings.add(record);
  const bool in_window = state.window.contains(record.start);
  if (record.error != no_name) {
    if (in_window) state.add_failed(record);
    return;
  }
  const TrackId process = state.catalog.tracks.process_of(record.track);
  const Launch* launch = state.links.find(process, record.correlation);
  const auto [draw, clear_since] =
      state.coverage.add_work(record, launch ? launch->returned : record.start);
  const Submission submission{launch ? launch->thread : process, draw.every,
                              launch ? launch->returned : 0, clear_since};
  state.ledger->add(record);
  state.devices.add(record, submission, state.host, state.losses);
  if (state.joules && (!in_window || record.kind != WorkKind::kernel)) {
    state.joules->add_other(record, draw.every);
  }
  if (!in_window) return;
  if (draw.is_sampled()) {
    state.estimates.add_work(draw, state.coverage.device_of(record.track),
                             record.end - record.start);
  }
  if (record.kind == WorkKind::kernel) {
    state.add_kernel(record, process, launch, draw);
  } else {
    state.add_transfer(record, process, draw);
  }
}

void Analysis::add(const MemoryChange& record) {
  state_->tap(record);
  state_->devices.add(record);
  state_->endings.add(record);
}

void Analysis::add(const Sample& record) {
  state_->tap(record);
  state_->endings.add(record);
  state_->ledger->add(record);
  if (state_->joules) state_->joules->add(record);
}

void Analysis::add(const HealthChange& record) {
  state_->endings.add(record);
  if (state_->joules) state_->joules->add(record);
}

void Analysis::add(const ServingRecord& record) {
  state_->tap(record);
  state_->ledger->add(record);
  const auto* step = std::get_if<EngineStep>(&record);
  if (step && state_->joules) state_->joules->add(*step);
}

void Analysis::add(const Coverage& record) {
  state_->tap(record);
  State& state = *state_;
  state.endings.add(record);
  for (const TrackId quiet : state.coverage.add(record)) state.estimates.close(quiet);
  state.estimates.close_old_pools(record.process);
}

void Analysis::add(const CollectiveRecord& record) { state_->tap(record); }

bool Analysis::needs_timeline() const {
  return options_.from || options_.to || options_.meter ||
         !totals_can_be_grouped_by(options_.group_by);
}

void Analysis::add(const CarriedTotals& record) {
  // The counts that instruments state from the run's start would not go with a part of the
  // timeline. A window leaves them out.
  if (needs_timeline() && !state_->timeline_start) {
    begin(Source(state_->source), state_->catalog, record.timeline_start);
  }
  State& state = *state_;
  state.tap(record);
  state.timeline_start = record.timeline_start;
  if (needs_timeline() || record.summary.sources.empty()) return;
  state.carried = record.summary;
  state.rows.zero();
  state.links.zero();
  state.estimates.zero();
  state.losses = {};
}

Summary Analysis::summarize(const SourceStatus& status, bool has_ended,
                            const std::set<TrackId>* living) {
  State& state = *state_;
  SourceSummary of_source{path_, state.source, status, state.window};
  of_source.last_moments = state.endings.last_moments(of_source);  // While the rows are in place.
  // What is added to these from here on is for this summary alone.
  Grouping groups = state.groups;
  Tables rows = has_ended ? std::move(state.rows) : state.rows;
  Estimates estimates = has_ended ? std::move(state.estimates) : state.estimates;
  groups.learn_names();
  Summary part{.grouped_by = groups.names(), .tariff = options_.tariff, .losses = state.losses};
  SourceSummary& source = part.sources.emplace_back(std::move(of_source));
  source.timeline_start = state.timeline_start;
  Losses& losses = part.losses;

  part.kernels_without_launch =
      state.links.credit(rows.kernels, rows.spans, estimates, state.catalog.names, losses);
  estimates.finish(rows, state.catalog.names);
  source.sampled = state.coverage.share(status.end);
  if (state.coverage.leaves_much_out()) {
    source.status.add_note(
        {"sample_too_small",
         "No step or slice was drawn from a part of the untraced time, so the GPU's totals leave "
         "that part out. A lower --kernel-span-every or a higher --overhead-budget draws more."});
  }
  state.suspects.mark(rows.kernels);
  state.dropped.for_each([&](const SeriesKey& key, const Tally& dropped) {
    if (state.carried) return;  // It has them.
    rows.spans.at({groups.of(key.scope), key.name, key.detail}, losses).host.merge(dropped);
  });
  if (has_ended) {
    losses.add(Loss::unfinished_spans, state.host.open_ranges() + state.cut.size());
    state.instruments.finish(groups, rows.spans, part, losses);
  } else {
    state.instruments.add_rows(groups, rows.spans, part, losses, living);
  }
  if (!source.is_outside_window()) {
    part.devices = state.devices.summaries(state.host, state.coverage, estimates);
    const energy::Billing* meters =
        state.joules ? state.joules->add_to(rows.kernels, rows.spans, part, has_ended) : nullptr;
    Estimates::widen_joules(rows);
    has_ended ? state.ledger->finish(meters, part) : state.ledger->so_far(meters, part, living);
  }
  if (state.timeline_start && needs_timeline()) {
    source.status.add_note(
        {"timeline_only",
         "The size cap has removed the start of this run. With --from, --to, --meter, or --by "
         "process, thread or stream, the report covers only the timeline that is kept, and has no "
         "metrics or recorded kernels. Without them it covers the whole run."});
  } else if (state.left_out_measures) {
    source.status.add_note(
        {"totals_left_out",
         "The program's metrics and the kernels that it recorded are totals of the whole run, so "
         "--from and --to leave them out."});
  }
  rows.move_into(part, state.catalog.names, groups);
  losses.add(status.losses);
  return part;
}

Summary Analysis::so_far(const SourceStatus& status, const std::set<TrackId>* living) {
  return summarize(status, false, living);
}

void Analysis::end_source(const SourceStatus& status) {
  Summary part = summarize(status, true);
  if (const std::optional<Summary> carried = std::move(state_->carried)) {
    Summary totals = grouped_totals(*carried, part.grouped_by);
    for (RequestSummary& each : totals.requests) each.is_sought = options_.request == each.id;
    part = whole_run(std::move(totals), std::move(part), status);
    leave_out_counted_meters(options_.counted_meters, part);
    if (options_.spreads_idle) spread_idle(part);
  }
  for (const std::unique_ptr<Tap>& tap : state_->taps) tap->finish(part);
  state_.reset();
  std::ranges::move(meters_counted_in(part), std::back_inserter(options_.counted_meters));
  append(summary_, std::move(part));
}

}  // namespace wattline::analysis
