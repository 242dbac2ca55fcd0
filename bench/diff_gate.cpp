// Holds pairs of simulated runs against the gate of `diff`, and prints the scores as JSON.
#include <cstdio>

#include "support/simulated_runs.h"

namespace {

using namespace wattline;

struct Case {
  const char* what;
  SimulatedProgram program;
  bool has_target = true;
  int steps_after = 0;  // If they differ.
};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a failure may abort
  const int pairs = argc > 1 ? std::atoi(argv[1]) : 1'000;
  const std::vector<Case> cases{
      {"30 steps", {}},
      {"100 steps, main is 60%", {.steps = 100, .layers = 2, .main_share = 0.6}},
      {"30 steps against 75", {.warm_up = 3}, true, 75},
      {"3 steps, sizes vary widely",
       {.steps = 3, .layers = 24, .main_share = 0.15, .size_spread = 1}},
      {"1 step, sizes vary widely", {.steps = 1, .layers = 60, .size_spread = 1}},
      {"2 steps of one launch each", {.steps = 2, .layers = 1, .jitter = 0.005, .drift = 0.005}},
      {"no steps, sizes vary widely", {.marks_steps = false, .size_spread = 1}},
      {"no steps, a run 2.5 times as long", {.marks_steps = false, .size_spread = 1}, true, 75},
      {"warm-up of up to 10 times", {.warm_up = 10}},
      {"1 launch in 200 stalls", {.outliers = 0.005}},
      {"1 launch in 50 stalls", {.outliers = 0.02}},
      {"1 launch in 10 stalls", {.outliers = 0.1}},
      {"10% jitter", {.steps = 100, .jitter = 0.1}},
      {"5 runs a side, 1% between runs", {.steps = 10, .layers = 3, .run_noise = 0.01, .runs = 5}},
      {"5 runs a side, 3% between runs",
       {.steps = 10, .layers = 3, .run_noise = 0.03, .runs = 5},
       false},
      {"one run a side, 1% between runs", {.run_noise = 0.01}, false},
      {"one run a side, 3% between runs", {.run_noise = 0.03}, false},
      {"3% drift", {.steps = 100, .layers = 2, .drift = 0.03}, false},
      {"5 steps, warm-up of up to 10 times", {.steps = 5, .warm_up = 10}, false},
      {"1 launch in 50 stalls, sizes vary widely", {.size_spread = 1, .outliers = 0.02}, false},
      {"20% jitter, 30 launches", {.layers = 1, .jitter = 0.2}, false},
      {"30% jitter, 3 steps", {.steps = 3, .jitter = 0.3}, false},
  };
  const char* before = "[";
  for (const Case& each : cases) {
    SimulatedProgram after = each.program;
    if (each.steps_after > 0) after.steps = each.steps_after;
    const int false_failures = score_gate(each.program, after, pairs).failed;
    after.slowdown = 1.1;
    const int caught = score_gate(each.program, after, pairs, 5, 2).named_main;
    std::printf(R"(%s{"what": "%s", "pairs": %d, "false": %d, "caught": %d, "has_target": %s})"
                "\n",
                std::exchange(before, ","), each.what, pairs, false_failures, caught,
                each.has_target ? "true" : "false");
  }
  std::puts("]");
}
