// How well and how cheaply requests get their joules, on simulated servers and meters.
//   request_energy accuracy [SEEDS [PART OF A SCENARIO'S NAME]]
//   request_energy cost
#include <cstdio>
#include <ctime>
#include <numeric>

#include "support/simulated_server.h"

namespace wattline {
namespace {

constexpr double target = 0.1;
constexpr Traffic saturated{.per_second = 0};

const std::vector<std::pair<const char*, ServerDesign>> scenarios{
    {"bursts, 60 s", {}},
    {"bursts, 10 s", {.length = 10 * second}},
    {"bursts, 5 min", {.length = 300 * second}},
    {"steady arrivals", {.engines = {{.per_second = 12, .comes_in_bursts = false}}}},
    {"a request every 2 s", {.engines = {{.per_second = 0.5, .comes_in_bursts = false}}}},
    {"saturated", {.engines = {saturated}}},
    {"saturated, never idle", {.engines = {saturated}, .rest = 0}},
    {"saturated, 400 W cap", {.engines = {saturated}, .cap_watts = 400}},
    {"bursts, 400 W cap", {.cap_watts = 400}},
    {"chunks of 2,048", {.engines = {{.tokens_per_step = 2'048}}}},
    {"batches of 256",
     {.engines = {{.per_second = 0, .tokens_per_step = 2'048, .largest_batch = 256}}}},
    {"prompts to 32,000", {.engines = {{.per_second = 2, .longest_prompt = 32'000}}}},
    {"cached prefixes", {.engines = {{.with_cached_prefix = 0.5}}}},
    {"3 drafts a step", {.engines = {{.drafts = 3}}}},
    {"preemptions", {.engines = {{.cache_tokens = 8'000}}}},
    {"a model of 1 billion", {.engines = {{.per_second = 40, .model_size = 0.125}}}},
    {"a model of 70 billion", {.engines = {{.per_second = 1, .model_size = 9}}}},
    {"two engines on a GPU",
     {.engines = {{.per_second = 4}, {.per_second = 8, .model_size = 0.4}}}},
    {"an engine on 4 GPUs", {.gpus = 4}},
    {"meter: 10% noise", {.meter = {.noise = 0.1}}},
    {"meter: polled every 1 s", {.meter = {.poll = second}}},
    {"meter: power", {.meter = {.is_counter = false}}},
    {"meter: power, 25 ms of 100", {.meter = {.is_counter = false, .window = 25 * millisecond}}},
    {"meter: power over 1 s", {.meter = {.is_counter = false, .window = second}}}};

struct Errors {
  std::vector<double> all;
  double of_shares = 0;  // With the total put right.

  void add(const SimulatedServer& server, const RequestJoules& joules) {
    all.push_back(server.error_of(joules));
    of_shares += server.error_of(joules, server.true_joules() / SimulatedServer::total_of(joules));
  }
  [[nodiscard]] double percent(double sum) const {
    return 100 * sum / static_cast<double>(all.size());
  }
  [[nodiscard]] double mean() const { return percent(std::reduce(all.begin(), all.end())); }
  void print() const {
    const double worst = std::ranges::max(all);
    std::printf(" | %5.1f %5.1f%c %5.1f", mean(), 100 * worst, worst <= target ? ' ' : '!',
                percent(of_shares));
  }
};

void accuracy(int seeds, std::string_view word) {
  std::printf(
      "Requests' errors summed, in percent of their energy, over %d seeds. \"!\": a run missed "
      "the target.\n\"shares\" and the last two columns are given the true total.\n",
      seeds);
  std::printf("%-27s | report worst shares |  live worst shares | wait ms | by tokens by time\n",
              "");
  for (const auto& [name, design] : scenarios) {
    if (std::string_view(name).find(word) == std::string_view::npos) continue;
    Errors report;
    Errors live;
    Errors by_tokens;
    Errors by_time;
    std::vector<Nanos> waits;
    for (int seed = 0; seed < seeds; ++seed) {
      const SimulatedServer server(seed, design);
      report.add(server, server.joules_in(server.report()));
      const SimulatedServer::Live billed = server.bill_live();
      live.add(server, billed.joules);
      waits.insert(waits.end(), billed.waits.begin(), billed.waits.end());
      by_tokens.add(server, server.split_by(SimulatedServer::tokens));
      by_time.add(server, server.split_by(SimulatedServer::time));
    }
    std::ranges::sort(waits);
    std::printf("%-27s", name);
    report.print();
    live.print();
    std::printf(" | %7ld | %9.1f %7.1f\n", waits.at(waits.size() / 2) / millisecond,
                by_tokens.mean(), by_time.mean());
    std::fflush(stdout);
  }
}

template <typename Work>
double cpu_seconds_of(Work work) {
  const std::clock_t before = std::clock();
  work();
  return static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
}

void cost(const Traffic& traffic) {
  SimulatedServer server(1, {.engines = {traffic}, .length = 300 * second});
  const auto steps = static_cast<double>(server.engines[0].steps.size());
  double parts = 0;
  for (const SimulatedStep& step : server.engines[0].steps)
    parts += static_cast<double>(step.parts.size());
  const double replay =
      cpu_seconds_of([&] { server.replay({{1}}, [](auto&) {}, [](auto, auto&) {}); });
  const double report = cpu_seconds_of([&] { std::ignore = server.report(); }) - replay;
  const double live = cpu_seconds_of([&] { std::ignore = server.bill_live(); }) - replay;
  const double length = static_cast<double>(server.end) / second;
  std::printf(
      "%4.0f steps a second, of %3.0f requests: the whole analysis takes %.1f us a step (%.2f%% of "
      "a core), "
      "live joules %.1f us (%.2f%%)\n",
      steps / length, parts / steps, 1e6 * report / steps, 100 * report / length,
      1e6 * live / steps, 100 * live / length);
}

}  // namespace
}  // namespace wattline

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a failure may abort
  if (argc > 1 && std::string_view(argv[1]) == "cost") {
    wattline::cost({});
    wattline::cost({.per_second = 0, .tokens_per_step = 2'048, .largest_batch = 256});
    wattline::cost({.per_second = 0, .model_size = 0.125});
  } else {
    wattline::accuracy(argc > 2 ? std::atoi(argv[2]) : 10, argc > 3 ? argv[3] : "");
  }
}
