// A runtime that times its own GPU work, as one on Metal or Vulkan does, and hands the spans to
// wattline. Its "GPU" is a thread, so it runs anywhere. It records into library.pftrace.
#include <future>
#include <iostream>
#include <thread>
#include <wattline/wattline.hpp>

namespace {

using namespace std::chrono_literals;

class Runtime {
 public:
  void submit(const std::string& kernel, std::chrono::microseconds work) {
    // The launch remembers the spans that are open now, which will own the kernel.
    pending_.push_back({kernel, wattline::launch(), std::async(std::launch::async, execute, work)});
    in_flight_.add(1);
  }

  void wait() {
    WATTLINE_SPAN("wait");
    for (Command& command : pending_) {
      const auto [start_ns, end_ns] = command.times.get();
      queue_.record(command.kernel, start_ns, end_ns, command.launch, wattline::Clock::monotonic);
      in_flight_.add(-1);
    }
    pending_.clear();
  }

 private:
  using Times = std::pair<std::int64_t, std::int64_t>;
  struct Command {
    std::string kernel;
    wattline::Launch launch;
    std::future<Times> times;
  };

  static Times execute(std::chrono::microseconds work) {
    const auto start = std::chrono::steady_clock::now().time_since_epoch();
    std::this_thread::sleep_for(work);
    return {start / 1ns, std::chrono::steady_clock::now().time_since_epoch() / 1ns};
  }

  wattline::Track queue_ = wattline::track("compute queue", {}, wattline::device("Simulated GPU"));
  wattline::Gauge in_flight_ = wattline::gauge("commands_in_flight");
  std::vector<Command> pending_;
};

}  // namespace

int main() {
  const wattline::Recorder recorder("library.pftrace", wattline::Level::kernel, {{"rank", 3}});
  if (!recorder) std::cerr << "not recording: " << recorder.status().message() << '\n';

  Runtime runtime;
  const auto tokens = wattline::counter("tokens", {{"model", "tiny"}});
  const auto latency = wattline::timer("step_latency");
  const auto sample = wattline::kernel("sample");

  for (int batch = 0; batch < 10; ++batch) {
    const auto step = wattline::step();
    const auto timing = latency.time();
    {
      WATTLINE_SPAN("forward");
      runtime.submit("attention", 800us);
      runtime.submit("gemm", 500us);
    }
    runtime.wait();

    const auto execution = sample.time();
    std::this_thread::sleep_for(100us);
    tokens.add(32);
  }

  std::cout << "# " << sample.metrics() << '\n' << wattline::prometheus_text();
}
