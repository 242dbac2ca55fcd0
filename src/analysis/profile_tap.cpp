#include "analysis/profile_tap.h"

#include <algorithm>
#include <deque>

#include "analysis/grouping.h"
#include "analysis/series.h"
#include "model/run_profile.h"

namespace wattline::analysis {
namespace {

class ProfileTap final : public Tap {
 public:
  ProfileTap(const std::vector<std::string>& group_by, const Catalog& catalog, Window window)
      : catalog_(catalog), window_(window), groups_(group_by, false, catalog.tracks) {}

  void add(const SpanBegin& span) override {
    Nesting& nesting = nestings_[span.track];
    Open open{span, Role::none};
    if (span.kind == SpanKind::range && window_.contains(span.time)) {
      if (!is_step_range(catalog_.names[span.name])) {
        open.role = Role::range;
      } else if (Process& process = process_of(span.track); !nesting.is_in_step) {
        nesting.is_in_step = true;
        open.role = process.begin_step(span.time, true) ? Role::step : Role::other_step;
      }
    }
    nesting.open.push_back(open);
  }

  void add(const SpanEnd& end) override {
    Nesting& nesting = nestings_[end.track];
    if (nesting.open.empty()) return;
    const auto [span, role] = nesting.open.back();
    nesting.open.pop_back();
    if (role == Role::none) return;
    if (role != Role::range) nesting.is_in_step = false;
    Process& process = process_of(end.track);
    const Nanos duration = end.time - span.time;
    if (role == Role::step) return process.end_step(end.time, duration, !end.unfinished);
    if (role != Role::range || end.unfinished || end.continues) return;
    add_to(process, Subject::span, {groups_.of(end.track), span.name, span.domain},
           process.place_of(span.time, true), duration);
  }

  void add(const ServingRecord& record) override {
    const auto* step = std::get_if<EngineStep>(&record);
    if (!step || !window_.contains(step->start)) return;
    Process& process = process_of(step->engine);
    if (process.begin_step(step->start, false)) {
      process.end_step(step->end, step->end - step->start, true);
    }
  }

  void add(const CollectiveRecord& record) override {
    const auto* members = std::get_if<GroupMembers>(&record);
    if (members && members->group == no_name) world_size_ = std::max(world_size_, members->size);
  }

  void add(const Call& call) override {
    if (call.correlation == 0) return;
    const TrackId owner = catalog_.tracks.process_of(call.track);
    Process& process = process_of(call.track);
    if (process.first_launch == 0) process.first_launch = call.correlation;
    if (launches_.size() == launches_kept) {
      std::swap(launches_, older_launches_);
      launches_.clear();
    }
    launches_[pair_key(owner, call.correlation)] = call.start;
  }

  void add(const Work& work) override {
    if (work.error != no_name || !window_.contains(work.start)) return;
    Process& process = process_of(work.track);
    const std::uint64_t key = pair_key(catalog_.tracks.process_of(work.track), work.correlation);
    const Nanos* launched = launches_.find(key);
    if (!launched) launched = older_launches_.find(key);
    Place place = process.place_of(launched ? *launched : work.start, launched != nullptr);
    if (!launched && work.correlation != 0 && work.correlation < process.first_launch) {
      place.when = When::early;
    }
    const Nanos duration = work.end - work.start;
    const bool is_kernel = work.kind == WorkKind::kernel;
    add_to(process, is_kernel ? Subject::kernel : Subject::copy,
           {groups_.of(work.track), work.name}, place, duration);
    if (is_kernel && !is_collective(work.name)) process.all_kernels.add(place, duration);
  }

