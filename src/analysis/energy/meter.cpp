#include "analysis/energy/meter.h"

#include <utility>

#include "analysis/energy/charges.h"
#include "analysis/energy/explained.h"
#include "analysis/energy/holes.h"
#include "analysis/energy/timing.h"

namespace wattline::energy {
namespace {

constexpr Nanos polls_per_stretch = 1'200;
constexpr std::size_t most_timing_classes = 12;
constexpr std::ptrdiff_t fewest_clear_rows = 4;
constexpr double idle_gpu_percent = 10;
constexpr double idle_processor_percent = 5;

// Steps are longer than kernels and their costs fewer, so they follow the readings more closely.
Nanos span_of_steps(Timing timing, Nanos resolution) {
  return slice_length(timing, resolution) / 2;
}

}  // namespace

void Meter::add(SensorUse use, Poll poll) {
  if (use == SensorUse::utilization) utilization_.add(poll);
  if (use == SensorUse::energy) add_energy(poll);
  if (use == SensorUse::power && poll.value >= 0) {
    power_.add(poll);
    cross_check_.add_power(poll);
  }
}

void Meter::add_energy(Poll poll) {
  if (energy_.all().empty() || poll.value > energy_.all().back().value) {
    last_rise_ = poll.time;
  } else {
    poll.value = energy_.all().back().value;  // Whatever a file holds, the count never falls.
  }
  cross_check_.add_energy(poll);
  // No device draws nothing, so a counter that stands still is as good as unread.
  if (poll.time - last_rise_ > longest_stall) return energy_.forget_after(last_rise_);
  energy_.add(poll);
}

bool Meter::choose_kind() {
  if (kind_) return true;
  const auto length = [](std::span<const Poll> all) {
    return all.empty() ? 0 : all.back().time - all.front().time;
  };
  const std::span<const Poll> energy = energy_.all();
  if (length(energy) > length(power_.all()) / 2 && energy.back().value > energy.front().value) {
    kind_ = MeterKind::counter;
  } else if (length(power_.all()) > 0) {
    kind_ = MeterKind::gauge;
  } else {
    return false;
  }
  poll_spacing_ = spacing(polls().all());
  return true;
}

std::optional<Meter::Stretch> Meter::next_stretch(Period rest) const {
  const auto is_hole = [&](const Poll& before) {
    return is_hole_after(before, polls().all(), *kind_, poll_spacing_);
  };
  std::span<const Poll> ahead = polls().around(rest);
  while (ahead.size() >= 2 && is_hole(ahead[0])) ahead = ahead.subspan(1);
  if (ahead.size() < 2) return std::nullopt;
  rest = rest.within({ahead.front().time, ahead.back().time});
  if (rest.is_empty()) return std::nullopt;

  const double longest =
      std::max(seconds(stretch_length), polls_per_stretch * seconds(poll_spacing_));
  const auto parts = static_cast<Nanos>(std::ceil(seconds(rest.length()) / longest));
  Period period{rest.from, std::max(rest.from + rest.length() / parts, ahead[1].time)};
  period.to = std::min(period.to, rest.to);

  const std::span<const Poll> near = polls().around(period.widened(overlap));
  const Poll* first = ahead.data();
  const Poll* last = first + 1;
  while (first != near.data() && !is_hole(first[-1])) --first;
  while (last != &near.back() && !is_hole(*last)) ++last;
  period.to = std::min(period.to, last->time);
  return Stretch{period, {first, last + 1}};
}

// It trails the work by up to a second, so this is the higher of then and a second later.
std::optional<double> Meter::utilization_near(Nanos time) const {
  return std::max(utilization_.at(time), utilization_.at(time + second));
}

void Meter::survey(Period period) {
  while (const std::optional<Stretch> stretch = next_stretch(period)) {
    const Curve curve(stretch->polls, *kind_, updates_.find(stretch->polls, *kind_, false));
    for (const Row& row : curve.rows()) {
      if (row.time < stretch->period.from || row.time >= stretch->period.to) continue;
      const bool is_idle = utilization_near(row.time).value_or(100) <= idle_gpu_percent;
      const Nanos length = row.extra + curve.resolution();
      is_idle ? floor_.add_idle(row.watts, length) : floor_.add_unwatched(row.watts, length);
    }
    period.from = stretch->period.to;
  }
}

void Meter::settle(Nanos until, const Evidence& evidence) {
  if (choose_kind()) {
    if (settled_until_ == 0) survey({0, evidence.traced.from});
    settled_until_ = std::max(settled_until_, evidence.traced.from);
    while (const std::optional<Stretch> stretch = next_stretch({settled_until_, until})) {
      analyse(*stretch, evidence);
      settled_until_ = stretch->period.to;
    }
  }
  for (Polls* each : {&energy_, &power_, &utilization_}) each->forget_before(until - overlap);
}

void Meter::analyse(const Stretch& stretch, const Evidence& evidence) {
  const Period known{stretch.period.from - lookback, stretch.period.to + overlap};
  const Untraced untraced = evidence.untraced_in ? evidence.untraced_in(known) : Untraced({});
  std::vector<Burst> bursts = evidence.work_in(known);
  std::vector<Burst> unfitted = untraced.take_from(bursts, evidence.units);
  const Turns turns(evidence.engines, known);
  const bool has_work = !bursts.empty() || !unfitted.empty() || !turns.is_empty();
  const Curve curve(stretch.polls, *kind_, updates_.find(stretch.polls, *kind_, has_work));
  resolution_ = curve.resolution();
  const Period explained =
      (has_work ? explained_period(curve.rows(), evidence.traced) : Period{0, end_of_time})
          .within({0, evidence.work_until});
  Timing timing = timing_.value_or(presumed_timing(resolution_));
  std::span<const Row> rows = rows_within(curve.rows(), explained, timing);
  const Ranks ranks(bursts, evidence.units);
  const std::size_t classes = std::clamp<std::size_t>(
      std::min(ranks.count, untraced.clear_rows(rows, timing).size() / 8), 1, most_timing_classes);

  if (!turns.is_empty()) timing = time_steps(rows, turns, evidence, timing);
  if (!bursts.empty()) {
    const std::vector<Row> seen = untraced.clear_rows(rows, timing);
    timing = turns.is_empty()
                 ? find_timing(seen, Activity(known, bursts, ranks.of_unit, classes), timing)
                 : find_timing(seen, turns.beside(bursts, ranks.of_unit, classes), timing);
  }
  if (is_pinned_down(timing)) timing_ = timing;
  rows = rows_within(curve.rows(), explained, timing);

  // Only the timing needs the classes, which take several megabytes.
  const Activity activity(known, bursts, ranks.of_unit, 1);
  const bool is_traced = !is_processor_ && !evidence.work.empty();
  std::vector<Burst> ranges;
  if (!is_traced || !evidence.has_launches) ranges = evidence.ranges_in(known);
  std::vector<Burst> any;
  std::ranges::copy_if(ranges, std::back_inserter(any),
                       [](const Burst& burst) { return burst.unit == any_range; });
  watch_floor(rows, timing,
              {activity, is_traced, Activity(known, any, std::array{0U}, 1), turns, untraced,
               untraced.busy_share(unfitted, known.within(evidence.traced))},
              stretch.period);

  std::vector<Period> counted;
  for (const Period part : evidence.counted) {
    if (!part.within(stretch.period).is_empty()) counted.push_back(part.within(stretch.period));
  }
  const Nanos delay = timing_ ? curve.delay(*timing_) : 0;
  const Nanos blur = std::max(resolution_, timing.window);
  const Floor floor = floor_.floor();
  for (const Period part : counted) {
    total_.add(curve, part, delay, power_);
    charge_open_ranges(ranges, part, curve, delay, blur, floor.watts, accounts_.open);
    charge_open_ranges(beside_steps(any, turns), part, curve, delay, blur, floor.watts,
                       accounts_.open_beside_steps);
  }

  // A run shorter than the meter's step has only its total to go by.
  std::vector<Row> whole;
  if (!counted.empty()) {
    const Period all{counted.front().from, counted.back().to};
    whole = {{all.to + timing.lag, all.length() - timing.window, total_.summary().mean_watts()}};
  }
  const std::span<const Row> step_rows = rows_within(rows, {0, evidence.steps_until}, timing);
  if (!turns.is_empty() && !(step_rows.empty() && whole.empty())) {
    const CostModel costs(turns, step_rows.empty() ? whole : step_rows, timing,
                          span_of_steps(timing, resolution_), floor, lessons_);
    costs.teach(lessons_);
    for (const Period part : counted) accounts_.steps.charge(turns, costs, part, evidence.payers);
  }
  if (counted.empty()) return;
  const std::vector<Row> clear = untraced.clear_rows(rows.empty() ? whole : rows, timing);
  charge({clear, timing, bursts, ranks, activity}, std::move(unfitted),
         {curve, delay, counted, untraced, floor}, evidence.units);
}

void Meter::charge(const Observed& observed, std::vector<Burst> unfitted, const Reading& reading,
                   const Units& units) {
  const auto& [curve, delay, counted, untraced, floor] = reading;
  const auto has_work = [&](const Row& row) {
    return observed.activity.busy_share(row.period(observed.timing)) > 0;
  };
  std::optional<PowerModel> model;
  if (!observed.bursts.empty() &&
      (untraced.is_empty() ||
       std::ranges::count_if(observed.rows, has_work) >= fewest_clear_rows)) {
    model.emplace(observed, floor);
    if (!is_processor_) floor_.add_fitted(model->gaps());
  } else {
    unfitted.insert(unfitted.end(), observed.bursts.begin(), observed.bursts.end());
  }
  for (const Period part : counted) {
    if (model) charge_work(observed, *model, units, part, floor.watts, resolution_, accounts_);
    if (unfitted.empty()) continue;
    Unfitted time{unfitted, part, 0, 0, curve.peak_watts(part), floor.deviation};
    for (const Period each :
         model || observed.bursts.empty() ? untraced.parts_of(part) : untraced.recorded_in(part)) {
      time.seconds += seconds(each.length());
      time.read_j += curve.joules_in(each.shifted(delay));
    }
    charge_unfitted(time, {model ? &*model : nullptr, observed.bursts}, units, floor.watts,
                    accounts_);
  }
}

Timing Meter::time_steps(std::span<const Row> rows, const Turns& turns, const Evidence& evidence,
                         Timing usual) {
  const Timing timing = turns.timing_of(rows_within(rows, {0, evidence.steps_until}, usual),
                                        evidence.work_in(turns.period()), usual);
  if (is_pinned_down(timing)) timing_ = timing;
  return timing;
}

std::optional<Meter::Preview> Meter::preview(const Evidence& evidence, bool seeks_timing) {
  if (!choose_kind()) return std::nullopt;
  std::optional<Stretch> stretch = next_stretch({settled_until_, end_of_time});
  if (!stretch) return std::nullopt;
  while (const auto later = next_stretch({stretch->period.to, end_of_time})) stretch = later;
  const Period known{stretch->period.from - lookback, stretch->period.to + overlap};
  auto turns = std::make_unique<Turns>(evidence.engines, known);
  // Its searches are not to count among those of the stretches.
  const Curve curve(stretch->polls, *kind_,
                    UpdateFinder(updates_).find(stretch->polls, *kind_, false));
  if (turns->is_empty() || curve.rows().empty()) return std::nullopt;
  resolution_ = curve.resolution();
  Timing timing = timing_.value_or(presumed_timing(resolution_));
  if (seeks_timing) timing = time_steps(curve.rows(), *turns, evidence, timing);
  const std::span<const Row> rows = rows_within(curve.rows(), {0, evidence.steps_until}, timing);
  if (rows.empty()) return std::nullopt;

  const IdleFloor settled = floor_;
  const Activity nothing(known, {}, {}, 1);
  watch_floor(rows, timing, {nothing, false, nothing, *turns, Untraced({})}, stretch->period);
  const Floor floor = std::exchange(floor_, settled).floor();
  CostModel model(*turns, rows, timing, span_of_steps(timing, resolution_), floor, lessons_);
  // A reading that was left out, as a step may be running in it, is not awaited for long.
  const Nanos last_read = std::max(rows.back().time, curve.rows().back().time - 300 * millisecond);
  const Nanos read_until = last_read - timing.lag - timing.doubt / 2;
  return Preview{std::move(turns), std::move(model), floor, {curve.polled().from, read_until}};
}

void Meter::watch_floor(std::span<const Row> rows, Timing timing, const Doings& doings,
                        Period period) {
  const auto& [work, is_traced, ranges, turns, untraced, untraced_busy] = doings;
  const double idle_percent = is_processor_ ? idle_processor_percent : idle_gpu_percent;
  for (const Row& row : rows) {
    if (row.time < period.from || row.time > period.to) continue;
    const Period window = row.period(timing);
    const Period near = window.widened(10 * millisecond);
    const Nanos length = row.extra + resolution_;
    const std::optional<double> percent = utilization_near(row.time);
    const bool looks_busy = percent.value_or(0) > idle_percent;
    const bool is_blind = untraced.touches(near.widened(timing.doubt / 2));
    if (is_blind && untraced.is_unrecorded(near)) {
      if (percent == 0 && turns.busy_seconds(near) == 0) floor_.add_idle(row.watts, length);
      continue;
    }
    const double busy = is_blind    ? untraced_busy
                        : is_traced ? work.busy_share(window)
                                    : std::max({work.busy_share(window), ranges.busy_share(window),
                                                percent.value_or(0) / 100});
    const double in_steps = turns.busy_seconds(window) / seconds(window.length());
    floor_.add_load(row.watts, std::min(std::max(busy, in_steps), 1.0), length, is_traced);
    if (in_steps > 0.5) floor_.add_steps(row.watts, length);
    if (is_blind) {
      if (percent == 0 && untraced_busy < 0.01 && in_steps == 0) floor_.add_idle(row.watts, length);
      continue;
    }
    if (is_traced && busy > 0.5) {
      ++busy_rows_;
      if (percent && !looks_busy) ++busy_rows_read_as_unused_;
    }
    if (work.busy_share(near) > 1e-3 || turns.busy_seconds(near) > 0) continue;
    // Utilization that our own work does not explain is of work that the trace lacks.
    const bool is_idle =
        is_traced ? !looks_busy || work.busy_share({window.to - Activity::tail, window.to}) > 0
                  : percent && !looks_busy;
    if (is_idle) {
      floor_.add_idle(row.watts, length);
    } else if (is_traced || (ranges.busy_share(near) < 1e-3 && (is_processor_ || !looks_busy))) {
      floor_.add_unwatched(row.watts, length);
    }
  }
}

std::optional<Metered> Meter::finish(const Evidence& evidence) {
  if (!choose_kind()) return std::nullopt;
  survey({evidence.traced.to, end_of_time});
  settle(evidence.traced.to, evidence);
  return result(evidence);
}

std::optional<Metered> Meter::result(const Evidence& evidence) const {
  if (total_.summary().energy.total_j <= 0) return std::nullopt;

  Metered metered{
      .summary = total_.summary(), .resolution = resolution_, .stalled_ns = total_.stalled_ns()};
  metered.saw_no_work = busy_rows_ >= 10 && 10 * busy_rows_read_as_unused_ > 9 * busy_rows_;
  metered.summary.is_counter = kind_ == MeterKind::counter;
  // Over less than a second, it is the mean that is in doubt.
  if (auto& peak = metered.summary.peak_watts; peak && metered.summary.metered_ns >= second) {
    peak = std::max(*peak, metered.summary.mean_watts());
  }
  if (updates_.period() != 0) metered.summary.update_period_ns = updates_.period();
  if (timing_) {
    metered.summary.window_ns = timing_->window;
    metered.summary.lag_ns = timing_->lag;
    metered.resolution = std::max(resolution_, timing_->window);
  }
  metered.ranges_by_host_time = is_processor_ || evidence.work.empty() || !evidence.has_launches;
  // A run without a whole reading has shown no level but its mean.
  IdleFloor floor = floor_;
  if (floor.floor().watts == 0) {
    floor.add_load(total_.summary().mean_watts(), 1, total_.summary().metered_ns, true);
  }
  reconcile(accounts_, floor.floor(), metered);
  return metered;
}

std::string_view Meter::why_none() const {
  const bool was_read = total_.summary().metered_ns > 0;
  if (kind_ == MeterKind::gauge && was_read) return "it read 0 W";
  if (kind_ && !was_read) return "it has no new readings of that time";
  if (energy_.all().empty() && power_.all().empty()) return "";
  return "it did not move in that time, which may be shorter than it resolves";
}

}  // namespace wattline::energy
