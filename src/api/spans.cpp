// The functions of c/spans.h for the host's timeline.
#include "api/hot.h"
#include "probe/registry.h"

using namespace wattline;

namespace wattline::api {
namespace {

using channel::default_domain;
using channel::ThreadEvent;
using channel::ThreadRecord;

// Tells a start/end range's number from a token of a thread's stack.
constexpr std::uint64_t beside_stack = std::uint64_t{1} << 63;

[[gnu::noinline]] wattline_span begin_slowly(ThreadState& thread, channel::Label label) {
  return {thread.begin(label)};
}

[[gnu::always_inline]] inline wattline_span begin_span(ThreadState& thread, channel::Label label) {
  const ThreadState::Token token = thread.try_begin(label);
  return token != 0 ? wattline_span{token} : begin_slowly(thread, label);
}

[[gnu::always_inline]] inline wattline_span begin_by_text(ThreadState& thread, const char* name) {
  return begin_span(thread, thread.recent_labels().of(default_domain, name));
}

void write_event(ThreadState& thread, Nanos time, channel::Event event) {
  const auto cut = [](std::string& text) {
    text.resize(cut_text(text, limits::property_bytes).size());
  };
  cut(event.category);
  cut(event.name);
  for (auto& [name, value] : event.properties) {
    cut(name);
    if (auto* text = std::get_if<std::string>(&value)) cut(*text);
  }
  std::string bytes = channel::encode(event);
  for (; bytes.size() > channel::most_event_bytes; bytes = channel::encode(event)) {
    event.properties.pop_back();
    thread.count(Loss::names_cut);
  }
  std::vector<ThreadRecord> records;
  records.reserve(bytes.size() / channel::payload_bytes + 2);
  for (std::size_t at = 0; at < bytes.size(); at += channel::payload_bytes) {
    ThreadRecord& part = records.emplace_back(ThreadRecord{.event = ThreadEvent::payload});
    bytes.copy(reinterpret_cast<char*>(&part), channel::payload_bytes, at);
  }
  records.push_back(
      {time, static_cast<std::uint32_t>(bytes.size()), 0, default_domain, ThreadEvent::event});
  thread.write(records);
}

std::uint32_t fold_task(std::uint64_t task) {
  const auto folded = static_cast<std::uint32_t>(task ^ task >> 32);
  return task != 0 && folded == 0 ? UINT32_MAX : folded;
}

wattline_name name_from(const char* text, std::string_view whole) {
  if (text) return {probe::label_of(default_domain, whole)};
  count(Loss::invalid_calls);
  return {};
}

}  // namespace
}  // namespace wattline::api

wattline_name wattline_name_of(const char* text) {
  WATTLINE_FORWARD(wattline_name_of, text);
  return api::name_from(text, probe::bounded(text));
}

wattline_name wattline_name_of_bytes(const char* text, size_t size) {
  WATTLINE_FORWARD(wattline_name_of_bytes, text, size);
  if (!text && size == 0) text = "";
  const std::string_view bytes(text, text ? std::min(size, limits::name_bytes + 1) : 0);
  const std::size_t nul = bytes.find('\0');
  if (nul != std::string_view::npos) api::count(Loss::names_cut);
  return api::name_from(text, bytes.substr(0, nul));
}

wattline_span wattline_thread_span_begin(wattline_thread* thread, wattline_name name) {
  api::ThreadState* state = api::ready(thread);
  if (!state || !probe::labels.has(name.id)) [[unlikely]] {
    return wattline_span_begin(name);
  }
  return api::begin_span(*state, static_cast<channel::Label>(name.id));
}

[[gnu::noinline]] wattline_span wattline_span_begin(wattline_name name) {
  WATTLINE_FORWARD(wattline_span_begin, name);
  api::ThreadState* thread = api::this_thread_if(probe::labels.has(name.id));
  return thread ? api::begin_span(*thread, static_cast<channel::Label>(name.id)) : wattline_span{};
}

wattline_span wattline_thread_span_begin_text(wattline_thread* thread, const char* name) {
  api::ThreadState* state = api::ready(thread);
  return state && name ? api::begin_by_text(*state, name) : wattline_span_begin_text(name);
}

[[gnu::noinline]] wattline_span wattline_span_begin_text(const char* name) {
  WATTLINE_FORWARD(wattline_span_begin_text, name);
  api::ThreadState* thread = api::this_thread_if(name != nullptr);
  return thread ? api::begin_by_text(*thread, name) : wattline_span{};
}

wattline_span wattline_step_begin() { return wattline_span_begin_text("step"); }

wattline_span wattline_span_begin_on(wattline_name name, wattline_track track, uint64_t task) {
  WATTLINE_FORWARD(wattline_span_begin_on, name, track, task);
  const probe::KnownTrack* known = probe::find_track(track.id);
  api::ThreadState* thread = api::this_thread_if(
      probe::labels.has(name.id) && (track.id == 0 || (known && !known->is_on_device)));
  if (!thread) return {};
  const probe::Place place{static_cast<channel::Label>(track.id), api::fold_task(task)};
  const std::uint64_t range = probe::start_range(*thread, channel::default_domain,
                                                 static_cast<channel::Label>(name.id), place);
  return {range == 0 ? 0 : range | api::beside_stack};
}

void wattline_task_resume(uint64_t task) {
  WATTLINE_FORWARD(wattline_task_resume, task);
  if (api::ThreadState* thread = api::this_thread())
    probe::resume_task(*thread, api::fold_task(task));
}

void wattline_thread_span_end(wattline_thread* thread, wattline_span span) {
  api::ThreadState* state = api::ready(thread);
  if (!state || !state->try_end(span.id)) [[unlikely]] {
    wattline_span_end(span);
  }
}

[[gnu::noinline]] void wattline_span_end(wattline_span span) {
  WATTLINE_FORWARD(wattline_span_end, span);
  api::ThreadState* thread = span.id == 0 ? nullptr : api::this_thread();
  if (span.id >= api::beside_stack) {
    if (!thread) return probe::count_for_program(Loss::unfinished_spans);
    return probe::end_range(*thread, span.id - api::beside_stack);
  }
  if (!thread) return;
  if (!thread->try_end(span.id)) thread->end(span.id);
}

void wattline_mark(wattline_name name) {
  WATTLINE_FORWARD(wattline_mark, name);
  if (api::ThreadState* thread = api::this_thread_if(probe::labels.has(name.id))) {
    thread->write(channel::ThreadRecord{probe::now(), 0, static_cast<channel::Label>(name.id),
                                        channel::default_domain, channel::ThreadEvent::mark});
  }
}

void wattline_event(const char* category, const char* name, const wattline_property* properties,
                    size_t count) {
  WATTLINE_FORWARD(wattline_event, category, name, properties, count);
  api::ThreadState* thread = api::this_thread();
  if (!thread) return;
  const Nanos time = probe::now();
  const wattline_status status = api::call([&] {
    api::write_event(
        *thread, time,
        {std::string(api::required_text(category, "category")),
         std::string(api::required_text(name, "name")), api::read_properties(properties, count)});
  });
  if (status != WATTLINE_OK) thread->count(Loss::invalid_calls);
}
