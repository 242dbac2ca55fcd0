// The functions of c/serving.h that tell of engines, requests and steps.
#include "api/serving/lookup.h"

using namespace wattline;

namespace wattline::api::serving {
namespace {

// Returns false if the request has ended so long ago that it is forgotten.
template <typename Change>
bool change_request(wattline_request handle, const Change& change) {
  Engine* engine = engine_of(handle.id);
  if (!engine) return true;
  const std::lock_guard lock(engine->mutex);
  Request* request = engine->requests().find(handle.id);
  if (request) change(*engine, *request);
  if (request || engine->requests().may_have_had(handle.id)) return request != nullptr;
  throw Error("the handle of the request is unknown");
}

template <typename Change>
void change_engine(Engine* engine, const Change& change) {
  if (!engine) return;
  const std::lock_guard lock(engine->mutex);
  change(*engine);
}

}  // namespace
}  // namespace wattline::api::serving

wattline_status wattline_engine_get(const wattline_engine_options* options,
                                    wattline_engine* engine) {
  WATTLINE_FORWARD(wattline_engine_get, options, engine);
  return api::call([&] {
    api::required(engine, "engine") = {};
    engine->id = api::serving::identity_for(options).id;
  });
}

wattline_status wattline_request_begin(wattline_engine engine,
                                       const wattline_request_options* options,
                                       wattline_request* request) {
  WATTLINE_FORWARD(wattline_request_begin, engine, options, request);
  return api::call([&] {
    api::required(request, "request") = {};
    api::serving::change_engine(api::serving::measuring_engine(engine),
                                [&](api::serving::Engine& own) {
                                  *request = own.begin(api::read_sized(options, "options"));
                                });
  });
}

void wattline_request_cached(wattline_request request, uint32_t tokens) {
  WATTLINE_FORWARD(wattline_request_cached, request, tokens);
  if (!wattline_is_on()) return;
  api::serving::count_if_refused([&] {
    api::serving::change_request(request,
                                 [&](auto& own, auto& found) { own.add_cached(found, tokens); });
  });
}

void wattline_request_preempt(wattline_request request, bool swapped) {
  wattline_request_preempt_at(request, swapped, 0);
}

void wattline_request_preempt_at(wattline_request request, bool swapped, int64_t time_ns) {
  WATTLINE_FORWARD(wattline_request_preempt_at, request, swapped, time_ns);
  if (!wattline_is_on()) return;
  api::serving::count_if_refused([&] {
    api::serving::change_request(
        request, [&](auto& own, auto& found) { own.preempt(found, swapped, time_ns); });
  });
}

void wattline_request_finish(wattline_request request, wattline_outcome outcome) {
  wattline_request_finish_at(request, outcome, 0);
}

void wattline_request_finish_at(wattline_request request, wattline_outcome outcome,
                                int64_t time_ns) {
  WATTLINE_FORWARD(wattline_request_finish_at, request, outcome, time_ns);
  if (request.id == 0) return;
  api::serving::count_if_refused([&] {
    // It is released all the same.
    if (outcome < WATTLINE_COMPLETED || outcome > WATTLINE_UNFINISHED) {
      api::count(Loss::invalid_calls);
      outcome = WATTLINE_UNFINISHED;
    }
    const bool is_known = api::serving::change_request(request, [&](auto& own, auto& found) {
      own.finish(found, static_cast<Outcome>(outcome), time_ns);
    });
    if (!is_known) api::count(Loss::requests_finished_twice);
  });
}

wattline_engine_step wattline_engine_step_begin(wattline_engine engine) {
  WATTLINE_FORWARD(wattline_engine_step_begin, engine);
  wattline_engine_step step{};
  api::serving::count_if_refused([&] {
    api::serving::change_engine(api::serving::measuring_engine(engine),
                                [&](api::serving::Engine& own) { step = own.begin_step(); });
  });
  return step;
}

// Servers call it for each request of each step. It meets no cancellation point, and only a
// failure to allocate could change errno, so it does without the guard.
void wattline_engine_step_add(wattline_engine_step step, const wattline_step_part* parts,
                              size_t count, size_t part_size) {
  WATTLINE_FORWARD(wattline_engine_step_add, step, parts, count, part_size);
  const int saved_errno = errno;
  try {
    api::serving::change_engine(api::serving::engine_of(step.id), [&](api::serving::Engine& own) {
      own.add_to_step(step, {parts, count, part_size});
    });
  } catch (const std::exception&) {
    api::count(Loss::invalid_calls);
  }
  errno = saved_errno;
}

void wattline_engine_step_end(wattline_engine_step step) {
  WATTLINE_FORWARD(wattline_engine_step_end, step);
  api::serving::count_if_refused([&] {
    api::serving::change_engine(api::serving::engine_of(step.id),
                                [&](api::serving::Engine& own) { own.end_step(step); });
  });
}

void wattline_engine_record_step(wattline_engine engine, const wattline_step_part* parts,
                                 size_t count, size_t part_size, int64_t start_ns, int64_t end_ns) {
  WATTLINE_FORWARD(wattline_engine_record_step, engine, parts, count, part_size, start_ns, end_ns);
  api::serving::count_if_refused([&] {
    api::serving::change_engine(api::serving::measuring_engine(engine),
                                [&](api::serving::Engine& own) {
                                  own.record_step({parts, count, part_size}, start_ns, end_ns);
                                });
  });
}
