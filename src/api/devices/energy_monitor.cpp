#include "api/devices/energy_monitor.h"

#include <chrono>
#include <cstdlib>

namespace wattline::api::devices {
namespace {

constinit thread_local bool is_in_callback = false;

Nanos steady_now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

Nanos usual_period_of(const DeviceSnapshot& device) {
  return device.backend == "rapl" ? millisecond : 100 * millisecond;
}

Visibility visibility_with(std::optional<std::vector<std::string>> cards) {
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");
  const char* order = std::getenv("CUDA_DEVICE_ORDER");
  return {std::move(cards), variable ? std::optional<std::string>(variable) : std::nullopt,
          order && std::string_view(order) == "PCI_BUS_ID"};
}

// A survey's notes are of the whole machine, and are kept for the kinds of device that were chosen.
bool concerns(const Note& note, const Choice& choice) {
  const std::string_view backend = note.code.starts_with("cpu_")    ? "rapl"
                                   : note.code.starts_with("nvml_") ? "nvml"
                                                                    : "";
  return backend.empty() ||
         std::ranges::count(choice.devices, backend, &DeviceSnapshot::backend) > 0;
}

bool call_back(const wattline_window_options& options) {
  if (std::exchange(is_in_callback, true)) return false;
  bool has_waited = false;
  try {
    has_waited = options.synchronize(options.context);
  } catch (...) {
    has_waited = false;
  }
  is_in_callback = false;
  return has_waited;
}

wattline_span begin_span(const std::string& name) {
  if (!wattline_is_on()) return {};
  return wattline_span_begin_on(wattline_name_of(name.c_str()), {}, 0);
}

}  // namespace

EnergyMonitor::EnergyMonitor(const std::vector<std::string>& names, std::string sysfs_root,
                             Nanos synchronize_timeout)
    : cuda_(synchronize_timeout),
      sampler_({.sysfs_root = std::move(sysfs_root),
                .now = steady_now,
                .only_meters = true,
                .observer = [this](const DeviceSnapshot& device) { observe(device); }}) {
  const sensors::Batch found = sampler_.survey();
  choice_ =
      std::make_shared<Choice>(choose(names, found.snapshots, visibility_with(cuda_.cards())));
  notes_ = choice_->notes;
  for (const Note& note : found.notes) {
    if (concerns(note, *choice_)) notes_.push_back(note.text);
  }

  std::set<std::string> ids;
  if (!choice_->has_every_gpu) cards_.emplace();
  for (const DeviceSnapshot& device : choice_->devices) {
    ids.insert(device.id);
    if (cards_ && device.backend == "nvml") cards_->insert(device.id);
    // A GPU that only CUDA knows of was never observed.
    const std::lock_guard lock(mutex_);
    const auto [tally, is_new] = tallies_.try_emplace(device.id, usual_period_of(device));
    if (is_new) tally->second.add(device);
  }
  sampler_.keep_only(std::move(ids));
}

EnergyMonitor::~EnergyMonitor() {
  for (const auto& [name, window] : open_) wattline_span_end(window.span);
}

void EnergyMonitor::observe(const DeviceSnapshot& device) {
  const std::lock_guard lock(mutex_);
  tallies_.try_emplace(device.id, usual_period_of(device)).first->second.add(device);
}

void EnergyMonitor::check_room(const std::string& name, bool may_replace) const {
  if (open_.contains(name)) {
    if (may_replace) return;
    throw Refusal(WATTLINE_CONFLICT,
                  "a window with this name is open. End or restart '" + name + "'");
  }
  if (open_.size() < most_open) return;
  throw Refusal(WATTLINE_OVER_LIMIT, "at most " + std::to_string(most_open) +
                                         " windows of a monitor can be open. End some");
}

EnergyMonitor::Window EnergyMonitor::take(const std::string& name) {
  const std::lock_guard lock(mutex_);
  auto found = open_.extract(name);
  if (!found) throw Refusal(WATTLINE_CONFLICT, "no open window has the name '" + name + "'");
  return std::move(found.mapped());
}

bool EnergyMonitor::synchronize(const wattline_window_options& options) {
  if (options.skip_synchronization) return true;
  if (options.synchronize) return call_back(options);
  return (cards_ && cards_->empty()) || cuda_.synchronize(cards_);
}

std::vector<Mark> EnergyMonitor::fresh_marks() {
  sampler_.refresh();
  std::vector<Mark> marks;
  marks.reserve(choice_->devices.size());
  const std::lock_guard lock(mutex_);
  for (const DeviceSnapshot& device : choice_->devices) {
    marks.push_back(tallies_.at(device.id).mark());
  }
  return marks;
}

void EnergyMonitor::begin(const std::string& name, const wattline_window_options& options) {
  std::unique_lock lock(mutex_);
  check_room(name, options.restart);
  lock.unlock();
  Window window{.is_synchronized = synchronize(options)};
  window.marks = fresh_marks();

  lock.lock();
  check_room(name, options.restart);  // Another thread may have begun one meanwhile.
  Window& place = open_[name];
  wattline_span_end(place.span);
  place = std::move(window);
  place.span = begin_span(name);
  place.start = steady_now();
}

EndedWindow EnergyMonitor::end(const std::string& name, const wattline_window_options& options) {
  const Window window = take(name);
  const bool is_synchronized = synchronize(options);
  EndedWindow ended{name, steady_now() - window.start, is_synchronized && window.is_synchronized,
                    choice_};
  wattline_span_end(window.span);
  const std::vector<Mark> marks = fresh_marks();
  for (std::size_t at = 0; at < marks.size(); ++at) {
    const DeviceSnapshot& device = choice_->devices[at];
    wattline_device_energy& energy =
        ended.devices.emplace_back(energy_between(window.marks[at], marks[at], ended.duration));
    energy.kind = public_kind(device.kind);
    energy.id = device.id.c_str();
    energy.name = device.name.c_str();
  }
  ended.notes = notes_;
  return ended;
}

void EnergyMonitor::discard(const std::string& name) { wattline_span_end(take(name).span); }

}  // namespace wattline::api::devices
