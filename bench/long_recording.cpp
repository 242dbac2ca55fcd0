// Writes to stdout the recording of a made-up server on 8 GPUs: 10,000 kernels a second of 2,000
// names, 4 requests a second, and noisy sensors of which one shows throttling.
//   long_recording SECONDS
#include <cmath>
#include <cstdio>
#include <random>

#include "formats/perfetto/writer.h"
#include "support/scene.h"

namespace {

using namespace wattline;

constexpr Nanos step_ns = 50 * millisecond;
constexpr int kernels_per_step = 500;
constexpr std::size_t gpu_count = 8;
constexpr std::uint64_t steps_per_request = 5;

class BusyServer {
 public:
  BusyServer(RecordSink& sink, Nanos length) : scene_(sink), length_(length) {
    for (int number = 0; number < 2'000; ++number) names_.push_back(scene_.name(long_name(number)));
    for (std::int64_t index = 0; index < std::int64_t{gpu_count}; ++index) add_gpu(index);
    for (std::int64_t tenant = 0; tenant < 16; ++tenant) {
      accounts_.push_back(
          add({.kind = TrackKind::account, .parent = engine_, .dimensions = {{"tenant", tenant}}}));
    }
  }

  void run() {
    for (Nanos time = 0; time < length_; time += step_ns) {
      scene_.open("step", time);
      scene_.close(time + step_ns);
      run_kernels(time);
      serve(Scene::origin + time);
      for (Gpu& gpu : gpus_) read_sensors(gpu, time);
    }
    scene_.finish(length_);
  }

 private:
  struct Gpu {
    TrackId stream;
    TrackId memory;
    std::array<TrackId, 6> sensors;
    double joules = 0;
    double watts = 0;
  };
  struct Open {
    std::string id;
    RequestEnd end;
  };

  // About 330 bytes, as PyTorch's elementwise kernels have.
  static std::string long_name(int number) {
    const std::string functor =
        "at::native::BinaryFunctor<c10::BFloat16, c10::BFloat16, c10::BFloat16, "
        "at::native::binary_internal::Fused" +
        std::to_string(number) + "Functor<float> >";
    return "void at::native::vectorized_elementwise_kernel<4, " + functor +
           ", std::array<char*, 3ul> >(int, " + functor + ")";
  }

  TrackId add(Track track) { return scene_.catalog.tracks.add(std::move(track), scene_.losses); }
  double noise() { return std::uniform_real_distribution()(random_); }

  void add_gpu(std::int64_t index) {
    const std::string uuid = "GPU-" + std::to_string(index);
    const TrackId device = scene_.add_device(scene_.process, uuid, index);
    const TrackId all = add({TrackKind::gpu_sensors, no_track, "Card", index, uuid});
    using enum SensorUse;
    gpus_.push_back({scene_.add_stream(device, 7),
                     scene_.add_memory(device),
                     {scene_.add_sensor(all, energy), scene_.add_sensor(all, power),
                      scene_.add_sensor(all, clock), scene_.add_sensor(all, temperature),
                      scene_.add_sensor(all, throttle_reasons),
                      add({TrackKind::sensor, all, "Memory used",
                           static_cast<int>(SensorType::memory_used_bytes)})}});
  }

  void run_kernels(Nanos time) {
    const double load =
        0.6 + 0.3 * std::sin(40.0 * static_cast<double>(time) / static_cast<double>(length_));
    for (int at = 0; at < kernels_per_step; ++at) {
      const Nanos start = time + at * (step_ns / kernels_per_step);
      const auto name =
          static_cast<std::size_t>(std::pow(static_cast<double>(names_.size() + 1), noise())) - 1;
      const auto duration = static_cast<Nanos>(780e3 * load * (0.9 + 0.1 * noise()));
      const Gpu& gpu = gpus_[static_cast<std::size_t>(at) % gpu_count];
      scene_.sink.add(
          Work{gpu.stream, names_[name], Scene::origin + start, Scene::origin + start + duration});
    }
    for (Gpu& gpu : gpus_) gpu.watts = 70 + 550 * load + 30 * noise();
  }

  void read_sensors(Gpu& gpu, Nanos time) {
    const bool is_hot = &gpu == &gpus_[5] && time > length_ / 2 && time < length_ / 10 * 7;
    const std::array values{gpu.joules,
                            gpu.watts,
                            (is_hot ? 1'300 : 1'930) + 50 * noise(),
                            (is_hot ? 62 : 42) + gpu.watts / 25,
                            is_hot ? 2.0 : 0.0,
                            6e10 + 1e10 * noise()};
    for (std::size_t at = 0; at < values.size(); ++at)
      scene_.sample(gpu.sensors[at], time, values[at]);
    gpu.joules += gpu.watts * step_ns / second;
    const auto level = static_cast<std::int64_t>(4e10 + 1e10 * noise());
    scene_.sink.add(MemoryChange{gpu.memory, Scene::origin + time, level, 1});
  }

  void serve(Nanos start) {
    if (steps_++ % steps_per_request == 0) admit(start);
    std::vector<StepPart> parts;
    for (auto& [id, end] : open_) {
      const auto prompt = static_cast<std::uint32_t>(end.tokens.prompt);
      const bool is_first = end.steps++ == 0;
      if (is_first) std::tie(end.first_step, end.first_token) = std::pair(start, start + step_ns);
      parts.push_back({end.number, end.account, is_first ? 0 : prompt, is_first ? prompt : 0, 0,
                       is_first ? 0U : 1U, 1});
    }
    scene_.sink.add(EngineStep{engine_, steps_, start, start + step_ns - millisecond, parts});
    std::erase_if(open_, [&](Open& open) {
      if (open.end.steps < open.end.tokens.output) return false;
      open.end.time = open.end.last_token = start + step_ns;
      open.end.id = open.id;
      scene_.sink.add(open.end);
      return true;
    });
  }

  void admit(Nanos start) {
    const TrackId account = accounts_[random_() % accounts_.size()];
    const auto prompt = static_cast<std::uint32_t>(16 + random_() % 4'000);
    const Nanos arrival = std::max(start - static_cast<Nanos>(4e7 * noise()), Scene::origin);
    Open& open = open_.emplace_back(Open{"chatcmpl-", {account, ++requests_, arrival}});
    while (open.id.size() < 41) open.id += "0123456789abcdef"[random_() % 16];
    open.end.tokens = {prompt, 0, prompt, 2 + random_() % 200};
    scene_.sink.add(RequestBegin{account, requests_, arrival, open.id, prompt});
  }

  Scene scene_;
  Nanos length_;
  TrackId engine_ = add({TrackKind::engine, scene_.process, "llama"});
  std::vector<NameId> names_;
  std::vector<Gpu> gpus_;
  std::vector<TrackId> accounts_;
  std::vector<Open> open_;
  std::mt19937_64 random_{1};
  std::uint64_t steps_ = 0;
  std::uint64_t requests_ = 0;
};

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  try {
    perfetto::Writer writer(
        [](std::string_view packets) { std::fwrite(packets.data(), 1, packets.size(), stdout); });
    BusyServer(writer, std::stoll(arguments[1]) * second).run();
    return std::fflush(stdout) == 0 ? 0 : 1;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
