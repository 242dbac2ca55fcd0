// Repeated runs of a program whose times are noisy in the ways that real ones are.
#pragma once

#include <cmath>
#include <random>

#include "analysis/analysis.h"
#include "analysis/diff/compare.h"
#include "support/scene.h"

namespace wattline {

struct SimulatedProgram {
  int steps = 30;
  bool marks_steps = true;
  int layers = 6;            // Each launches every kernel once.
  double main_share = 0.2;   // Of the kernel "main" in all kernels' time.
  double size_spread = 0;    // Of a kernel's layers, as the deviation of a logarithm.
  double jitter = 0.03;      // Of each launch.
  double drift = 0.01;       // Of all kernels together, which fades over some ten steps.
  double run_noise = 0.005;  // Of each kernel in each run, and again of all together.
  double outliers = 0;       // The chance that a launch takes 2 to 20 times as long.
  double warm_up = 1;        // The first step takes up to this many times as long.
  double slowdown = 1;       // Of "main".
  int runs = 1;

  [[nodiscard]] Summary record(std::mt19937_64& dice) const {
    analysis::Analysis analysis({.keeps_profile = true});
    for (int run = 0; run < runs; ++run) record_into(analysis, dice);
    return std::move(analysis).take_summary();
  }

 private:
  static constexpr int kernels = 8;

  void record_into(RecordSink& sink, std::mt19937_64& dice) const {
    std::normal_distribution<double> normal;
    std::uniform_real_distribution<double> uniform;
    std::mt19937_64 program(7);
    const double of_run = run_noise * normal(dice);
    std::vector<std::vector<double>> sizes_ns(kernels);
    for (int kernel = 0; kernel < kernels; ++kernel) {
      std::normal_distribution<double> size;
      double sum = 0;
      for (int layer = 0; layer < layers; ++layer) {
        sum += sizes_ns[kernel].emplace_back(std::exp(size_spread * size(program)));
      }
      // Each of the others has half the time of the one before.
      const double share = kernel == 0 ? main_share : (1 - main_share) * std::exp2(-kernel);
      const double factor =
          std::exp(of_run + run_noise * normal(dice)) * (kernel == 0 ? slowdown : 1);
      for (double& each : sizes_ns[kernel]) each *= 10e6 * share * factor / sum;
    }

    Scene scene(sink, "pytorch");
    Nanos now = 1'000;
    double drifted = drift * normal(dice);
    for (int step = 0; step < steps; ++step) {
      drifted = 0.9 * drifted + std::sqrt(1 - 0.9 * 0.9) * drift * normal(dice);
      const double cold = step == 0 ? std::pow(warm_up, 0.5 + uniform(dice) / 2) : 1;
      if (marks_steps) scene.open("ProfilerStep#" + std::to_string(step), now);
      for (int layer = 0; layer < layers; ++layer) {
        for (int kernel = 0; kernel < kernels; ++kernel) {
          const double stall = uniform(dice) < outliers ? 2 + 18 * uniform(dice) : 1;
          const auto time = static_cast<Nanos>(sizes_ns[kernel][layer] * cold * stall *
                                               std::exp(drifted + jitter * normal(dice)));
          scene.kernel(kernel == 0 ? "main" : "other " + std::to_string(kernel), now, now + time);
          now += time + 1'000;
        }
      }
      if (marks_steps) scene.close(now);
    }
    scene.finish(now);
  }
};

struct GateScore {
  int failed = 0;
  int named_main = 0;
};

inline GateScore score_gate(const SimulatedProgram& before, const SimulatedProgram& after,
                            int pairs, double limit_percent = 5, std::uint64_t seed = 1) {
  std::mt19937_64 dice(seed);
  GateScore score;
  for (int pair = 0; pair < pairs; ++pair) {
    const Summary first = before.record(dice);
    const Comparison comparison = diff::compare(first, after.record(dice), {limit_percent});
    score.failed += comparison.fails() ? 1 : 0;
    for (const ComparedRow& row : comparison.rows) {
      score.named_main += row.key.name.str() == "main" && row.has_gate(Gate::failed) ? 1 : 0;
    }
  }
  return score;
}

}  // namespace wattline
