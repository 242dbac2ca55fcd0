// Ranks that wait for each other in collectives, each recorded as a source of its own.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

#include "analysis/analysis.h"
#include "analysis/conclude.h"
#include "model/job.h"
#include "support/scene.h"

namespace wattline {

struct PlantedDelay {
  int rank;
  StragglerCause cause;
  double share = 0.05;  // Of a step.
  std::function<bool(int)> in_step = [](int /*step*/) { return true; };
};

struct SimulatedJob {
  // A step is these in turn. In each, every rank computes and then meets its group.
  using Phase = std::vector<std::vector<int>>;

  int ranks = 8;
  int steps = 100;
  std::uint64_t seed = 1;
  std::vector<Phase> phases{};  // By default one, of all ranks.
  double jitter = 0.01;         // Of each rank's step.
  double memory = 0;            // How much of the jitter lasts into the next step.
  double spread = 0;            // Between the ranks' speeds, for good.
  double pause_chance = 0;      // Of a pause of a third of a step.
  Nanos offset_ns = 40 * millisecond;
  double drift = 20e-6;
  bool marks_steps = true;
  bool names_groups = true;
  bool has_sensors = false;
  std::vector<PlantedDelay> delays{};
  // Whether a rank's recording lacks that step.
  std::function<bool(int, int)> lacks = [](int /*rank*/, int /*step*/) { return false; };

  static constexpr double step_ns = 100 * millisecond;
  static constexpr double transfer_share = 0.1;
  static constexpr double idle_watts = 100;
  static constexpr double busy_watts = 500;

  // Of the rank's clock, which is the true one for rank 0.
  [[nodiscard]] Nanos ahead_ns(int rank, double time) const {
    return std::llround((rank % 3 == 2 ? -1 : rank % 3) * (double(offset_ns) + drift * time));
  }

  [[nodiscard]] Summary summary() const {
    analysis::Analysis analysis({.keeps_ranks = true, .keeps_trends = true});
    const std::vector<std::vector<Turn>> turns = play();
    for (int rank = 0; rank < ranks; ++rank) {
      analysis.set_path("rank" + std::to_string(rank));
      record(rank, turns[rank], analysis);
    }
    Summary whole = std::move(analysis).take_summary();
    analysis::conclude(whole);
    return whole;
  }

  [[nodiscard]] double length_ns() const { return play()[0].back().left; }

 private:
  struct Turn {
    int step;
    std::size_t phase;
    std::size_t group;
    StragglerCause cause;
    double began;
    double loaded;
    double computed;
    double arrived;
    double left = 0;
  };

  [[nodiscard]] std::vector<std::vector<Turn>> play() const {
    std::mt19937_64 random(seed);
    const auto normal = [&] { return std::normal_distribution<>()(random); };
    std::vector<Phase> all = phases;
    if (all.empty())
      std::ranges::generate(all.emplace_back(1, std::vector<int>(ranks))[0],
                            [next = 0]() mutable { return next++; });
    const double turn_ns = step_ns / double(all.size());
    std::vector<double> now(ranks, second);
    std::vector<double> noise(ranks);
    std::vector<double> bias(ranks);
    for (double& each : bias) each = spread * normal();
    std::vector<std::vector<Turn>> turns(ranks);
    const auto work = [&](int rank, Turn turn) {
      double extra = 0;
      for (const PlantedDelay& delay : delays) {
        if (delay.rank != rank || !delay.in_step(turn.step)) continue;
        turn.cause = delay.cause;
        extra = delay.share * turn_ns;
      }
      const bool pauses = turn.phase == 0 && std::bernoulli_distribution(pause_chance)(random);
      const bool is_host = turn.cause == StragglerCause::host_gap;
      const bool is_work = turn.cause == StragglerCause::more_work;
      turn.began = now[rank];
      turn.loaded =
          turn.began + 0.05 * turn_ns + (is_host ? extra : 0) + (pauses ? step_ns / 3 : 0);
      turn.computed = turn.loaded + (0.95 - transfer_share + noise[rank] + bias[rank]) * turn_ns +
                      (is_host || is_work ? 0 : extra);
      now[rank] = turn.arrived = turn.computed + (is_work ? extra : 0);
      turns[rank].push_back(turn);
    };
    for (int step = 0; step < steps; ++step) {
      for (double& each : noise) {
        each = memory * each + std::sqrt(1 - memory * memory) * jitter * normal();
      }
      for (std::size_t phase = 0; phase < all.size(); ++phase) {
        for (const std::vector<int>& group : all[phase]) {
          double last = 0;
          for (const int rank : group) {
            work(rank, {step, phase, std::size_t(group[0] + ranks * group.back())});
            last = std::max(last, now[rank]);
          }
          for (const int rank : group) {
            now[rank] = turns[rank].back().left =
                last + transfer_share * turn_ns + 3 * microsecond * normal();
          }
        }
      }
    }
    return turns;
  }

