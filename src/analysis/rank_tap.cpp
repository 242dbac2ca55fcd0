#include "analysis/rank_tap.h"

#include <algorithm>
#include <utility>

#include "analysis/arrival_log.h"
#include "model/open_stacks.h"

namespace wattline::analysis {
namespace {

class RankTap final : public Tap {
 public:
  RankTap(const Catalog& catalog, Window window, std::size_t most_arrivals)
      : catalog_(catalog), window_(window), most_arrivals_(most_arrivals) {}

  void add(const SpanBegin& record) override {
    Process* process = process_of(record.track);
    if (!process) return;
    const bool is_step = record.kind == SpanKind::range && role_of(record.name) == Role::step;
    if (is_step) ++process->open_steps;
    open_spans_.push(record.track, {record.time, record.name, is_step});
  }

  void add(const SpanEnd& record) override {
    if (open_spans_.on(record.track).empty()) return;
    const Open span = open_spans_.on(record.track).back();
    open_spans_.pop(record.track);
    Process& process = *process_of(record.track);
    const bool is_outermost_step = span.is_step && --process.open_steps == 0;
    if (record.unfinished || !window_.contains(span.start)) return;
    process.see(span.start, record.time);
    if (is_outermost_step) add_step(process, span.start, record.time);
    if (!span.is_step) process.host_spans.add(span.name, record.time - span.start);
  }

  void add(const Call& record) override { labels_.add(record); }

  void add(const Work& record) override {
    if (record.kind != WorkKind::kernel || record.error != no_name) return;
    Process* process = process_of(record.track);
    if (!process || !window_.contains(record.start)) return;
    process->see(record.start, record.end);
    const Nanos duration = record.end - record.start;
    accumulate(process->time_by_device[catalog_.tracks.device_of(record.track)], duration);
    ArrivalLog::Item item{record.start, duration, ArrivalLog::Type::kernel, record.name};
    if (role_of(record.name) == Role::collective) {
      item.type = ArrivalLog::Type::device_collective;
      item.correlation = record.correlation;
      item.group = record.group;
      item.sequence = record.sequence;
      item.stream = static_cast<std::int32_t>(catalog_.tracks[record.track].number);
    } else {
      const Extent& grid = record.shape.grid;
      item.blocks = float(grid[0]) * float(grid[1]) * float(grid[2]);
      if (!process->has_collectives) return process->set_aside(item);
    }
    hold(*process, item);
  }

  void add(const ServingRecord& record) override {
    const auto* step = std::get_if<EngineStep>(&record);
    Process* process = step ? process_of(step->engine) : nullptr;
    if (process && process->open_steps == 0 && window_.contains(step->start)) {
      add_step(*process, step->start, step->end);
    }
  }

  void add(const Coverage& record) override {
    using enum ArrivalLog::Type;
    if (Process* process = process_of(record.process)) {
      hold(*process, {record.time, 0, record.traced ? traced : untraced});
    }
  }

  void add(const CollectiveRecord& record) override {
    std::visit([this](const auto& held) { take(held); }, record);
  }

  void finish(Summary& part) override {
    for (auto& [track, process] : processes_) process.arrivals.finish();
    bound_logs(most_arrivals_);
    RankLogs logs;
    for (auto& [track, process] : processes_) {
      if (!process.rank || process.last_seen == 0) continue;
      RankLog& log = logs.ranks.emplace_back(std::move(process.arrivals.log()));
      log.rank = *process.rank;
      log.first_seen = process.first_seen;
      log.last_seen = process.last_seen;
      log.host_spans = process.host_spans.largest(catalog_.names);
      describe(track, process, log);
      if (log.machine.empty()) log.machine = part.sources.front().source.machine;
    }
    if (logs.ranks.empty()) return;
    part.sources.front().rank_logs = std::make_shared<const RankLogs>(std::move(logs));
  }

 private:
  enum class Role : std::uint8_t { not_looked_up, plain, step, collective };
  static constexpr std::ptrdiff_t least_aside = 128;
  struct Open {
    Nanos start;
    NameId name;
    bool is_step;
  };
  struct Process {
    ArrivalLog arrivals;
    std::optional<std::int64_t> rank{};
    bool has_collectives = false;
    std::size_t open_steps = 0;
    Nanos first_seen = end_of_time;
    Nanos last_seen = 0;
    NamedTotals host_spans{};
    FlatMap<Nanos> time_by_device{};
    // The newest kernels before its first collective, since they may run beside that.
    std::vector<ArrivalLog::Item> aside{};

    void set_aside(const ArrivalLog::Item& kernel) {
      if (aside.size() == 2 * least_aside) aside.erase(aside.begin(), aside.begin() + least_aside);
      aside.push_back(kernel);
    }
    void see(Nanos start, Nanos end) {
      first_seen = std::min(first_seen, start);
      last_seen = std::max(last_seen, end);
    }
  };
  using CollectiveKey = std::tuple<TrackId, NameId, NameId, std::uint32_t>;

  static constexpr std::size_t most_waiting = 65'536;
  static constexpr std::size_t most_open_collectives = 16'384;

  Role role_of(NameId name) {
    if (name >= roles_.size()) roles_.resize(name + 1);
    Role& role = roles_[name];
    if (role != Role::not_looked_up) return role;
    if (is_step_range(catalog_.names[name])) return role = Role::step;
    return role = is_collective_kernel(catalog_.names[name]) ? Role::collective : Role::plain;
  }

