// Feeds a real channel with 10 million requests of one token, 256 to a step, and prints as JSON
// what that costs at both ends. The collector gets a turn after every so many steps.
#include <cstdio>

#include "channel/engine_writer.h"
#include "collector/collector.h"
#include "peak_memory.h"
#include "timing.h"

namespace {

using namespace wattline;
using namespace wattline::channel;

constexpr std::size_t batch = 256;
constexpr std::uint64_t steps = 39'063;

long peak_bytes() { return peak_kib() * 1'024; }

// Returns the time that it took to write the step and count its parts.
double serve(EngineWriter& engine, std::span<const TrackId> accounts, std::uint64_t step,
             Nanos start) {
  const Nanos end = start + millisecond;
  std::array<StepPart, batch> parts{};
  for (std::size_t at = 0; at < batch; ++at) {
    const StepPart& part =
        parts[at] = {step * batch + at + 1, accounts[at % accounts.size()], 0, 16, 0, 0, 1};
    engine.count_begin(part.account);
    engine.count(part.account, {.prompt = 16});
    engine.write(RequestBegin{part.account, part.request, start, std::to_string(part.request), 16});
  }
  const double step_ns = nanoseconds_of([&] {
    for (const StepPart& part : parts) {
      engine.count(part.account, {.prefill = part.prefill_tokens, .output = part.output_tokens});
    }
    engine.write(EngineStep{no_track, step + 1, start, end, parts});
  });
  for (const StepPart& part : parts) {
    engine.count_end(part.account, Outcome::completed);
    engine.write(RequestEnd{part.account,
                            part.request,
                            start,
                            end,
                            std::to_string(part.request),
                            Outcome::completed,
                            {16, 0, 16, 1},
                            1,
                            start,
                            end,
                            end});
  }
  return step_ns;
}

void measure(std::uint64_t steps_per_poll) {
  Session session(sessions_folder(), {Clock::calibrate(), Level::basic});
  const Nanos start = session.settings().clock.now();
  collector::Collector collector(session, {.start = start}, {}, [](auto) {});
  Writer writer(session.folder(), Level::basic, "bench", {});
  EngineWriter engine = EngineWriter::add(writer, "model", {}, {}).value();
  std::array<TrackId, 16> accounts{};
  for (std::int64_t tenant = 0; tenant < std::ssize(accounts); ++tenant) {
    accounts[tenant] = engine.add_account({{"tenant", tenant}}, false).value();
  }
  std::vector<double> step_ns(steps);
  long halfway_bytes = 0;
  for (std::uint64_t step = 0; step < steps; ++step) {
    step_ns[step] = serve(engine, accounts, step, start + static_cast<Nanos>(step) * millisecond);
    if ((step + 1) % steps_per_poll == 0) collector.poll();
    if (step == steps / 2) halfway_bytes = peak_bytes();
  }
  const long last_bytes = peak_bytes();
  const Summary& summary = collector.finish({});
  std::uint64_t billed = 0;
  for (const auto& [key, row] : summary.bill) billed += row.counts.ended[0];
  std::printf(R"({"sent": %zu, "billed": %zu, "dropped": %zu, "collector_ns": %ld, )"
              R"("step_ns": %.0f, "halfway_bytes": %ld, "last_bytes": %ld})"
              "\n",
              steps * batch, billed, summary.losses[Loss::dropped_records],
              summary.sources[0].status.collector_cpu_ns.value_or(0), median(step_ns),
              halfway_bytes, last_bytes);
}

}  // namespace

int main(int count, char** arguments) {
  try {
    measure(count > 1 ? std::stoull(arguments[1]) : 10);
    return 0;
  } catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
  }
}
