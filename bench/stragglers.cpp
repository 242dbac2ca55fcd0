// How often the right rank and cause are named in simulated jobs, and a healthy job is accused.
#include <cstdio>
#include <utility>

#include "support/overlapped_job.h"

namespace wattline {
namespace {

constexpr std::array planted{StragglerCause::throttled, StragglerCause::slower_kernels,
                             StragglerCause::more_work, StragglerCause::host_gap};

const char* before = "[";

template <typename Job = SimulatedJob>
void try_case(const char* name, int runs, Job job, PlantedDelay delay = {}) {
  constexpr bool can_throttle = std::is_same_v<Job, SimulatedJob>;
  int named = 0;
  int right_cause = 0;
  int false_alarms = 0;
  int undecided = 0;
  int overlooked = 0;
  for (int run = 0; run < runs; ++run) {
    job.seed = 2 * run + 1;
    job.delays.clear();
    if constexpr (can_throttle) job.has_sensors = false;
    const JobVerdict verdict = job.summary().job->verdict;
    false_alarms += verdict == JobVerdict::stragglers;
    undecided += verdict == JobVerdict::cannot_tell;

    ++job.seed;
    delay.rank = run * 7 % job.ranks;
    delay.cause = planted[can_throttle ? run % planted.size() : 1 + run % (planted.size() - 1)];
    job.delays = {delay};
    if constexpr (can_throttle) {
      job.has_sensors = delay.cause == StragglerCause::throttled || run / planted.size() % 4 == 0;
    }
    const JobSummary slowed = *job.summary().job;
    const std::vector<Straggler>& found = slowed.stragglers;
    overlooked += slowed.verdict == JobVerdict::no_straggler;
    const bool is_named = found.size() == 1 && found[0].rank == delay.rank;
    named += is_named;
    right_cause += is_named && found[0].cause == delay.cause;
  }
  std::printf(R"(%s{"case": "%s", "named": %d, "right_cause": %d, "overlooked": %d, )"
              R"("false_alarms": %d, "undecided": %d})",
              std::exchange(before, ",\n"), name, named, right_cause, overlooked, false_alarms,
              undecided);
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
  try_case("8 ranks, 4 buckets beside the backward pass", runs, OverlappedJob{});
  try_case("The same, no steps", runs, OverlappedJob{.marks_steps = false});
  try_case("The same, 10 steps", runs, OverlappedJob{.steps = 10});
  try_case("The same, 4 steps, late by 10%", runs, OverlappedJob{.steps = 4}, {.share = 0.1});
  try_case("The same, of 2 ranks", runs, OverlappedJob{.ranks = 2, .steps = 4}, {.share = 0.1});
  try_case("40 steps whose buckets queue, late by 10%", runs, OverlappedJob{.transfer_ms = 18},
           {.share = 0.1});
  std::puts("]");
}