  Process& adopt(TrackId track) {
    if (track >= by_track_.size()) by_track_.resize(track + 1);
    by_track_[track] =
        &processes_.try_emplace(track, ArrivalLog(track, catalog_.names, labels_)).first->second;
    return **by_track_[track];
  }

  // Null until the process is known to have a rank.
  Process* process_of(TrackId any) {
    const TrackId track = catalog_.tracks.process_of(any);
    if (track >= by_track_.size()) by_track_.resize(track + 1);
    if (by_track_[track]) return *by_track_[track];
    by_track_[track] = nullptr;
    const Dimension* rank = find_dimension(catalog_.tracks[track].dimensions, "rank");
    const auto* number = rank ? std::get_if<std::int64_t>(&rank->value) : nullptr;
    if (number && *number >= 0) adopt(track).rank = *number;
    return *by_track_[track];
  }

  void take(const GroupMembers& members) {
    if (members.group != no_name) return;
    Process* process = process_of(members.process);
    if (members.own_rank) {
      // It is the framework's own. A launcher's variable may number only the hosts.
      process = &adopt(catalog_.tracks.process_of(members.process));
      process->rank = *members.own_rank;
    }
    if (process) process->arrivals.log().world_size = members.size;
  }

  void take(const CollectiveEvent& event) {
    Process* process = process_of(event.thread);
    if (!process) return;
    if (window_.contains(event.time)) process->see(event.time, event.time);
    const CollectiveKey key{catalog_.tracks.process_of(event.thread), event.group, event.operation,
                            event.sequence};
    if (event.phase == CollectivePhase::entered) {
      labels_.enter(event);
      // Their ends were dropped.
      if (entered_.size() == most_open_collectives) entered_.clear();
      entered_.emplace(key, event.time);
      return;
    }
    labels_.end(event);
    const auto oldest = entered_.lower_bound(key);
    if (oldest == entered_.end() || oldest->first != key) return;
    const Nanos start = entered_.extract(oldest).mapped();
    if (event.phase != CollectivePhase::completed || !window_.contains(start)) return;
    hold(*process, {.start = start,
                    .duration_ns = std::max<Nanos>(event.time - start, 0),
                    .type = ArrivalLog::Type::host_collective,
                    .name = event.operation,
                    .group = event.group,
                    .sequence = event.sequence});
  }

  void hold(Process& process, const ArrivalLog::Item& item) {
    if (item.type >= ArrivalLog::Type::device_collective && !process.has_collectives) {
      process.has_collectives = true;
      for (const auto& kernel : std::exchange(process.aside, {})) process.arrivals.add(kernel);
    }
    process.arrivals.add(item);
    if (++waiting_ < most_waiting) return;
    waiting_ = 0;
    for (auto& [track, each] : processes_) {
      each.arrivals.settle_half();
      waiting_ += each.arrivals.waiting();
    }
    bound_logs(most_arrivals_ + most_arrivals_ / 4);
  }

  void add_step(Process& process, Nanos start, Nanos end) {
    process.see(start, end);
    process.arrivals.log().steps.push_back({start, end - start});
    if (++steps_ % most_waiting == 0) bound_logs(most_arrivals_ + most_arrivals_ / 4);
  }

  // Each rank gets the same share, so that what they keep is of the same time.
  void bound_logs(std::size_t if_above) {
    const auto is_logged = [](auto& it) {
      const RankLog& log = it.second.arrivals.log();
      return !log.arrivals.empty() || !log.steps.empty();
    };
    const std::size_t ranks =
        std::max<std::size_t>(std::ranges::count_if(processes_, is_logged), 1);
    for (auto& [track, process] : processes_) {
      RankLog& log = process.arrivals.log();
      if (std::max(log.arrivals.size(), log.steps.size()) > if_above / ranks) {
        log.keep_newest(most_arrivals_ / ranks);
      }
    }
  }

  void describe(TrackId track, const Process& process, RankLog& log) const {
    const Track& own = catalog_.tracks[track];
    log.pid = own.number;
    log.machine = own.identity;
    if (const Dimension* job = find_dimension(own.dimensions, "job")) {
      log.job = to_string(job->value);
    }
    std::pair<Nanos, TrackId> busiest{-1, no_track};
    process.time_by_device.for_each([&](std::uint64_t device, Nanos time) {
      busiest = std::max(busiest, {time, static_cast<TrackId>(device)});
    });
    if (busiest.second == no_track) return;
    log.device_uuid = catalog_.tracks[busiest.second].identity;
    log.device_index = catalog_.tracks[busiest.second].number;
  }

  const Catalog& catalog_;
  Window window_;
  std::size_t most_arrivals_;
  LaunchLabels labels_{catalog_.tracks, catalog_.names};
  std::map<TrackId, Process> processes_;
  std::vector<std::optional<Process*>> by_track_;
  std::vector<Role> roles_;
  OpenStacks<Open> open_spans_;
  std::multimap<CollectiveKey, Nanos> entered_;
  std::size_t waiting_ = 0;
  std::size_t steps_ = 0;
};

}  // namespace

std::unique_ptr<Tap> make_rank_tap(const Catalog& catalog, Window window,
                                   std::size_t most_arrivals) {
  return std::make_unique<RankTap>(catalog, window, most_arrivals);
}

}  // namespace wattline::analysis
