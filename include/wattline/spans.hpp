// The timeline: spans, steps, marks, events, tracks, and GPU work that a runtime times itself.
#ifndef WATTLINE_SPANS_HPP
#define WATTLINE_SPANS_HPP

#include <utility>

#include "wattline/base.hpp"
#include "wattline/c/spans.h"

namespace wattline {
inline namespace WATTLINE_EDITION {

// A name that has been looked up once, which makes its spans and marks the cheapest.
class Name : public detail::Handle<wattline_name> {
 public:
  using Handle::Handle;
  WATTLINE_SETUP explicit Name(Text text) : Handle(compiled_in ? look_up(text) : wattline_name{}) {}

 private:
  static wattline_name look_up(Text text) {
    if (text.is_terminated()) return wattline_name_of(text.data());
    return wattline_name_of_bytes(text.data() ? text.data() : "", text.view().size());
  }
};

// Ends when it is destroyed, or earlier by `end`. It is false if nothing is being measured.
class [[nodiscard]] Span {
 public:
  Span() = default;
  WATTLINE_HOT explicit Span(wattline_span begun) : span_(begun) {}
  WATTLINE_HOT Span(Span&& other) noexcept : span_(std::exchange(other.span_, {})) {}
  WATTLINE_HOT Span& operator=(Span&& other) noexcept {
    wattline_span_end(std::exchange(span_, std::exchange(other.span_, {})));
    return *this;
  }
  WATTLINE_HOT ~Span() { wattline_span_end(span_); }

  WATTLINE_HOT void end() { wattline_span_end(std::exchange(span_, {})); }
  explicit operator bool() const { return span_.id != 0; }

 private:
  wattline_span span_{};
};

// A span on this thread. It owns the kernels that the thread launches until it ends.
WATTLINE_HOT Span span(Name name) { return Span(wattline_span_begin(name.c_handle())); }
WATTLINE_HOT Span span(Text name) {
  if (!is_on()) return {};
  return name.is_terminated() ? Span(wattline_span_begin_text(name.data())) : span(Name(name));
}
// One iteration of the program's main loop.
WATTLINE_HOT Span step() { return Span(wattline_step_begin()); }

WATTLINE_HOT void mark(Name name) { wattline_mark(name.c_handle()); }
WATTLINE_HOT void mark(Text name) {
  if (is_on()) mark(Name(name));
}

namespace detail {

WATTLINE_APART void record_event(Text category, Text name, Properties properties) {
  CTexts texts;
  const auto all = properties.to_c(texts);
  wattline_event(texts(category), texts(name), all.data(), all.size());
}

// The copy keeps the address of `all` from escaping, so that none of it is built at level off.
template <std::size_t... Index>
WATTLINE_HOT void record_event(Text category, Text name, const Property* all,
                               std::index_sequence<Index...>) {
  record_event(category, name, {all[Index]...});
}

struct NoProperties {};

// `known` belongs to one place in the source. Threads that race to fill it write the same number.
// The acquire pairs with the release, so that whoever sees a number sees its name.
// `First` is the text's first character, so that a text that could differ the next time, and would
// then get this one's number, does not compile.
template <char First, std::size_t Size>
WATTLINE_HOT Span span_at(std::uint32_t* known, const char (&text)[Size]) {
  if (!is_on()) return {};
  wattline_name name{__atomic_load_n(known, __ATOMIC_ACQUIRE)};
  if (__builtin_expect(name.id == 0, 0)) {
    name = wattline_name_of(text);
    __atomic_store_n(known, name.id, __ATOMIC_RELEASE);
  }
  return span(Name(name));
}

inline std::uint64_t this_thread_as_task() {
  static thread_local const char anchor = 0;
  return reinterpret_cast<std::uintptr_t>(&anchor);
}

}  // namespace detail

// A mark with a category and properties, such as {{"bytes", 4096}} or a vector of them.
template <std::size_t Count>
WATTLINE_HOT void event(Text category, Text name, const Property (&properties)[Count]) {
  if (is_on()) detail::record_event(category, name, properties, std::make_index_sequence<Count>());
}
template <typename List>
WATTLINE_HOT void event(Text category, Text name, const List& properties) {
  if (is_on()) detail::record_event(category, name, properties);
}
WATTLINE_HOT void event(Text category, Text name, detail::NoProperties = {}) {
  if (is_on()) detail::record_event(category, name, {});
}

// Ties GPU work to the spans that were open when it was submitted.
class Launch : public detail::Handle<wattline_launch> {
 public:
  using Handle::Handle;
};

WATTLINE_HOT Launch launch() { return Launch(wattline_launch_now()); }

enum class Clock : std::uint8_t {
  own = WATTLINE_CLOCK_OWN,  // That of `now`.
  realtime = WATTLINE_CLOCK_REALTIME,
  monotonic = WATTLINE_CLOCK_MONOTONIC,  // That of std::chrono::steady_clock.
  monotonic_raw = WATTLINE_CLOCK_MONOTONIC_RAW,
};

// A row of the timeline: a device, one of its queues, or a plain track for spans.
class Track : public detail::Handle<wattline_track> {
 public:
  using Handle::Handle;

  // The spans of one thread nest.
  WATTLINE_HOT Span span(Name name) const {
    return is_on() ? span(name, detail::this_thread_as_task()) : Span();
  }
  WATTLINE_HOT Span span(Text name) const { return is_on() ? span(Name(name)) : Span(); }
  // Those of one `task`, such as a coroutine, nest. With 0, the span nests with none.
  WATTLINE_HOT Span span(Name name, std::uint64_t task) const {
    return Span(wattline_span_begin_on(name.c_handle(), c_handle(), task));
  }
  WATTLINE_HOT Span span(Text name, std::uint64_t task) const {
    return is_on() ? span(Name(name), task) : Span();
  }

  // Hands in a kernel that has finished on this device or queue. With an `error`, it failed.
  WATTLINE_HOT Status record(Text name, std::int64_t start_ns, std::int64_t end_ns,
                             Launch launch = {}, Clock clock = Clock::own, Text error = {}) const {
    return Status(is_on() ? hand_in(*this, name, start_ns, end_ns, launch, clock, error) : 0);
  }

 private:
  WATTLINE_APART static wattline_status hand_in(Track track, Text name, std::int64_t start_ns,
                                                std::int64_t end_ns, Launch launch, Clock clock,
                                                Text error) {
    detail::CTexts texts;
    auto work = detail::sized<wattline_gpu_span>();
    work.track = track.c_handle();
    work.name = texts(name);
    work.start_ns = start_ns;
    work.end_ns = end_ns;
    work.clock = static_cast<wattline_clock>(clock);
    work.launch = launch.c_handle();
    work.error = texts(error);
    return wattline_record_gpu_span(&work);
  }
};

namespace detail {

inline Track get_track(wattline_track_kind kind, Text name, const Dimensions& dimensions,
                       Track parent, std::uint64_t key, std::uint32_t index, Text uuid) {
  CTexts texts;
  const auto all = dimensions.to_c();
  auto options = sized<wattline_track_options>();
  options.kind = kind;
  options.name = texts(name);
  options.parent = parent.c_handle();
  options.device_index = index;
  options.device_uuid = texts(uuid);
  options.dimensions = all.data();
  options.dimension_count = all.size();
  options.key = key;
  wattline_track found{};
  return wattline_track_get(&options, &found) == WATTLINE_OK ? Track(found) : Track();
}

}  // namespace detail

// The same `key` or, without one, the same parent, name and dimensions give the same track.
WATTLINE_SETUP Track track(Text name, const Dimensions& dimensions = {}, Track parent = {},
                           std::uint64_t key = 0) {
  if (!compiled_in) return {};
  return detail::get_track(WATTLINE_TRACK_PLAIN, name, dimensions, parent, key, 0, {});
}

// A GPU, whose queues are the tracks under it. With NVML's `uuid`, its work gets joules.
WATTLINE_SETUP Track device(Text name, std::uint32_t index = 0, Text uuid = {},
                            const Dimensions& dimensions = {}) {
  if (!compiled_in) return {};
  return detail::get_track(WATTLINE_TRACK_DEVICE, name, dimensions, {}, 0, index, uuid);
}

}  // namespace WATTLINE_EDITION
}  // namespace wattline

#define WATTLINE_JOIN_NOW(a, b) a##b
#define WATTLINE_JOIN(a, b) WATTLINE_JOIN_NOW(a, b)

// A span to the end of the scope, named by a literal or `__func__`, which is looked up once.
// For a name that is not a constant, use `wattline::span`.
#define WATTLINE_SPAN(name)                                           \
  const ::wattline::Span WATTLINE_JOIN(wattline_span_at_, __LINE__) = \
      ::wattline::detail::span_at<(name)[0]>(                         \
          [] {                                                        \
            static ::std::uint32_t wattline_known_name;               \
            return &wattline_known_name;                              \
          }(),                                                        \
          name)

#endif
