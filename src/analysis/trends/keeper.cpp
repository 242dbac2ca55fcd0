#include "analysis/trends/keeper.h"

#include <set>
#include <utility>

#include "analysis/energy/log_match.h"
#include "analysis/trends/busy.h"
#include "analysis/trends/readings.h"
#include "model/bounds.h"

namespace wattline::trends {
namespace {

constexpr std::size_t most_bins_in_summary = std::size_t{1} << 18;
constexpr std::size_t most_sampled_processes = 1'024;

const LoggedDevice* logged_as(const MeterLog& log, const SensedDevice& device) {
  for (std::size_t at = 0; at < log.devices.size(); ++at) {
    const LoggedDevice& each = log.devices[at];
    const auto index = each.index.value_or(static_cast<std::int64_t>(at));
    if ((each.uuid.empty() ? each.bus : each.uuid) == device.id &&
        index == device.index.value_or(index)) {
      return &each;
    }
  }
  return nullptr;
}

bool says_nothing(const TrendBin& bin) {
  return !bin.watts && !bin.clock_mhz && !bin.celsius && !bin.memory_bytes &&
         !bin.throttled_share && !bin.busy_share && !bin.allocated_bytes && !bin.reserved_bytes;
}

std::size_t bins_within(const Summary& summary, std::size_t most_of_device) {
  std::size_t count = 0;
  for (const SourceSummary& source : summary.sources) {
    if (source.trends) count += source.trends->devices.size() * most_of_device;
  }
  return count;
}

}  // namespace

// What the program did on one device.
struct Use {
  Use(const Track& device, Period within)
      : identity{device.identity, device.number},
        name(device.name),
        busy(within),
        allocated(within),
        reserved(within) {}

  energy::TracedDevice identity;
  std::string name;
  Busy busy;
  std::set<TrackId> processes;  // Whose work on it can be sampled.
  TrackId last_process = no_track;
  Held allocated;
  Held reserved;
  std::int64_t allocated_bytes = 0;
  std::int64_t reserved_bytes = 0;
  bool allocated_is_lower_bound = false;
};

struct Keeper::State {
  const Tracks& tracks;
  Period within;
  std::shared_ptr<const MeterLog> log;
  std::vector<std::string> log_gpus;
  bool has_begun = false;
  std::map<std::pair<TrackKind, std::string>, Readings> readings{};
  FlatMap<std::pair<Readings*, SensorUse>> sensors{};
  std::deque<Use> uses{};
  std::vector<Use*> use_by_track{};
  FlatMap<std::int64_t> level_by_track{};
  std::map<TrackId, Blind> blind{};
  bool lacks_some_blind = false;

  Use* use_of(TrackId track) {
    has_begun = true;
    const TrackId id = tracks.device_of(track);
    if (id == no_track) return nullptr;
    if (id >= use_by_track.size()) use_by_track.resize(id + 1);
    if (Use* known = use_by_track[id]) return known;
    const Track& device = tracks[id];
    // Processes number one device differently.
    const auto same = std::ranges::find_if(uses, [&](const Use& use) {
      return use.identity.uuid == device.identity &&
             (!device.identity.empty() || use.identity.index == device.number);
    });
    if (same != uses.end()) return use_by_track[id] = &*same;
    if (uses.size() == limits::sensed_devices) return nullptr;
    return use_by_track[id] = &uses.emplace_back(device, within);
  }

  // Null if no trend shows that sensor.
  std::pair<Readings*, SensorUse> learn_sensor(const Track& sensor) {
    has_begun = true;
    const Track& device = tracks[sensor.parent];
    const auto* key = std::ranges::find(sensor_use_keys, sensor.identity);
    const auto use = key == sensor_use_keys.end()
                         ? SensorUse::none
                         : static_cast<SensorUse>(key - sensor_use_keys.begin());
    // A reading with a name of its own, after a colon, is of a part.
    const bool is_memory = sensor.number == static_cast<int>(SensorType::memory_used_bytes) &&
                           sensor.name.find(':') == std::string::npos;
    const std::pair identity{device.kind, device.identity};
    if ((device.kind != TrackKind::gpu_sensors && device.kind != TrackKind::cpu_sensors) ||
        (use == SensorUse::none && !is_memory) ||
        (readings.size() == limits::sensed_devices && !readings.contains(identity))) {
      return {};
    }
    return {&readings.try_emplace(identity, within).first->second, use};
  }