  void finish(Summary& part) override {
    auto profile = std::make_shared<RunProfile>();
    profile->world_size = world_size_;
    std::map<CourseKey, Course> seen;
    for (auto& [track, process] : processes_) {
      if (const auto rank = catalog_.tracks.dimension(track, "rank")) {
        profile->ranks.insert(rank->value);
      }
      if (const auto job = catalog_.tracks.dimension(track, "job")) profile->job = job->value;
      profile->courses[{Subject::step, {}}].merge(process.steps.course);
      profile->courses[{Subject::all_kernels, {}}].merge(process.all_kernels.end(process.begun));
      for (Series& series : process.series) {
        const auto& [group, name, domain] = series.key;
        const RowKey key{catalog_.names.shared(name), catalog_.names.shared(domain),
                         groups_[group]};
        seen[{series.subject, key}].merge(series.end(process.begun));
      }
    }
    const auto keep = [&](Subject subject, const auto& table, auto describe) {
      std::size_t kept = 0;
      for (const auto* row : ranked(table)) {
        if (subject == Subject::span && is_step_range(row->first.name)) continue;
        if (++kept > RunProfile::most_courses) break;
        const CourseKey key{subject, row->first};
        describe(row->second, profile->courses[key] = std::move(seen[key]));
      }
    };
    keep(Subject::kernel, part.kernels, [](const KernelTotals& row, Course& course) {
      course.whole = {row.times.count(), row.times.total()};
      if (row.times.count() > 0) course.median_ns = row.times.percentile(50);
      if (row.energy) course.joules = row.energy->joules;
    });
    keep(Subject::recorded_kernel, part.recorded_kernels,
         [](const RecordedKernel& row, Course& course) {
           course.whole = {row.times.count(), row.times.total()};
           if (row.times.count() > 0) course.median_ns = row.times.percentile(50);
           course.joules = row.use.joules;
         });
    keep(Subject::copy, part.transfers,
         [](const TransferTotals& row, Course& course) { course.whole = row.time; });
    keep(Subject::span, part.spans, [](const SpanTotals& row, Course& course) {
      course.whole = row.host;
      if (row.energy) course.joules = row.energy->joules;
    });
    Tally& all_kernels = profile->courses[{Subject::all_kernels, {}}].whole;
    for (const auto& [key, row] : part.kernels) {
      if (!is_collective_kernel(key.name))
        all_kernels.merge({row.times.count(), row.times.total()});
    }
    profile->courses[{Subject::step, {}}].whole = all_steps(part);
    part.sources.front().profile = std::move(profile);
  }

 private:
  static constexpr std::size_t launches_kept = 131'072;
  static constexpr std::size_t steps_kept = 65'536;
  static constexpr std::size_t most_series = 32'768;

  enum class Role : std::uint8_t { none, range, step, other_step };
  struct Open {
    SpanBegin span;
    Role role;
  };
  struct Nesting {
    std::vector<Open> open;
    bool is_in_step = false;
  };

  // What comes after a step belongs to it, unless that step turns out to be the last.
  enum class When : std::uint8_t { early, before_steps, in_step, after_step };
  struct Place {
    When when;
    std::uint64_t step = 0;
  };

  struct Series {
    Subject subject{};
    SeriesKey key{};
    Course course{};
    Tally seen{};
    Tally trailing{};
    std::uint64_t trailing_step = 0;

    static Tally& batch(std::vector<Tally>& batches, std::uint64_t ordinal) {
      const std::size_t at = batch_of(ordinal);
      if (at >= batches.size()) batches.resize(at + 1);
      return batches[at];
    }

    void add(Place place, Nanos duration) {
      if (place.when == When::early) return accumulate(course.early, std::uint64_t{1});
      batch(course.by_launch, seen.count).add(duration);
      seen.add(duration);
      if (place.when == When::before_steps) return course.outside_steps.add(duration);
      if (place.when == When::in_step) return batch(course.by_step, place.step).add(duration);
      if (place.step != trailing_step) settle();
      trailing_step = place.step;
      trailing.add(duration);
    }

    void settle() {
      if (trailing.count > 0) batch(course.by_step, trailing_step).merge(trailing);
      trailing = {};
    }

    const Course& end(std::uint64_t steps_begun) {
      if (trailing_step + 1 < steps_begun) settle();
      course.outside_steps.merge(trailing);
      return course;
    }
  };

