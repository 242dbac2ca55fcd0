// What an inference server tells of its requests and of the steps that they share. Lanes measure at
// level kernel, and all else from basic. c/serving.h says what each figure means.
#ifndef WATTLINE_SERVING_HPP
#define WATTLINE_SERVING_HPP

#include <limits>

#include "wattline/metrics.hpp"
#include "wattline/serving_requests.hpp"

namespace wattline {
inline namespace WATTLINE_EDITION {
namespace serving {

// An argument. It refers to the caller's `tenant`, so do not keep one.
struct RequestOptions {
  Text tenant = {};  // Its dimension of that name.
  std::uint32_t cached_tokens = 0;
  std::int64_t arrival_ns = 0;  // On the clock of `now`; 0 for now.
  Dimensions dimensions = {};
  bool shares_id = false;  // It is a further answer under another's id.
};

// How many requests are in each state.
struct SchedulerState {
  std::uint64_t pending = 0;
  std::uint64_t active = 0;
  std::uint64_t prefilling = 0;
  std::uint64_t swapped = 0;
};

enum class Event : std::uint8_t {
  stream_sync = WATTLINE_STREAM_SYNC,
  blocking_copy = WATTLINE_BLOCKING_COPY,  // From the device to the host.
  graph_capture = WATTLINE_GRAPH_CAPTURE,
  graph_replay = WATTLINE_GRAPH_REPLAY,
};

// All but the last are in nanoseconds.
enum class Measure : std::uint8_t {
  queue_time = WATTLINE_QUEUE_TIME,
  time_to_first_token = WATTLINE_TIME_TO_FIRST_TOKEN,
  time_between_tokens = WATTLINE_TIME_BETWEEN_TOKENS,
  time_per_output_token = WATTLINE_TIME_PER_OUTPUT_TOKEN,
  end_to_end_time = WATTLINE_END_TO_END_TIME,
  step_time = WATTLINE_STEP_TIME,
  batch_size = WATTLINE_BATCH_SIZE,
};

using EngineMetrics = wattline_engine_metrics;
using EngineEnergy = wattline_engine_energy;
using SpeculationMetrics = wattline_speculation_metrics;

// Records the host's time until it is destroyed, or until `end`. Begun at level off, it records
// nothing.
class [[nodiscard]] Phase {
 public:
  WATTLINE_HOT Phase(wattline_engine engine, Text name) : engine_(engine) {
    if (!is_on()) return;
    name_ = detail::TextCopy(name.view());
    start_ns_ = now();
  }
  WATTLINE_HOT Phase(Phase&& other) noexcept
      : engine_(other.engine_),
        name_(std::move(other.name_)),
        start_ns_(std::exchange(other.start_ns_, 0)) {}
  WATTLINE_HOT ~Phase() { end(); }

  WATTLINE_HOT void end() {
    if (start_ns_ == 0) return;
    wattline_engine_record_phase(engine_, name_.c_str(),
                                 detail::nanoseconds_since(std::exchange(start_ns_, 0)));
  }

 private:
  wattline_engine engine_;
  detail::TextCopy name_;
  std::int64_t start_ns_ = 0;
};

// The GPU work that a stream is given until this is destroyed, or until `end`. It is false below
// level kernel, without CUDA, and while the stream is being captured.
class [[nodiscard]] Lane {
 public:
  Lane() = default;
  WATTLINE_HOT explicit Lane(wattline_lane begun) : lane_(begun) {}
  WATTLINE_HOT Lane(Lane&& other) noexcept : lane_(std::exchange(other.lane_, {})) {}
  WATTLINE_HOT Lane& operator=(Lane&& other) noexcept {
    wattline_lane_end(std::exchange(lane_, std::exchange(other.lane_, {})));
    return *this;
  }
  WATTLINE_HOT ~Lane() { wattline_lane_end(lane_); }

  WATTLINE_HOT void end() { wattline_lane_end(std::exchange(lane_, {})); }
  explicit operator bool() const { return lane_.id != 0; }

 private:
  wattline_lane lane_{};
};

// One scheduler and the model that it runs. The same model, dimensions and devices give the same
// engine. It is false if they were refused.
class Engine : public detail::Handle<wattline_engine> {
 public:
  using Handle::Handle;
  // `devices` are the UUIDs of its GPUs. With none, it uses every meter that counts.
  WATTLINE_SETUP explicit Engine(Text model, const Dimensions& dimensions = {},
                                 std::initializer_list<Text> devices = {})
      : Handle(compiled_in ? look_up(model, dimensions, devices) : wattline_engine{}) {}
  Engine(Text model, const Dimensions& dimensions, const std::vector<std::string>& devices)
      : Handle(compiled_in ? look_up(model, dimensions, devices) : wattline_engine{}) {}

  // `prompt_tokens` has those that are cached too.
  WATTLINE_HOT Request request(Text id, std::uint32_t prompt_tokens = 0,
                               const RequestOptions& options = {}) const {
    return Request(is_on() ? begin(c_handle(), id, prompt_tokens, options) : wattline_request{});
  }
  WATTLINE_HOT Request request(Text id, std::uint32_t prompt_tokens, Text tenant) const {
    return is_on() ? request(id, prompt_tokens, RequestOptions{tenant}) : Request();
  }

  WATTLINE_HOT Step step() const { return Step(wattline_engine_step_begin(c_handle())); }
  // A whole step that has ended, on the clock of `now`. An `end_ns` of 0 is now.
  WATTLINE_HOT void record_step(Parts parts, std::int64_t start_ns, std::int64_t end_ns = 0) const {
    wattline_engine_record_step(c_handle(), parts.data(), parts.size(), sizeof(Part), start_ns,
                                end_ns);
  }

  // One turn of the scheduler's loop. An engine that is never given a state follows its requests'.
  WATTLINE_HOT void tick() const { wattline_engine_tick(c_handle(), nullptr); }
  WATTLINE_HOT void tick(const SchedulerState& state) const {
    const wattline_scheduler_state given{sizeof given, state.pending, state.active,
                                         state.prefilling, state.swapped};
    wattline_engine_tick(c_handle(), &given);
  }
  WATTLINE_HOT Phase phase(Text name) const { return {c_handle(), name}; }
  template <typename Count, typename Period>
  WATTLINE_HOT void record_phase(Text name, std::chrono::duration<Count, Period> duration) const {
    if (is_on())
      wattline_engine_record_phase(c_handle(), detail::CTexts()(name),
                                   detail::nanoseconds_in(duration));
  }
  WATTLINE_HOT void count(Event event, std::uint32_t times = 1) const {
    wattline_engine_count(c_handle(), static_cast<wattline_scheduler_event>(event), times);
  }

  WATTLINE_HOT void kv_blocks(std::uint64_t free_blocks, std::uint64_t total) const {
    wattline_engine_set_kv_blocks(c_handle(), free_blocks, total);
  }
  WATTLINE_HOT void state_slots(std::uint64_t used, std::uint64_t total) const {
    wattline_engine_set_state_slots(c_handle(), used, total);
  }
  WATTLINE_HOT void prefix_lookup(std::uint32_t hit_tokens) const {
    wattline_engine_prefix_lookup(c_handle(), hit_tokens);
  }

  // A verify step that is no part of a request's.
  WATTLINE_HOT void verify(std::uint32_t drafts, std::uint32_t accepted) const {
    wattline_engine_verify(c_handle(), drafts, accepted);
  }
  WATTLINE_HOT void draft(double confidence, bool accepted) const {
    wattline_engine_draft(c_handle(), confidence, accepted);
  }

  // `stream` is a `cudaStream_t` or `CUstream` of this thread's context.
  WATTLINE_HOT Lane lane(Text name, void* stream = nullptr) const {
    return is_on() ? Lane(wattline_lane_begin(c_handle(), detail::CTexts()(name), stream)) : Lane();
  }

  [[nodiscard]] EngineMetrics metrics() const { return read(wattline_engine_read); }
  [[nodiscard]] SpeculationMetrics speculation() const {
    return read(wattline_engine_read_speculation);
  }
  [[nodiscard]] Distribution distribution(Measure which) const {
    return read(wattline_engine_read_distribution,
                static_cast<wattline_engine_distribution>(which));
  }
  [[nodiscard]] Distribution phase_times(Text name) const {
    return read(wattline_engine_read_phase, detail::CTexts()(name));
  }
  [[nodiscard]] Distribution lane_times(Text name) const {
    return read(wattline_engine_read_lane, detail::CTexts()(name));
  }
  // Empty until a recording has had a meter for it. Without a price, the cost is NaN.
  [[nodiscard]] std::optional<EngineEnergy> energy(
      double price_per_kwh = std::numeric_limits<double>::quiet_NaN()) const {
    auto found = detail::sized<EngineEnergy>();
    if (wattline_engine_read_energy(c_handle(), price_per_kwh, &found) != WATTLINE_OK)
      return std::nullopt;
    return found;
  }

 private:
  template <typename Devices>
  static wattline_engine look_up(Text model, const Dimensions& dimensions, const Devices& devices) {
    detail::CTexts texts;
    const auto all = dimensions.to_c();
    std::vector<const char*> uuids;
    uuids.reserve(devices.size());
    for (const auto& device : devices) uuids.push_back(texts(device));
    const wattline_engine_options options{sizeof options, texts(model), all.data(),
                                          all.size(),     uuids.data(), uuids.size()};
    wattline_engine found{};
    wattline_engine_get(&options, &found);
    return found;
  }

  WATTLINE_APART static wattline_request begin(wattline_engine engine, Text id,
                                               std::uint32_t prompt_tokens,
                                               const RequestOptions& given) {
    detail::CTexts texts;
    const wattline_dimension tenant{sizeof tenant, "tenant", texts(given.tenant), 0, nullptr};
    auto all = given.dimensions.to_c();
    if (tenant.text && !all.empty()) all.push_back(tenant);
    wattline_request_options options{sizeof options,      texts(id),        prompt_tokens,
                                     given.cached_tokens, given.arrival_ns, all.data(),
                                     all.size(),          given.shares_id};
    if (tenant.text && all.empty()) {
      options.dimensions = &tenant;
      options.dimension_count = 1;
    }
    wattline_request begun{};
    wattline_request_begin(engine, &options, &begun);
    return begun;
  }

  template <typename Figures>
  Figures read(wattline_status (*reader)(wattline_engine, Figures*)) const {
    auto figures = detail::sized<Figures>();
    reader(c_handle(), &figures);
    return figures;
  }
  template <typename Key>
  Distribution read(wattline_status (*reader)(wattline_engine, Key, Distribution*), Key key) const {
    auto figures = detail::sized<Distribution>();
    reader(c_handle(), key, &figures);
    return figures;
  }
};

}  // namespace serving
}  // namespace WATTLINE_EDITION
}  // namespace wattline

#endif
