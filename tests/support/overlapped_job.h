// Data-parallel ranks that reduce each bucket of gradients while they compute the next.
#pragma once

#include "support/simulated_job.h"

namespace wattline {

struct OverlappedJob {
  int ranks = 8;
  int steps = 40;
  std::uint64_t seed = 1;
  double transfer_ms = 5;  // Of a bucket. Above `backward_ms`, they queue behind each other.
  bool marks_steps = true;
  bool host_waits = true;  // Otherwise it has launched all steps before the first has ended.
  std::vector<PlantedDelay> delays{};

  // A step takes 100 ms at the default transfer.
  static constexpr int buckets = 4;
  static constexpr double load_ms = 1;
  static constexpr double forward_ms = 30;
  static constexpr double backward_ms = 15;  // Of a bucket.
  static constexpr double update_ms = 4;
  static constexpr double compute_ms = forward_ms + buckets * backward_ms + update_ms;

  [[nodiscard]] Summary summary() const {
    analysis::Analysis analysis({.keeps_ranks = true});
    const std::vector<std::vector<Step>> all = play();
    for (int rank = 0; rank < ranks; ++rank) {
      analysis.set_path("rank" + std::to_string(rank));
      record(rank, all[rank], analysis);
    }
    Summary whole = std::move(analysis).take_summary();
    analysis::conclude(whole);
    return whole;
  }

  [[nodiscard]] double length_ns() const { return play()[0].back().ended * millisecond; }

 private:
  struct Kernel {
    const char* name;
    double start;
    double end;
  };
  struct Step {
    double began;
    double loaded = 0;
    double ended = 0;
    double slowness = 1;
    std::vector<Kernel> kernels{};
    std::vector<Kernel> reductions{};

    void compute(const char* name, double time_ms) {
      kernels.push_back({name, ended, ended + time_ms * slowness});
      ended = kernels.back().end;
    }
  };

  [[nodiscard]] Step begin_step(int rank, int number, double now, double noise) const {
    Step step{.began = now, .loaded = now + load_ms, .slowness = 1 + noise};
    double more_ms = 0;
    for (const PlantedDelay& delay : delays) {
      if (delay.rank != rank || !delay.in_step(number)) continue;
      const double extra_ms = 100 * delay.share;
      if (delay.cause == StragglerCause::host_gap) step.loaded += extra_ms;
      if (delay.cause == StragglerCause::slower_kernels) step.slowness += extra_ms / compute_ms;
      if (delay.cause == StragglerCause::more_work) more_ms = extra_ms;
    }
    step.ended = step.loaded;
    if (more_ms > 0) step.compute("resize", more_ms);
    step.compute("forward", forward_ms);
    return step;
  }

  [[nodiscard]] std::vector<std::vector<Step>> play() const {
    std::mt19937_64 random(seed);
    std::normal_distribution<> jitter(0, 0.01);
    std::vector<std::vector<Step>> all(ranks);
    for (int number = 0; number < steps; ++number) {
      for (int rank = 0; rank < ranks; ++rank) {
        const double now = number == 0 ? 1'000 : all[rank].back().ended;
        all[rank].push_back(begin_step(rank, number, now, jitter(random)));
      }
      double reduced = 0;
      for (int bucket = 0; bucket < buckets; ++bucket) {
        double last = reduced;
        for (std::vector<Step>& each : all) {
          each.back().compute("backward", backward_ms);
          last = std::max(last, each.back().ended);
        }
        for (std::vector<Step>& each : all) {
          each.back().reductions.push_back({"ncclDevKernel_AllReduce_Sum_f32_RING_LL",
                                            std::max(each.back().ended, reduced),
                                            last + transfer_ms});
        }
        reduced = last + transfer_ms;
      }
      for (std::vector<Step>& each : all) {
        each.back().ended = reduced;
        each.back().compute("update", update_ms);
      }
    }
    return all;
  }

  void record(int rank, const std::vector<Step>& all, RecordSink& sink) const {
    const auto own = [&](double time_ms) { return std::llround((time_ms + rank % 3 * 40) * 1e6); };
    const auto on_host = [&](double ms) { return own(host_waits ? ms : 990 + ms / 1e3); };
    Scene scene(sink, "pytorch", on_host(all.front().began));
    scene.process = scene.add_process(100 + rank, {{"rank", rank}});
    scene.thread = scene.add_thread(100 + rank);
    const TrackId device = scene.add_device(scene.process, "GPU-" + std::to_string(rank));
    scene.stream = scene.add_stream(device, 7);
    const TrackId reducing = scene.add_stream(device, 20);
    for (const Step& step : all) {
      if (marks_steps) scene.open("step", on_host(step.began));
      for (const Kernel& it : step.kernels) scene.kernel(it.name, own(it.start), own(it.end));
      for (const Kernel& it : step.reductions) {
        sink.add(Work{.track = reducing,
                      .name = scene.name(it.name),
                      .start = Scene::origin + own(it.start),
                      .end = Scene::origin + own(it.end),
                      .group = scene.name("0")});
      }
      if (marks_steps) scene.close(on_host(step.ended));
    }
    scene.finish(own(all.back().ended));
  }
};

}  // namespace wattline