  [[nodiscard]] bool ran_on(const Use& use, const SensedDevice& device) const {
    if (!log) return !device.id.empty() && use.identity.uuid == device.id;
    const auto at = energy::match_in_log(*log, use.identity, uses.size() == 1, log_gpus).logged;
    return at && &log->devices[*at] == logged_as(*log, device);
  }

  void fill_readings(DeviceTrend& trend, const SensedDevice& device, Nanos end) {
    if (const LoggedDevice* logged = log ? logged_as(*log, device) : nullptr) {
      Readings of_log({within.from, end});
      of_log.add(*logged, {within.from, end});
      of_log.fill(trend, device, end);
    } else if (const auto own = readings.find({device.kind, device.id}); own != readings.end()) {
      own->second.fill(trend, device, end);
    }
  }

  void fill_busy(DeviceTrend& trend, Use& use, Nanos end) {
    use.busy.series.widen(end, trend.bin_ns);
    const Period active = use.busy.active.within({within.from, end});
    for (std::size_t at = 0; at < trend.bins.size() && !lacks_some_blind; ++at) {
      const Nanos from = trend.start + static_cast<Nanos>(at) * trend.bin_ns;
      Nanos blind_ns = 0;
      for (const auto& [process, each] : blind) {
        if (use.processes.contains(process))
          blind_ns = std::max(blind_ns, each.series[at].known_ns);
      }
      const Nanos known = active.within({from, from + trend.bin_ns}).length() - blind_ns;
      if (known <= 0) continue;
      const auto share =
          static_cast<float>(energy::ratio(std::min(use.busy.series[at].known_ns, known), known));
      trend.bins[at].busy_share = {share, share, share,
                                   static_cast<float>(energy::ratio(known, trend.bin_ns))};
    }
  }

  void fill_use(DeviceTrend& trend, Use& use, Nanos end) {
    trend.work_index = use.identity.index;
    trend.allocated_is_lower_bound = use.allocated_is_lower_bound;
    if (trend.name.empty()) trend.name = use.name;
    fill_busy(trend, use, end);
    for (Held* held : {&use.allocated, &use.reserved}) {
      held->end(end);
      held->series.widen(end, trend.bin_ns);
    }
    for (std::size_t at = 0; at < trend.bins.size(); ++at) {
      trend.bins[at].allocated_bytes = use.allocated.series.value(at);
      trend.bins[at].reserved_bytes = use.reserved.series.value(at);
    }
  }

