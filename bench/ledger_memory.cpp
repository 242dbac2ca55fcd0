// Analyses ten million requests of a metered engine, none of them dropped, and prints as JSON the
// memory and time that it took, and the totals that were told and billed.
#include <cstdio>
#include <ctime>

#include "peak_memory.h"
#include "support/served.h"

namespace {

using namespace wattline;

constexpr int total = 10'000'000;
constexpr int together = 50;
constexpr int steps_each = 3;
constexpr Nanos step_ns = 20 * millisecond;

// Each request has a prompt of 100 tokens and 3 of output.
void measure() {
  Served served({.request = "0"});
  Scene& scene = served.scene;
  const TrackId counter = scene.add_sensor(scene.add_sensors("GPU-a"), SensorUse::energy);
  Nanos now = 0;
  double joules = 0;
  const auto pass = [&](double watts) {
    if (now % (100 * millisecond) == 0) scene.sample(counter, now, joules);
    joules += watts * step_ns / second;
    now += step_ns;
  };
  while (now < 5 * second) pass(50);

  std::vector<ScriptedEngine::Part> parts(together);
  std::array<long, 10> kib{};  // After each million.
  for (int first = 0; first < total; first += together) {
    for (int at = 0; at < together; ++at) {
      const std::string tenant = std::to_string(at % 10);
      parts[at] = {served.engine.begin(std::to_string(first + at), now, 100, tenant), 100};
    }
    for (int step = 0; step < steps_each; ++step) {
      served.engine.step(now, now + step_ns, parts);
      pass(step == 0 ? 450 : 300);
      for (auto& part : parts) part.prefill = 0;
    }
    for (const auto& part : parts) served.engine.finish(part.request, now);
    if ((first + together) % (total / 10) == 0) kib[first / (total / 10)] = peak_kib();
  }
  while (now % (5 * second) != 0) pass(50);
  scene.sample(counter, now, joules);
  served.finish(now);

  const BillTotals billed = served.all_rows();
  constexpr Nanos busy_ns = step_ns * steps_each * (total / together);
  std::printf(
      R"({"kib": [%ld, %ld, %ld], "finished_kib": %ld, "cpu_s": %.2f, "joules": [%.1f, %.1f], )"
      R"("told": [%d, %d, %d, %ld], "billed": [%lu, %lu, %lu, %ld]})"
      "\n",
      kib[0], kib[4], kib[9], peak_kib(), static_cast<double>(std::clock()) / CLOCKS_PER_SEC,
      joules - 50.0 * static_cast<double>(now) / second, billed.energy.value().joules, total,
      100 * total, steps_each * total, busy_ns, billed.requests(), billed.counts.tokens.prompt,
      billed.counts.tokens.output, billed.gpu_ns);
}

}  // namespace

int main() { measure(); }  // NOLINT(bugprone-exception-escape): a failure may abort
