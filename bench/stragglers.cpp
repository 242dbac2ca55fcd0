// How often the right rank and cause are named in simulated jobs, and a healthy job is accused.
#include <cstdio>
#include <utility>

#include "support/simulated_job.h"

namespace wattline {
namespace {

constexpr std::array planted{StragglerCause::throttled, StragglerCause::slower_kernels,
                             StragglerCause::more_work, StragglerCause::host_gap};

void try_case(const char* name, int runs, SimulatedJob job, PlantedDelay delay = {}) {
  int named = 0;
  int right_cause = 0;
  int false_alarms = 0;
  int undecided = 0;
  for (int run = 0; run < runs; ++run) {
    job.seed = 2 * run + 1;
    job.delays.clear();
    job.has_sensors = false;
    const JobVerdict verdict = job.summary().job->verdict;
    false_alarms += verdict == JobVerdict::stragglers;
    undecided += verdict == JobVerdict::cannot_tell;

    ++job.seed;
    delay.rank = run * 7 % job.ranks;
    delay.cause = planted[run % planted.size()];
    job.delays = {delay};
    job.has_sensors = delay.cause == StragglerCause::throttled || run / planted.size() % 4 == 0;
    const std::vector<Straggler> found = job.summary().job->stragglers;
    const bool is_named = found.size() == 1 && found[0].rank == delay.rank;
    named += is_named;
    right_cause += is_named && found[0].cause == delay.cause;
  }
  static const char* before = "[";
  std::printf(
      R"(%s{"case": "%s", "named": %d, "right_cause": %d, "false_alarms": %d, "undecided": %d})",
      std::exchange(before, ",\n"), name, named, right_cause, false_alarms, undecided);
}

}  // namespace
}  // namespace wattline

int main(int argc, char** argv) {
  using namespace wattline;
  const int runs = argc > 1 ? std::atoi(argv[1]) : 100;
  try_case("64 ranks, 100 steps", runs, {.ranks = 64});
  try_case("64 ranks, 20 collectives, no steps or group names", runs,
           {.ranks = 64, .steps = 20, .marks_steps = false, .names_groups = false});
  try_case("2 ranks, 20 collectives, no steps", runs,
           {.ranks = 2, .steps = 20, .marks_steps = false});
  try_case("32 ranks in 4 by 8 groups", runs,
           {.ranks = 32, .steps = 50, .phases = tensor_by_data_parallel(32, 4)});
  try_case("The same, no steps or group names", runs,
           {.ranks = 32,
            .steps = 50,
            .phases = tensor_by_data_parallel(32, 4),
            .marks_steps = false,
            .names_groups = false});
  try_case("16 ranks, late in 20 steps of 100", runs, {.ranks = 16},
           {.in_step = [](int step) { return step >= 40 && step < 60; }});
  try_case("16 ranks, late by 20% in every fifth step", runs, {.ranks = 16},
           {.share = 0.2, .in_step = [](int step) { return step % 5 == 0; }});
  try_case("16 ranks that all pause in 2% of steps", runs, {.ranks = 16, .pause_chance = 0.02});
  try_case("4 ranks whose jitter lasts about 5 steps", runs, {.ranks = 4, .memory = 0.8});
  try_case("16 ranks whose jitter lasts about 5 steps", runs, {.ranks = 16, .memory = 0.8});
  try_case("64 ranks whose speeds differ by 0.5% for good", runs, {.ranks = 64, .spread = 0.005});
  std::puts("]");
}
