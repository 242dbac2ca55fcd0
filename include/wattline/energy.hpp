// The time and the joules of a block of code.
#ifndef WATTLINE_ENERGY_HPP
#define WATTLINE_ENERGY_HPP

#include "wattline/devices.hpp"

namespace wattline {
inline namespace WATTLINE_EDITION {

enum class EnergyMethod : std::uint8_t {
  counter = WATTLINE_ENERGY_COUNTER,
  integrated = WATTLINE_ENERGY_INTEGRATED,
  estimated = WATTLINE_ENERGY_ESTIMATED,
};

// c/devices.h says what the fields of these two mean.
struct DeviceEnergy {
  std::string id;
  std::string name;
  DeviceKind kind = DeviceKind::other;
  std::optional<double> energy_j;
  std::optional<EnergyMethod> method;
  std::optional<UnavailableReason> reason;
  std::int64_t update_period_ns = 0;
  bool shorter_than_meter = false;
  bool missed_readings = false;
  bool meters_disagree = false;
};

struct WindowEnergy {
  std::string name;
  std::int64_t duration_ns = 0;
  std::optional<double> energy_j;
  std::optional<double> gpu_energy_j;
  std::optional<double> cpu_energy_j;
  bool is_partial = false;
  bool is_estimate = false;
  bool shorter_than_meter = false;
  bool synchronization_failed = false;
  std::vector<DeviceEnergy> devices;
  std::vector<std::string> notes;
};

// How an edge of a window waits for the devices: true for CUDA's contexts, false for not at all, or
// a function of the caller's, which is copied. That fails by throwing, or by returning a bool that
// is false.
class Synchronize {
 public:
  template <typename Boolean, std::enable_if_t<std::is_same_v<Boolean, bool>, int> = 0>
  Synchronize(Boolean waits) : skips_(!waits) {}
  template <typename Function, std::enable_if_t<std::is_invocable_v<Function&>, int> = 0>
  Synchronize(Function function)
      : function_(std::make_shared<Function>(std::move(function))), call_(call<Function>) {}

  // Valid while this lives.
  [[nodiscard]] wattline_window_options to_c(bool restart = false) const {
    return {sizeof(wattline_window_options), skips_, restart, call_, function_.get()};
  }

 private:
  template <typename Function>
  static bool call(void* context) {
    const auto run = [&function = *static_cast<Function*>(context)] {
      if constexpr (std::is_same_v<std::invoke_result_t<Function&>, bool>) {
        return function();
      } else {
        function();
        return true;
      }
    };
#ifdef __cpp_exceptions
    // Here, since the library's own C++ runtime would leave this one's count of exceptions wrong.
    try {
      return run();
    } catch (...) {
      return false;
    }
#else
    return run();
#endif
  }

  bool skips_ = false;
  std::shared_ptr<void> function_;
  bool (*call_)(void*) = nullptr;
};

namespace detail {

inline DeviceEnergy energy_from(const wattline_device_energy& given) {
  const bool has_figure = given.method != WATTLINE_ENERGY_NONE;
  return {given.id,
          given.name,
          static_cast<DeviceKind>(given.kind),
          value_if(has_figure, given.energy_j),
          value_if(has_figure, static_cast<EnergyMethod>(given.method)),
          reason_from(given.reason),
          given.update_period_ns,
          given.shorter_than_meter,
          given.missed_readings,
          given.meters_disagree};
}

inline Status begin_window(wattline_energy_monitor monitor, Text name,
                           const Synchronize& synchronize, bool restart) {
  const wattline_window_options options = synchronize.to_c(restart);
  return Status(wattline_window_begin(monitor, CTexts()(name), &options));
}

inline std::optional<WindowEnergy> end_window(wattline_energy_monitor monitor, Text name,
                                              const Synchronize& synchronize) {
  const wattline_window_options options = synchronize.to_c();
  const wattline_window_energy* given = nullptr;
  wattline_window_end(monitor, CTexts()(name), &options, &given);
  if (!given) return std::nullopt;
  const std::unique_ptr<const wattline_window_energy, void (*)(const wattline_window_energy*)>
      owner(given, wattline_window_energy_free);
  WindowEnergy result{given->name,
                      given->duration_ns,
                      value_if(given->has_energy, given->energy_j),
                      value_if(given->has_gpu_energy, given->gpu_energy_j),
                      value_if(given->has_cpu_energy, given->cpu_energy_j),
                      given->is_partial,
                      given->is_estimate,
                      given->shorter_than_meter,
                      given->synchronization_failed,
                      {},
                      {given->notes, given->notes + given->note_count}};
  for (std::size_t index = 0; index < given->device_count; ++index) {
    result.devices.push_back(energy_from(*given->devices[index]));
  }
  return result;
}

}  // namespace detail

// An open window, which is discarded if it is destroyed before `end`. It is true while it is open;
// if it could not begin, `status` says why.
class [[nodiscard]] EnergyWindow {
 public:
  EnergyWindow(EnergyWindow&& other) noexcept
      : monitor_(std::exchange(other.monitor_, {})),
        name_(std::move(other.name_)),
        synchronize_(std::move(other.synchronize_)),
        status_(std::move(other.status_)) {}
  ~EnergyWindow() {
    if (*this) wattline_window_end(monitor_, name_.c_str(), nullptr, nullptr);
  }

  std::optional<WindowEnergy> end() {
    return detail::end_window(std::exchange(monitor_, {}), name_, synchronize_);
  }
  explicit operator bool() const { return monitor_.id != 0; }
  [[nodiscard]] Status status() const { return status_; }

 private:
  friend class EnergyMonitor;
  EnergyWindow(wattline_energy_monitor monitor, Text name, Synchronize synchronize)
      : name_(name.view()),
        synchronize_(std::move(synchronize)),
        status_(detail::begin_window(monitor, name, synchronize_, false)) {
    if (status_) monitor_ = monitor;
  }

  wattline_energy_monitor monitor_{};
  std::string name_;
  Synchronize synchronize_;
  Status status_;
};

struct EnergyMonitorOptions {
  // Each is a device's id, "cuda:N", "gpu", "cpu" or "dram". With none, "gpu" and "cpu".
  std::vector<std::string> devices;
  Synchronize synchronize = true;                   // For the edges that are given none.
  std::chrono::nanoseconds synchronize_timeout{0};  // By default 60 s.
  std::string sysfs_root;                           // By default WATTLINE_SYSFS_ROOT, or else /sys.
};

// Measures named windows, which may nest, overlap, and end on any thread.
class EnergyMonitor : public detail::Monitor<wattline_energy_monitor> {
 public:
  explicit EnergyMonitor(const EnergyMonitorOptions& given = {}) : synchronize_(given.synchronize) {
    std::vector<const char*> names;
    names.reserve(given.devices.size());
    for (const std::string& name : given.devices) names.push_back(name.c_str());
    auto options = detail::sized<wattline_energy_monitor_options>();
    options.devices = names.data();
    options.device_count = names.size();
    options.sysfs_root = given.sysfs_root.empty() ? nullptr : given.sysfs_root.c_str();
    options.synchronize_timeout_ns = given.synchronize_timeout.count();
    status_ = Status(wattline_energy_monitor_create(&options, &handle_));
  }

  // Refuses a name that is open, unless `restart` asks to replace that window.
  Status begin_window(Text name, const std::optional<Synchronize>& synchronize = {},
                      bool restart = false) {
    return detail::begin_window(handle_, name, synchronize.value_or(synchronize_), restart);
  }
  // Both refuse a name that is not open.
  std::optional<WindowEnergy> end_window(Text name,
                                         const std::optional<Synchronize>& synchronize = {}) {
    return detail::end_window(handle_, name, synchronize.value_or(synchronize_));
  }
  Status cancel_window(Text name) {
    return Status(wattline_window_end(handle_, detail::CTexts()(name), nullptr, nullptr));
  }

  EnergyWindow window(Text name, const std::optional<Synchronize>& synchronize = {}) {
    return {handle_, name, synchronize.value_or(synchronize_)};
  }

 private:
  Synchronize synchronize_;
};

}  // namespace WATTLINE_EDITION
}  // namespace wattline

#endif
