// The functions of c/recorder.h.
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "analysis/moment.h"
#include "api/boundary.h"
#include "api/recording.h"
#include "channel/system.h"
#include "collector/option_values.h"
#include "collector/settings.h"

using namespace wattline;

namespace wattline::api {
namespace {

// Guarded by the set-up lock. In a fork they are the parent's, and are left as they are.
constinit Recording* running = nullptr;
constinit const probe::Process* taken_by = nullptr;            // Also while it starts and stops.
constinit std::vector<std::uint64_t>* of_ancestors = nullptr;  // Those that `running` has been.
constinit bool stops_at_exit = false;

std::optional<std::string> setting(const char* given, const char* variable) {
  const char* text = given ? given : std::getenv(variable);
  return text ? std::optional<std::string>(text) : std::nullopt;
}

std::optional<SamplingPlan> sampling_from(const wattline_recorder_options& given) {
  const bool is_given = given.overhead_budget != 0 || given.kernel_span_every != 0;
  std::optional<SamplingPlan> plan;
  const auto read = [&](auto value, const char* name, const char* variable, auto field,
                        auto parse) {
    const std::string text = value != 0 ? fmt::format("{}", value)
                             : is_given ? ""
                                        : setting(nullptr, variable).value_or("");
    if (text.empty()) return;
    if (!plan) plan.emplace();
    (*plan).*field = parse(text, is_given ? name : variable);
  };
  read(given.overhead_budget, "overhead_budget", "WATTLINE_OVERHEAD_BUDGET",
       &SamplingPlan::budget_percent, collector::parse_budget);
  read(given.kernel_span_every, "kernel_span_every", "WATTLINE_KERNEL_SPAN_EVERY",
       &SamplingPlan::every, collector::parse_every);
  return plan;
}

Recording::Settings settings_from(const wattline_recorder_options& given) {
  Recording::Settings settings{
      setting(given.path, "WATTLINE_OUTPUT").value_or(""),
      given.level ? parse_level(given.level)
                  : collector::parse_setting("WATTLINE_LEVEL", parse_level,
                                             setting(nullptr, "WATTLINE_LEVEL").value_or("kernel")),
      collector::with_environment(read_dimensions(given.dimensions, given.dimension_count)),
      {.command = getpid()}};
  if (auto root = setting(given.sysfs_root, "WATTLINE_SYSFS_ROOT"); root && !root->empty()) {
    settings.sensors.sysfs_root = *root;
  }
  if (given.sensor_interval_ns != 0) {
    settings.sensors.interval =
        collector::checked_sensor_interval(given.sensor_interval_ns, "the sensor interval");
  } else if (const auto text = setting(nullptr, "WATTLINE_SENSOR_INTERVAL")) {
    settings.sensors.interval = collector::checked_sensor_interval(
        collector::parse_setting("WATTLINE_SENSOR_INTERVAL", analysis::parse_moment, *text).value,
        "WATTLINE_SENSOR_INTERVAL");
  }
  if (const auto text = setting(nullptr, "WATTLINE_MAX_SIZE"); text && !text->empty()) {
    settings.max_bytes = collector::parse_max_size(*text, "WATTLINE_MAX_SIZE");
  }
  settings.sampling = sampling_from(given);
  return settings;
}

// Lets the next Recorder start, however this one ends.
struct Turn {
  bool is_kept = false;

  ~Turn() {
    const std::lock_guard lock(probe::setup_mutex());
    if (!is_kept) taken_by = nullptr;
  }
};

// Needs the set-up lock.
Recording& running_recording(std::uint64_t id) {
  if (running && running->id() == id) return *running;
  throw Refusal(WATTLINE_INVALID_HANDLE, "the handle of the Recorder is null or stale");
}

void stop_recording(std::uint64_t id) {
  std::unique_ptr<Recording> own;
  {
    const std::lock_guard lock(probe::setup_mutex());
    if (of_ancestors && std::ranges::count(*of_ancestors, id) > 0) return;
    if (&running_recording(id).process() != probe::Process::current()) return;
    own.reset(std::exchange(running, nullptr));
  }
  const Turn turn;
  own->stop();
}

// Another thread may be in the middle of a start or a stop.
void stop_at_exit() {
  call([] {
    const probe::Process* process = probe::Process::current();
    for (int waits = 0; process && waits < 1'000; ++waits) {
      std::unique_lock lock(probe::setup_mutex());
      if (taken_by != process) return;
      const std::uint64_t id = running && &running->process() == process ? running->id() : 0;
      lock.unlock();
      if (id != 0) return stop_recording(id);
      channel::sleep_for(10 * millisecond);
    }
  });
}

std::uint64_t start_recording(const Recording::Settings& settings) {
  probe::Process& process = probe::Process::open();
  {
    const std::lock_guard lock(probe::setup_mutex());
    if (std::exchange(taken_by, &process) == &process) {
      throw Refusal(WATTLINE_CONFLICT,
                    "this process has a Recorder running already. Stop it first");
    }
  }
  Turn turn;
  if (!std::exchange(stops_at_exit, true) && std::atexit(stop_at_exit) != 0) throw std::bad_alloc();
  auto* started = new Recording(process, settings);
  turn.is_kept = true;
  const std::lock_guard lock(probe::setup_mutex());
  if (const Recording* parents = std::exchange(running, started)) {
    if (!of_ancestors) of_ancestors = new std::vector<std::uint64_t>;
    of_ancestors->push_back(parents->id());
  }
  return started->id();
}

}  // namespace
}  // namespace wattline::api

wattline_status wattline_recorder_start(const wattline_recorder_options* options,
                                        wattline_recorder* recorder) {
  WATTLINE_FORWARD(wattline_recorder_start, options, recorder);
  return api::call([&] {
    api::required(recorder, "recorder") = {};
    recorder->id = api::start_recording(api::settings_from(
        options ? api::read_sized(options, "options") : wattline_recorder_options{}));
  });
}

char* wattline_recorder_path(wattline_recorder recorder) {
  WATTLINE_FORWARD(wattline_recorder_path, recorder);
  return api::call_for_text([&] {
    const std::lock_guard lock(probe::setup_mutex());
    return api::running_recording(recorder.id).path();
  });
}

wattline_status wattline_recorder_stop(wattline_recorder recorder) {
  WATTLINE_FORWARD(wattline_recorder_stop, recorder);
  return api::call([&] { api::stop_recording(recorder.id); });
}