  // A record from after the source's end can have made a series wider than the source needs.
  Nanos common_bin_ns(Nanos end) {
    Series widest(within);
    widest.widen(end);
    const auto take = [&](const Series& series) { widest.widen(end, series.bin_ns()); };
    for (auto& [identity, each] : readings) {
      for (const Series* series : each.finish(end)) take(*series);
    }
    for (Use& use : uses) {
      use.busy.finish();
      for (const Series* series : {&use.busy.series, &use.allocated.series, &use.reserved.series}) {
        take(*series);
      }
    }
    for (auto& [process, each] : blind) {
      each.finish(end);
      take(each.series);
    }
    for (auto& [process, each] : blind) each.series.widen(end, widest.bin_ns());
    return widest.bin_ns();
  }
};

Keeper::Keeper(const Tracks& tracks, Window window, std::shared_ptr<const MeterLog> log,
               std::vector<std::string> log_gpus)
    : state_(std::make_unique<State>(tracks, Period{window.from, window.to}, std::move(log),
                                     std::move(log_gpus))) {}

Keeper::~Keeper() = default;

void Keeper::start_no_earlier_than(Nanos time) {
  if (!state_->has_begun) state_->within.from = std::max(state_->within.from, time);
}

void Keeper::add(const Work& work, bool can_be_sampled) {
  State& state = *state_;
  Use* use = work.error == no_name ? state.use_of(work.track) : nullptr;
  if (!use) return;
  use->busy.add({work.start, work.end}, std::max<std::size_t>(65'536 / state.uses.size(), 1'024));
  if (!can_be_sampled) return;
  const TrackId process = state.tracks.process_of(work.track);
  if (std::exchange(use->last_process, process) != process) use->processes.insert(process);
  const auto blind = state.blind.find(process);
  if (blind != state.blind.end()) blind->second.add_work({work.start, work.end});
}

void Keeper::add(const MemoryChange& change) {
  State& state = *state_;
  Use* use = state.use_of(change.track);
  if (!use) return;
  const TrackKind kind = state.tracks[change.track].kind;
  const bool is_reserved = kind == TrackKind::memory_reserved;
  use->allocated_is_lower_bound |= kind == TrackKind::memory_growth;
  std::int64_t& level = is_reserved ? use->reserved_bytes : use->allocated_bytes;
  Held& held = is_reserved ? use->reserved : use->allocated;
  level +=
      change.level_bytes - std::exchange(state.level_by_track[change.track], change.level_bytes);
  // A trace can begin with a free, which shows how much was held just before it.
  for (const std::int64_t bytes : {level - std::min<std::int64_t>(change.change_bytes, 0), level}) {
    held.set(change.time, static_cast<double>(std::max<std::int64_t>(bytes, 0)));
  }
}

void Keeper::add(const Sample& sample) {
  State& state = *state_;
  if (state.log) return;
  const auto* known = state.sensors.find(sample.track);
  if (!known)
    known = &(state.sensors[sample.track] = state.learn_sensor(state.tracks[sample.track]));
  const auto [readings, use] = *known;
  if (readings) readings->add(use, sample);
}

void Keeper::add(const Coverage& coverage) {
  State& state = *state_;
  state.has_begun = true;
  if (!state.blind.contains(coverage.process)) {
    if (coverage.traced) return;
    state.lacks_some_blind |= state.blind.size() == most_sampled_processes;
    if (state.lacks_some_blind) return;
  }
  state.blind.try_emplace(coverage.process, state.within).first->second.add(coverage);
}

std::shared_ptr<const Trends> Keeper::finish(const Summary& part) {
  State& state = *state_;
  const Period period = state.within.within({0, part.sources.front().status.end});
  if (period.is_empty()) return nullptr;
  DeviceTrend blank{.start = period.from, .bin_ns = state.common_bin_ns(period.to)};
  blank.bins.resize(static_cast<std::size_t>((period.length() - 1) / blank.bin_ns + 1));

  Trends trends;
  std::set<const Use*> placed;
  const bool takes_all =
      state.uses.empty() && std::ranges::none_of(part.sensed, &SensedDevice::is_used);
  for (const SensedDevice& device : part.sensed) {
    const auto use = std::ranges::find_if(
        state.uses, [&](const Use& each) { return state.ran_on(each, device); });
    if (!takes_all && !device.is_used && use == state.uses.end()) continue;
    DeviceTrend& trend = trends.devices.emplace_back(blank);
    trend.id = device.id;
    trend.index = device.index;
    trend.name = device.name;
    trend.kind = device.kind;
    state.fill_readings(trend, device, period.to);
    if (use == state.uses.end()) continue;
    state.fill_use(trend, *use, period.to);
    placed.insert(&*use);
  }
  for (Use& use : state.uses) {
    if (placed.contains(&use)) continue;
    DeviceTrend& trend = trends.devices.emplace_back(blank);
    trend.id = use.identity.uuid;
    trend.index = use.identity.index;
    state.fill_use(trend, use, period.to);
  }
  std::erase_if(trends.devices, [](const DeviceTrend& trend) {
    return std::ranges::all_of(trend.bins, says_nothing);
  });
  if (trends.devices.empty()) return nullptr;
  std::ranges::stable_sort(
      trends.devices, {}, [](const DeviceTrend& each) { return std::pair(each.kind, each.index); });
  return std::make_shared<const Trends>(std::move(trends));
}

void bound_trends(Summary& summary) {
  std::size_t most = Series::most_bins;
  while (most > 1 && bins_within(summary, most) > most_bins_in_summary) most /= 2;
  for (SourceSummary& source : summary.sources) {
    if (!source.trends || source.trends->devices.front().bins.size() <= most) continue;
    Trends wider = *source.trends;
    for (DeviceTrend& device : wider.devices) device.coarsen(most);
    source.trends = std::make_shared<const Trends>(std::move(wider));
  }
}

}  // namespace wattline::trends
