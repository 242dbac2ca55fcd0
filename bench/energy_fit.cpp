// How well and how cheaply the fit finds each kernel's joules, on simulated meters.
//   energy_fit accuracy [SEEDS [PART OF A WORKLOAD'S NAME]]
//   energy_fit cost MINUTES
#include <cstdio>
#include <ctime>
#include <functional>

#include "peak_memory.h"
#include "support/simulated_gpu.h"

namespace wattline {
namespace {

struct Workload {
  const char* name;
  std::size_t kernels;
  std::function<void(SimulatedGpu&)> run;
};

void between_rests(SimulatedGpu& gpu, const std::function<void()>& work) {
  gpu.rest(2 * second);
  work();
  gpu.rest(3 * second);
}

void varied_minute(SimulatedGpu& gpu) {
  between_rests(gpu, [&] { gpu.run_varied_mix(60 * second); });
}

const std::vector<Workload> workloads{
    {"varied, 6 kernels, 60 s", 6, varied_minute},
    {"varied, 6 kernels, 10 s", 6,
     [](SimulatedGpu& gpu) { between_rests(gpu, [&] { gpu.run_varied_mix(10 * second); }); }},
    {"one kernel, 3 s in all", 1,
     [](SimulatedGpu& gpu) {
       gpu.rest(1'200 * millisecond);
       gpu.run(0, 1'300 * millisecond);
       gpu.rest(500 * millisecond);
     }},
    {"varied, 30 kernels, 60 s", 30, varied_minute},
    {"varied, 20 W tail", 6,
     [](SimulatedGpu& gpu) {
       gpu.tail_watts = 20;
       varied_minute(gpu);
     }},
    {"steady loop, 60 s", 6,
     [](SimulatedGpu& gpu) {
       between_rests(gpu, [&] { gpu.run_steady_loop(60 * second, 0, 6); });
     }},
    {"steady loop, never idle", 6,
     [](SimulatedGpu& gpu) { gpu.run_steady_loop(30 * second, 0, 6); }},
    {"slow loop, 60 s", 6,
     [](SimulatedGpu& gpu) {
       between_rests(gpu, [&] { gpu.run_steady_loop(60 * second, 0, 6, 20 * millisecond); });
     }},
    {"slow loop, never idle", 6,
     [](SimulatedGpu& gpu) { gpu.run_steady_loop(30 * second, 0, 6, 20 * millisecond); }},
    {"two loops by turns", 6, [](SimulatedGpu& gpu) {
       between_rests(gpu, [&] {
         for (std::size_t turn = 0; turn < 2; ++turn) {
           gpu.run_steady_loop(15 * second, 3 * turn, 3 * turn + 3);
         }
       });
     }}};

const std::vector<std::pair<const char*, MeterDesign>> meters{
    {"counter, as `run` polls it", {}},
    {"counter, polled every 100 ms",
     {.period = 101 * millisecond, .window = 101 * millisecond, .dithers = false}},
    {"power, polled every 10 ms", {.is_counter = false, .poll = 10 * millisecond}},
    {"power over 25 ms of each 100", {.is_counter = false, .window = 25 * millisecond}},
    {"power over 1 s", {.is_counter = false, .window = second, .poll = 10 * millisecond}}};

void score(const Workload& workload, const char* meter_name, MeterDesign meter, int seeds) {
  double error = 0;
  double worst = 0;
  double by_time = 0;
  double margins = 0;
  double unattributed = 0;
  double kernels = 0;
  double covered = 0;
  double time_shares = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    SimulatedGpu gpu(seed, workload.kernels);
    workload.run(gpu);
    meter.lag = gpu.time_between(0, 140 * millisecond);
    const Summary summary = gpu.measure(meter);
    const Score found(gpu, summary);
    const EnergyTotals totals = total_energy(summary.sensed).value();
    error += found.error / seeds;
    worst = std::max(worst, found.error);
    by_time += found.error_by_time / seeds;
    margins += found.margins / seeds;
    unattributed += totals.unattributed_j / totals.total_j / seeds;
    kernels += found.kernels;
    covered += found.covered;
    time_shares += found.time_shares;
  }
  std::printf("%-25s %-29s %5.1f %5.1f %7.1f %6.1f %7.0f %7.0f %6.1f\n", workload.name, meter_name,
              100 * error, 100 * worst, 100 * by_time, 100 * margins, 100 * covered / kernels,
              100 * time_shares / kernels, 100 * unattributed);
}

void accuracy(int seeds, std::string_view word) {
  std::printf("In percent, over %d seeds. Errors and margins are summed over kernels.\n", seeds);
  std::printf("%-25s %-29s error worst by-time margin covered by-time unattr\n", "", "");
  for (const Workload& workload : workloads) {
    if (std::string_view(workload.name).find(word) == std::string_view::npos) continue;
    for (const auto& [name, meter] : meters) score(workload, name, meter, seeds);
  }
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

// 2,000 kernels of 10 us, back to back, in mixes that change four times a second.
double analyse_live(Nanos length, bool has_meter, double& longest_pause) {
  constexpr std::size_t kernels = 2'000;
  constexpr Nanos kernel_time = 10 * microsecond;
  SimulatedGpu gpu(1, kernels);
  analysis::Analysis analysis;
  Scene scene(analysis, has_meter ? "wattline" : "pytorch");
  const TrackId sensor = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::energy);
  std::vector<NameId> names;
  while (names.size() < kernels) names.push_back(scene.name(SimulatedGpu::name_of(names.size())));
  const double before = cpu_seconds();
  double joules = 0;
  double shown = 0;
  double last_poll = before;
  std::size_t first = 0;
  Nanos next_poll = 0;
  for (Nanos time = 0, count = 0; time < length; time += kernel_time, ++count) {
    if (time % (250 * millisecond) == 0) first = gpu.time_between(0, kernels - 1);
    if (time % (100 * millisecond) == 0) shown = joules;
    // Every other run is of any kernel at all, and the rest are of the phase's own twenty.
    const std::size_t kernel = (count % 2 == 0 ? count / 2 : first + count / 2 % 20) % kernels;
    joules += (gpu.floor_watts + gpu.watts[kernel]) * kernel_time / second;
    scene.sink.add(Work{scene.stream, names[kernel], Scene::origin + time,
                        Scene::origin + time + kernel_time});
    if (time < next_poll) continue;
    scene.sink.add(Sample{sensor, Scene::origin + time, shown});
    next_poll += gpu.time_between(60 * millisecond, 140 * millisecond);
    const double now = cpu_seconds();
    longest_pause = std::max(longest_pause, now - std::exchange(last_poll, now));
  }
  scene.finish(length);
  return cpu_seconds() - before;
}

void cost(double minutes) {
  const auto length = static_cast<Nanos>(minutes * 60 * second);
  double pause = 0;
  const double with = analyse_live(length, true, pause);
  const long peak = peak_kib();
  double ignored = 0;
  const double without = analyse_live(length, false, ignored);
  std::printf(
      "%4.0f min of 2,000 kernels, 100,000 runs a second: the fit takes %.2f%% of a core (the rest "
      "of the analysis %.2f%%), longest pause %.0f ms, peak memory %ld MiB\n",
      minutes, 100 * (with - without) / (60 * minutes), 100 * without / (60 * minutes), 1e3 * pause,
      peak / 1'024);
}

}  // namespace
}  // namespace wattline

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a failure may abort
  const std::string mode = argc > 1 ? argv[1] : "accuracy";
  if (mode == "cost") {
    wattline::cost(argc > 2 ? std::atof(argv[2]) : 5);
  } else {
    wattline::accuracy(argc > 2 ? std::atoi(argv[2]) : 40, argc > 3 ? argv[3] : "");
  }
}
