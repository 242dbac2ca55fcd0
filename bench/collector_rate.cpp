// Feeds a real channel with a training loop's records, and prints as JSON how fast one core turns
// them into a summary and a recording, and how large that is. Each kernel has its own launch call.
#include <bit>
#include <cmath>
#include <cstdio>
#include <random>

#include "channel/ring_writer.h"
#include "channel/writer.h"
#include "collector/collector.h"
#include "collector/recording_file.h"

namespace {

using namespace wattline;
using namespace wattline::channel;

constexpr std::size_t distinct_kernels = 200;
constexpr std::size_t kernels_per_step = 1'500;
constexpr std::size_t steps = 3'000;

// Times are to the nanosecond and vary from step to step, as a real GPU's do; that noise is most
// of what cannot be compressed.
class TrainingLoop {
 public:
  explicit TrainingLoop(Writer& writer) : ring_(*writer.add_device_ring()) {
    writer.declare(Declared::text, 0, "cudaLaunchKernel");
    for (std::size_t kernel = 0; kernel < distinct_kernels; ++kernel) {
      const std::string functor = "at::native::Functor" + std::to_string(random_()) + "<float>";
      std::string name = "void at::native::vectorized_elementwise_kernel<4, ";
      name.append(functor).append(", std::array<char*, 3ul> >(int, ").append(functor);
      writer.declare(Declared::text, 0, name + ", std::array<char*, 3ul>)");
    }
    std::lognormal_distribution<double> typical_ns(std::log(8'000), 1.0);
    for (std::size_t at = 0; at < kernels_per_step; ++at) {
      const LaunchShape shape{{static_cast<std::uint32_t>(1 + random_() % 4'096), 1, 1},
                              static_cast<std::uint32_t>(random_() % 4 * 8'192),
                              {128, 1, 1},
                              static_cast<std::uint16_t>(16 + random_() % 100)};
      step_.push_back({static_cast<Text>(first_declared + 1 + random_() % distinct_kernels), shape,
                       typical_ns(random_)});
    }
  }

  void write_step() {
    for (const auto& [name, shape, typical_ns] : step_) {
      const Nanos called = host_ += jittered(6'000, 0.3);
      host_ += jittered(4'000, 0.15);
      correlation_ += 1 + name % 7;  // Calls that are not traced take numbers too.
      push({.start = called,
            .end = host_,
            .name = first_declared,
            .correlation = correlation_,
            .lane = 100,
            .event = DeviceEvent::call,
            .kind = static_cast<std::uint8_t>(CallKind::launch)});
      const Nanos start = std::max(device_, host_) + jittered(1'200, 0.2);
      device_ = start + jittered(typical_ns, 0.03);
      push({.start = start,
            .end = device_,
            .name = name,
            .correlation = correlation_,
            .lane = 7,
            .payload = std::bit_cast<decltype(DeviceRecord::payload)>(shape)});
    }
    host_ = device_;
  }

 private:
  struct Kernel {
    Text name;
    LaunchShape shape;
    double typical_ns;
  };

  Nanos jittered(double typical, double spread) {
    return std::llround(typical * std::exp(spread * noise_(random_)));
  }
  void push(const DeviceRecord& record) {
    if (ring_.has_room(1)) ring_.push(record);
  }

  RingWriter<DeviceRecord> ring_;
  std::mt19937 random_{1};
  std::normal_distribution<double> noise_;
  std::vector<Kernel> step_;
  Nanos host_ = 1'700'000'000 * second;
  Nanos device_ = 0;
  Correlation correlation_ = 0;
};

void measure(const char* path) {
  Session session(sessions_folder(), {Clock::calibrate(), Level::kernel});
  collector::RecordingFile file(path, collector::RecordingFile::IfExists::replace);
  collector::Collector collector(session, {}, {}, [&](auto packets) { file.append(packets); });
  Writer writer(session.folder(), Level::kernel, "bench", {});
  TrainingLoop loop(writer);
  for (std::size_t step = 0; step < steps; ++step) {
    loop.write_step();
    if (step % 4 == 3) collector.poll();
  }
  const Summary& summary = collector.finish({});
  const auto kernels = static_cast<double>(summary.all_kernels().count);
  const auto cpu_ns = static_cast<double>(summary.sources[0].status.collector_cpu_ns.value_or(0));
  std::printf(R"({"sent": %zu, "kernels": %.0f, "per_second": %.0f, "bytes_each": %.1f})"
              "\n",
              steps * kernels_per_step, kernels, kernels / cpu_ns * second,
              static_cast<double>(file.size()) / kernels);
}

}  // namespace

int main(int count, char** arguments) {
  try {
    measure(count > 1 ? arguments[1] : "/dev/null");
    return 0;
  } catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
  }
}
