#include "sensors/meter.h"
#include "sensors/nvml_gpu.h"

namespace wattline::sensors {
namespace {

constexpr unsigned bit(ThrottleReason reason) { return 1U << static_cast<unsigned>(reason); }

// Idling, and clocks that the user chose, are no throttling.
unsigned throttling_in(unsigned long long events) {
  using enum ThrottleReason;
  unsigned reasons = 0;
  if (events & nvmlClocksEventReasonSwPowerCap) reasons |= bit(power_cap);
  if (events & nvmlClocksEventReasonSwThermalSlowdown) reasons |= bit(thermal);
  if (events & nvmlClocksThrottleReasonHwThermalSlowdown) reasons |= bit(hardware_thermal);
  if (events & nvmlClocksThrottleReasonHwPowerBrakeSlowdown) reasons |= bit(power_brake);
  // The driver sets this beside either of the last two, which say more.
  const bool is_explained = (reasons & (bit(hardware_thermal) | bit(power_brake))) != 0;
  if ((events & nvmlClocksThrottleReasonHwSlowdown) && !is_explained) {
    reasons |= bit(hardware_slowdown);
  }
  return reasons;
}

void read_throttling(const NvmlDevice& gpu, std::vector<Reading>& readings) {
  using enum ThrottleReason;
  Answer events = gpu.ask<unsigned long long>(gpu.nvml.clock_reasons);
  if (events && events.value >= UINT32_MAX) events = events.refused(Unavailable::implausible);
  const unsigned reasons = throttling_in(static_cast<unsigned long long>(events.value));
  const auto has = [&](ThrottleReason reason) { return (reasons & bit(reason)) != 0; };
  const int heat = has(hardware_thermal) ? 3 : has(hardware_slowdown) ? 2 : has(thermal) ? 1 : 0;
  const int power = has(power_brake) ? 3 : has(power_cap) ? 1 : 0;
  readings.push_back(reading_of({SensorType::throttling_status}, events.with(heat)));
  readings.push_back(reading_of({SensorType::power_throttling_status}, events.with(power)));
  readings.push_back(
      reading_of(custom_sensor("Throttle reasons", "Flags", SensorUse::throttle_reasons),
                 events.with(reasons)));
}

Answer ask_temperature(const NvmlDevice& gpu) {
  nvmlTemperature_t core{.version = nvmlTemperature_v1, .sensorType = NVML_TEMPERATURE_GPU};
  const Answer answer = gpu.call(gpu.nvml.temperature, &core);
  if (answer.unavailable != Unavailable::unsupported) return answer.with(core.temperature);
  return gpu.ask(gpu.nvml.old_temperature, NVML_TEMPERATURE_GPU);
}

class FastReader {
 public:
  explicit FastReader(Gpu gpu) : gpu_(std::move(gpu)) {}

  void operator()(Poll& poll) {
    const NvmlDevice gpu(gpu_.nvml, gpu_.handle, poll);
    if (!meter_) read_limits(gpu);
    std::vector<Reading>& readings = poll.devices.emplace_back(gpu_.identity).readings;
    const Answer energy = meter_->advance(gpu.ask<unsigned long long>(gpu.nvml.energy));
    readings.push_back(reading_of({SensorType::energy, "", SensorUse::energy, 1e-3}, energy));
    if (energy.unavailable == Unavailable::no_permission) {
      poll.notes.push_back(
          {"gpu_energy_forbidden",
           "NVML forbids this user to read a GPU's energy counter. Run as root to read it."});
    }
    readings.push_back(read_power(gpu));
    if (gpu_.only_meters) return;
    read_utilization(gpu, readings);
    readings.push_back(reading_of(clock_, gpu.ask(gpu.nvml.clock, NVML_CLOCK_GRAPHICS)));
    readings.push_back(reading_of(temperature_, ask_temperature(gpu)));
    read_throttling(gpu, readings);
  }

 private:
  void read_limits(const NvmlDevice& gpu) {
    const Nvml& nvml = gpu.nvml;
    unsigned lowest = 0;
    // Instantaneous power passes the limit for moments, but never threefold.
    if (const auto highest = limit_of(power_, gpu.ask(nvml.power_limit_range, &lowest))) {
      most_watts_ = 3 * *highest;
    }
    meter_.emplace(1e-3, 0, most_watts_);
    clock_.max = limit_of(clock_, gpu.ask(nvml.max_clock, NVML_CLOCK_GRAPHICS));
    const auto threshold = [&](nvmlTemperatureThresholds_t which) {
      return limit_of(temperature_, gpu.ask(nvml.threshold, which));
    };
    temperature_.max = threshold(NVML_TEMPERATURE_THRESHOLD_SHUTDOWN);
    gpu_.identity.heat_limits = {{"", threshold(NVML_TEMPERATURE_THRESHOLD_GPU_MAX),
                                  threshold(NVML_TEMPERATURE_THRESHOLD_SLOWDOWN)}};
    is_split_ = is_split(gpu);
    nvmlMemory_t memory{};
    shares_memory_ = gpu.call(nvml.old_memory, &memory).unavailable == Unavailable::unsupported;
  }

  Reading read_power(const NvmlDevice& gpu) {
    // Once the instantaneous field has answered, the average of a second never stands in for it.
    Answer milliwatts = gpu.field(NVML_FI_DEV_POWER_INSTANT);
    has_instant_power_ |= milliwatts.is_positive();
    if (!has_instant_power_) milliwatts = gpu.ask(gpu.nvml.power);
    if (milliwatts && milliwatts.value > most_watts_ * 1'000) {
      milliwatts = milliwatts.refused(Unavailable::implausible);
    }
    // The limit can be changed at any time, but seldom is.
    if (polls_++ % 50 == 0) power_.max = limit_of(power_, gpu.ask(gpu.nvml.power_limit));
    return reading_of(power_, milliwatts);
  }

  // A zero from a GPU that is split into instances, or for memory that it lacks, means nothing.
  void read_utilization(const NvmlDevice& gpu, std::vector<Reading>& readings) const {
    nvmlUtilization_t rates{};
    Answer answer = gpu.call(gpu.nvml.utilization, &rates);
    if (is_split_) answer = answer.refused(Unavailable::unsupported);
    readings.push_back(reading_of({SensorType::compute_utilization, "", SensorUse::utilization},
                                  answer.with(rates.gpu)));
    if (shares_memory_) answer = answer.refused(Unavailable::unsupported);
    readings.push_back(reading_of({SensorType::memory_utilization}, answer.with(rates.memory)));
  }

  Gpu gpu_;
  Sensor power_{SensorType::power_draw, "", SensorUse::power, 1e-3};
  Sensor clock_{SensorType::graphics_clock, "", SensorUse::clock};
  Sensor temperature_{SensorType::temperature, "", SensorUse::temperature};
  std::optional<Meter> meter_;
  double most_watts_ = Meter::most_watts_of_any;
  std::uint64_t polls_ = 0;
  bool has_instant_power_ = false;
  bool is_split_ = false;
  bool shares_memory_ = false;
};

}  // namespace

Reader fast_reader(Gpu gpu) { return FastReader(std::move(gpu)); }

}  // namespace wattline::sensors