  void record(int rank, const std::vector<Turn>& turns, RecordSink& sink) const {
    const auto own = [&](double time) { return std::llround(time) + ahead_ns(rank, time); };
    Scene scene(sink, has_sensors ? "wattline" : "pytorch", own(turns.front().began));
    scene.process = scene.add_process(100 + rank, {{"rank", rank}});
    scene.thread = scene.add_thread(100 + rank);
    const std::string uuid = "GPU-" + std::to_string(rank);
    const TrackId device = scene.add_device(scene.process, uuid);
    scene.stream = scene.add_stream(device, 7);
    sink.add(CollectiveRecord{GroupMembers{scene.process, no_name, std::uint32_t(ranks)}});
    const TrackId sensors = has_sensors ? scene.add_sensors(uuid) : no_track;
    const auto sensor = [&](SensorUse use) {
      return has_sensors ? scene.add_sensor(sensors, use) : no_track;
    };
    const TrackId clock = sensor(SensorUse::clock);
    const TrackId reasons = sensor(SensorUse::throttle_reasons);
    const TrackId power = sensor(SensorUse::power);
    FlatMap<TrackId> streams;
    for (std::size_t at = 0; at < turns.size(); ++at) {
      const Turn& turn = turns[at];
      if (lacks(rank, turn.step)) continue;
      const bool is_first = at == 0 || turns[at - 1].step != turn.step;
      if (is_first && has_sensors) {
        // Every GPU is at its power cap, and a throttled one is hot as well.
        const bool is_hot = turn.cause == StragglerCause::throttled;
        scene.sample(clock, own(turn.began), is_hot ? 1'650 : 1'750);
        scene.sample(reasons, own(turn.began), is_hot ? 3 : 1);
        scene.sample(power, own(turn.began), busy_watts);
      }
      if (marks_steps && is_first) scene.open("step", own(turn.began));
      if (marks_steps) scene.open("load", own(turn.began));
      if (marks_steps) scene.close(own(turn.loaded));
      const double half = (turn.loaded + turn.computed) / 2;
      scene.kernel("gemm", own(turn.loaded), own(half));
      scene.kernel("attention", own(half), own(turn.computed));
      if (turn.arrived > turn.computed) scene.kernel("gemm", own(turn.computed), own(turn.arrived));
      const TrackId stream = find_or_make(streams, turn.group, [&] {
        return scene.add_stream(device, 20 + std::int64_t(streams.size()));
      });
      sink.add(Work{.track = stream,
                    .name = scene.name("ncclDevKernel_AllReduce_Sum_f32_RING_LL"),
                    .start = Scene::origin + own(turn.arrived),
                    .end = Scene::origin + own(turn.left),
                    .group = names_groups ? scene.name(std::to_string(turn.group)) : no_name});
      if (marks_steps && (at + 1 == turns.size() || turns[at + 1].step != turn.step)) {
        scene.close(own(turn.left));
      }
    }
    scene.finish(own(turns.back().left));
  }
};

// Twice in a step within groups of `width`, and then across those.
inline std::vector<SimulatedJob::Phase> tensor_by_data_parallel(int ranks, int width) {
  SimulatedJob::Phase within(ranks / width);
  SimulatedJob::Phase across(width);
  for (int rank = 0; rank < ranks; ++rank) {
    within[rank / width].push_back(rank);
    across[rank % width].push_back(rank);
  }
  return {within, within, across};
}

}  // namespace wattline
