// A scheduler tells of its requests and steps, from C++. Then:
//   wattline report --by tenant serving.pftrace
#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <list>
#include <thread>
#include <wattline/wattline.hpp>

namespace serving = wattline::serving;

struct Job {
  serving::Request request;
  std::uint32_t prompt_left;
  std::uint32_t output_left;
};

int main() {
  const wattline::Recorder recorder("serving.pftrace", wattline::Level::basic);
  const serving::Engine engine("tiny");

  std::list<Job> jobs;
  jobs.push_back({engine.request("short", 40, "acme"), 40, 8});
  jobs.push_back({engine.request("long", 1000, "globex"), 1000, 4});

  while (!jobs.empty()) {
    engine.tick();
    serving::Step step = engine.step();
    for (Job& job : jobs) {
      const std::uint32_t chunk = std::min(job.prompt_left, 256U);
      if (chunk > 0) step.prefill(job.request, chunk);
      job.prompt_left -= chunk;
      if (job.prompt_left > 0) continue;
      step.decode(job.request);
      if (--job.output_left == 0) job.request.finish();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // Here the model would run.
    step.end();

    jobs.remove_if([](const Job& job) {
      if (job.output_left > 0) return false;
      if (const auto metrics = job.request.metrics()) {
        std::printf("%" PRIu64 " tokens, the first after %" PRId64 " ns\n", metrics->output_tokens,
                    metrics->ttft_ns.value_or(0));
      }
      return true;
    });
  }
}
