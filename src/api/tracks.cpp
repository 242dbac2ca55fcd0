// The functions of c/spans.h for the program's own tracks, and the GPU work that it hands in.
#include "api/hot.h"
#include "probe/registry.h"

using namespace wattline;

namespace wattline::api {
namespace {

// Far from the numbers that CUDA and OpenCL give, which count from 1.
constinit std::atomic<Correlation> last_launch{0};
constexpr Correlation first_launch = Correlation{1} << 31;

// Times outside these are on another clock than was said.
constexpr Nanos oldest_work = second * 3'600 * 24 * 7;
constexpr Nanos furthest_ahead = 60 * second;

std::string track_text(const char* text, const char* what) {
  const std::string_view whole = required_text(text, what);
  if (whole.size() > limits::track_name_bytes) {
    throw Error(std::string(what) + " may have at most " +
                std::to_string(limits::track_name_bytes) + " bytes");
  }
  return std::string(whole);
}

// What to add to a time on that clock to have it on ours.
Nanos offset_of(wattline_clock clock) {
  constexpr std::array<clockid_t, 3> system_clocks{CLOCK_REALTIME, CLOCK_MONOTONIC,
                                                   CLOCK_MONOTONIC_RAW};
  if (clock == WATTLINE_CLOCK_OWN) return 0;
  if (clock < 0 || clock > WATTLINE_CLOCK_MONOTONIC_RAW) throw Error("clock is no known clock");
  // An offset that moved at every call would make kernels that touch seem to overlap.
  struct Known {
    Nanos offset;
    Nanos until;
  };
  static constinit thread_local std::array<Known, system_clocks.size()> known{};
  auto& [offset, until] = known[clock - 1];
  if (const Nanos now = probe::now(); now > until) {
    offset = -probe::gate.clock.ahead_of_ours(system_clocks[clock - 1]);
    until = now + 100 * millisecond;
  }
  return offset;
}

probe::Process* if_recording() {
  probe::Process* process = probe::Process::current();
  return process && process->writer().header().is_read != 0 ? process : nullptr;
}

void hand_in(const wattline_gpu_span& span) {
  const probe::KnownTrack* track = probe::find_track(span.track.id);
  if (!track) throw Refusal(WATTLINE_INVALID_HANDLE, "the track is null or unknown");
  if (!track->is_on_device) throw Error("the track must be a device, or under one");
  const std::string_view name = required_text(span.name, "name");
  const Nanos offset = offset_of(span.clock);
  const Nanos end_ns = span.error ? span.start_ns : span.end_ns;
  if (!is_valid_interval(span.start_ns, end_ns) ||
      !is_valid_interval(span.start_ns + offset, end_ns + offset)) {
    throw Error("start_ns must be a time above zero, and end_ns must not be before it");
  }
  const Nanos now = probe::now();
  if (span.start_ns + offset < now - oldest_work || end_ns + offset > now + furthest_ahead) {
    throw Error(
        "start_ns and end_ns are not times of the last week. Check the clock that they are on");
  }
  probe::Process* process = if_recording();
  if (!process) return;
  const std::string_view error = probe::bounded(span.error);
  const channel::DeviceRecord record{
      .start = span.start_ns + offset,
      .end = end_ns + offset,
      .name = probe::text_of(name),
      .error = span.error ? probe::text_of(error.empty() ? "failed" : error) : channel::no_text,
      .correlation = span.launch.id,
      .lane = span.track.id,
      .api = channel::Api::runtime,
      .payload = {static_cast<std::uint64_t>(now)}};
  process->device_queue().push({&record, 1});
}

}  // namespace
}  // namespace wattline::api

wattline_status wattline_track_get(const wattline_track_options* options, wattline_track* track) {
  WATTLINE_FORWARD(wattline_track_get, options, track);
  return api::call([&] {
    api::required(track, "track") = {};
    const auto given = api::read_sized(options, "options");
    const bool is_device = given.kind == WATTLINE_TRACK_DEVICE;
    if (!is_device && given.kind != WATTLINE_TRACK_PLAIN) throw Error("kind is no kind of track");
    if (given.parent.id != 0 && !probe::find_track(given.parent.id)) {
      throw api::Refusal(WATTLINE_INVALID_HANDLE, "the parent is no known track");
    }
    const char* uuid = is_device && given.device_uuid ? given.device_uuid : "";
    track->id = probe::track_id(
        {given.parent.id, is_device, is_device ? given.device_index : 0,
         api::track_text(uuid, "a device's UUID"), api::track_text(given.name, "a track's name"),
         api::read_dimensions(given.dimensions, given.dimension_count)},
        given.key);
  });
}

wattline_launch wattline_launch_now() {
  WATTLINE_FORWARD(wattline_launch_now);
  const api::ThreadState* thread = api::this_thread();
  probe::Process* process = thread ? api::if_recording() : nullptr;
  if (!process) return {};
  const Nanos time = probe::now();
  const channel::DeviceRecord call{.start = time,
                                   .end = time,
                                   .name = probe::text_of("launch"),
                                   .correlation = ++api::last_launch | api::first_launch,
                                   .lane = thread->thread_id(),
                                   .api = channel::Api::runtime,
                                   .event = channel::DeviceEvent::call,
                                   .kind = static_cast<std::uint8_t>(CallKind::launch)};
  probe::guarded([&] { process->device_queue().push({&call, 1}); });
  return {call.correlation};
}

wattline_status wattline_record_gpu_span(const wattline_gpu_span* span) {
  WATTLINE_FORWARD(wattline_record_gpu_span, span);
  if (wattline_get_level() == WATTLINE_LEVEL_OFF) return WATTLINE_OK;
  const wattline_status status = api::call([&] { api::hand_in(api::read_sized(span, "span")); });
  if (status != WATTLINE_OK) api::count(Loss::invalid_calls);
  return status;
}
