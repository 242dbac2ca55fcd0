// The cost of telling wattline of an inference server's work or, with the argument "millions", its
// memory over ten million requests.
#include <unistd.h>

#include <fstream>
#include <thread>
#include <wattline/serving.hpp>

#include "contest.h"

namespace {

using namespace wattline::serving;

constexpr int batch_size = 256;

std::vector<std::string> tenant_names(int count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (int at = 0; at < count; ++at) names.push_back("tenant-" + std::to_string(at));
  return names;
}

struct Batch {
  Batch(const char* model, int tenants, std::uint32_t drafts) : engine(model) {
    const auto names = tenant_names(tenants);
    for (std::uint32_t at = 0; at < batch_size; ++at) {
      const Request& added =
          requests.emplace_back(engine.request(std::to_string(at), 500, names[at % tenants]));
      parts.push_back(drafts == 0 ? decode(added)
                                  : verify(added, drafts, at * at / 7 % (drafts + 1)));
    }
  }
  ~Batch() {
    for (Request& request : requests) request.finish();
  }

  Engine engine;
  std::vector<Request> requests;
  std::vector<Part> parts;
};

// In bursts that the ring holds, so that nothing is dropped.
template <typename Body>
double each_in_burst_ns(int calls, Body body) {
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  body();
  return nanoseconds_of([&] {
           for (int call = 0; call < calls; ++call) body();
         }) /
         calls;
}

void calls() {
  const Batch plain("plain", 4, 0);
  const Batch tenants("tenants", batch_size, 0);
  const Batch drafts("drafts", 4, 4);
  const auto steps_ns = [](auto body) { return [=] { return each_in_burst_ns(16, body); }; };
  const auto whole = [](const Batch& batch) {
    return [&batch] { batch.engine.step().batch(batch.parts); };
  };
  const auto recorded = [&] { plain.engine.record_step(plain.parts, wattline::now()); };
  const auto one_by_one = [&] {
    const Step step = plain.engine.step();
    for (const Request& request : plain.requests) step.decode(request);
  };
  // As after a model's pass, which leaves nothing of wattline's in the core's own caches.
  std::vector<char> others(8 << 20);
  const auto cold = [&] {
    for (std::size_t at = 0; at < others.size(); at += 64) ++others[at];
    return nanoseconds_of(whole(plain));
  };
  const auto request = [&] {
    plain.engine.request("cmpl-7f3a9c2e41d84b6f9a05c1de83b27f64", 500, "tenant-1").finish();
  };
  print_medians({{"batch", steps_ns(whole(plain))},
                 {"recorded", steps_ns(recorded)},
                 {"tenants", steps_ns(whole(tenants))},
                 {"drafts", steps_ns(whole(drafts))},
                 {"cold", cold},
                 {"one_by_one", steps_ns(one_by_one)},
                 {"request", [&] { return each_in_burst_ns(500, request); }}},
                41);
}

long peak_kib(pid_t process) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  long kib = -1;
  status >> kib;
  return kib;
}

// The program's and the collector's, as JSON.
std::string peaks_kib() {
  return "[" + std::to_string(peak_kib(getpid())) + ", " + std::to_string(peak_kib(getppid())) +
         "]";
}

// Each has a prompt of 100 tokens and 3 of output.
void millions() {
  constexpr int total = 10'000'000;
  // By half time, so many steps have filled the collector's history of the last 500,000 ranges.
  constexpr int together = 20;
  const Engine engine("model");
  const auto names = tenant_names(10);
  std::vector<Request> requests(together);
  std::vector<Part> parts(together);
  std::string early_kib;
  for (int first = 0; first < total; first += together) {
    for (int at = 0; at < together; ++at) {
      requests[at] = engine.request(std::to_string(first + at), 100, names[at % names.size()]);
      parts[at] = {requests[at].c_handle(), 100, 1, 0, 0};
    }
    engine.step().batch(parts);
    for (Part& part : parts) part.prefill_tokens = 0;
    engine.step().batch(parts);
    engine.step().batch(parts);
    for (Request& request : requests) request.finish();
    if (first == total / 2) early_kib = peaks_kib();
  }
  const EngineMetrics counted = engine.metrics();
  std::printf(
      R"({"early_kib": %s, "late_kib": %s, "requests": %lu, "prompt_tokens": %lu, "output_tokens": %lu})"
      "\n",
      early_kib.c_str(), peaks_kib().c_str(), counted.completed, counted.prompt_tokens,
      counted.output_tokens);
}

}  // namespace

int main(int count, char** arguments) {
  count > 1 && arguments[1] == std::string_view("millions") ? millions() : calls();
}