  struct Process {
    std::deque<Nanos> step_starts;  // The newest.
    std::uint64_t begun = 0;
    Nanos last_step_end = end_of_time;
    bool steps_are_ranges = false;
    Correlation first_launch = 0;
    Series steps;
    Series all_kernels;
    std::map<Subject, FlatMap<std::uint32_t>> places;
    std::vector<Series> series;

    // A program may mark its engine's steps as ranges too, so only the kind that came first counts.
    bool begin_step(Nanos time, bool is_range) {
      if (begun == 0) steps_are_ranges = is_range;
      if (steps_are_ranges != is_range) return false;
      step_starts.push_back(begun == 0 ? time : std::max(time, step_starts.back()));
      if (step_starts.size() > steps_kept) step_starts.pop_front();
      last_step_end = end_of_time;
      ++begun;
      return true;
    }

    void end_step(Nanos time, Nanos duration, bool is_finished) {
      last_step_end = time;
      if (is_finished) steps.add({When::in_step, steps.seen.count}, duration);
    }

    // A kernel may run long after its step has ended on the host.
    [[nodiscard]] Place place_of(Nanos time, bool is_on_host) const {
      if (begun == 0 || time < step_starts.front()) return {When::before_steps};
      if (time >= step_starts.back()) {
        return {is_on_host && time > last_step_end ? When::after_step : When::in_step, begun - 1};
      }
      const auto later = step_starts.end() - std::ranges::upper_bound(step_starts, time);
      return {When::in_step, begun - 1 - static_cast<std::uint64_t>(later)};
    }
  };

  Process& process_of(TrackId track) { return processes_[catalog_.tracks.process_of(track)]; }

  bool is_collective(NameId name) {
    if (const bool* known = collectives_.find(name)) return *known;
    return collectives_[name] = is_collective_kernel(catalog_.names[name]);
  }

  // A row past the limit has no course, or one that falls short of its totals, which shows.
  void add_to(Process& process, Subject subject, SeriesKey key, Place place, Nanos duration) {
    FlatMap<std::uint32_t>& places = process.places[subject];
    const std::uint32_t* at = places.find(key.packed());
    if (!at) {
      if (series_count_ == most_series) return;
      ++series_count_;
      at = &(places[key.packed()] = static_cast<std::uint32_t>(process.series.size()));
      process.series.push_back({subject, key});
    }
    process.series[*at].add(place, duration);
  }

  // The summary counts the steps that the timeline has lost, but also a step inside another.
  [[nodiscard]] Tally all_steps(const Summary& part) const {
    Tally seen;
    for (const auto& [track, process] : processes_) seen.merge(process.steps.seen);
    if (!part.sources.front().timeline_start && part.losses[Loss::dropped_records] == 0)
      return seen;
    std::array<Tally, 3> kinds{};
    for (const auto& [key, row] : part.spans) {
      if (is_step_range(key.name)) kinds[key.name.str() == "step" ? 0 : 1].merge(row.host);
    }
    for (const EngineSummary& engine : part.engines) kinds[2].merge({engine.steps, engine.busy_ns});
    return std::ranges::max({seen, kinds[0], kinds[1], kinds[2]}, {}, &Tally::count);
  }

  const Catalog& catalog_;
  Window window_;
  Grouping groups_;
  FlatMap<Nesting> nestings_;
  std::map<TrackId, Process> processes_;
  FlatMap<Nanos> launches_;
  FlatMap<Nanos> older_launches_;
  FlatMap<bool> collectives_;
  std::size_t series_count_ = 0;
  std::uint32_t world_size_ = 0;
};

}  // namespace

std::unique_ptr<Tap> make_profile_tap(const std::vector<std::string>& group_by,
                                      const Catalog& catalog, Window window) {
  return std::make_unique<ProfileTap>(group_by, catalog, window);
}

}  // namespace wattline::analysis
