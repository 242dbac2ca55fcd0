// The inline forms of the hot functions of c/serving.h, which includes this.
#ifndef WATTLINE_C_SERVING_INLINE_H
#define WATTLINE_C_SERVING_INLINE_H

#include "wattline/c/serving.h"

#if !defined(WATTLINE_DISABLE) && !defined(WATTLINE_NO_INLINE)
static inline wattline_status wattline_inline_request_begin(wattline_engine engine,
                                                            const wattline_request_options* options,
                                                            wattline_request* request) {
  if (wattline_is_on() || !request) return wattline_request_begin(engine, options, request);
  request->id = 0;
  return WATTLINE_OK;
}
static inline wattline_engine_step wattline_inline_engine_step_begin(wattline_engine engine) {
  const wattline_engine_step none = {0};
  return wattline_is_on() ? wattline_engine_step_begin(engine) : none;
}
static inline wattline_lane wattline_inline_lane_begin(wattline_engine engine, const char* name,
                                                       void* stream) {
  const wattline_lane none = {0};
  return wattline_is_on() ? wattline_lane_begin(engine, name, stream) : none;
}
static inline void wattline_inline_request_cached(wattline_request request, uint32_t tokens) {
  if (wattline_is_on()) wattline_request_cached(request, tokens);
}
static inline void wattline_inline_request_preempt(wattline_request request, bool swapped) {
  if (wattline_is_on()) wattline_request_preempt(request, swapped);
}
static inline void wattline_inline_request_preempt_at(wattline_request request, bool swapped,
                                                      int64_t time_ns) {
  if (wattline_is_on()) wattline_request_preempt_at(request, swapped, time_ns);
}
static inline void wattline_inline_request_finish(wattline_request request,
                                                  wattline_outcome outcome) {
  if (request.id != 0) wattline_request_finish(request, outcome);
}
static inline void wattline_inline_request_finish_at(wattline_request request,
                                                     wattline_outcome outcome, int64_t time_ns) {
  if (request.id != 0) wattline_request_finish_at(request, outcome, time_ns);
}
static inline void wattline_inline_engine_step_add(wattline_engine_step step,
                                                   const wattline_step_part* parts, size_t count,
                                                   size_t part_size) {
  if (step.id != 0) wattline_engine_step_add(step, parts, count, part_size);
}
static inline void wattline_inline_engine_step_end(wattline_engine_step step) {
  if (step.id != 0) wattline_engine_step_end(step);
}
static inline void wattline_inline_engine_record_step(wattline_engine engine,
                                                      const wattline_step_part* parts, size_t count,
                                                      size_t part_size, int64_t start_ns,
                                                      int64_t end_ns) {
  if (wattline_is_on())
    wattline_engine_record_step(engine, parts, count, part_size, start_ns, end_ns);
}
static inline void wattline_inline_engine_tick(wattline_engine engine,
                                               const wattline_scheduler_state* state) {
  if (wattline_is_on()) wattline_engine_tick(engine, state);
}
static inline void wattline_inline_engine_record_phase(wattline_engine engine, const char* phase,
                                                       int64_t duration_ns) {
  if (wattline_is_on()) wattline_engine_record_phase(engine, phase, duration_ns);
}
static inline void wattline_inline_engine_count(wattline_engine engine,
                                                wattline_scheduler_event event, uint32_t times) {
  if (wattline_is_on()) wattline_engine_count(engine, event, times);
}
static inline void wattline_inline_engine_set_kv_blocks(wattline_engine engine,
                                                        uint64_t free_blocks, uint64_t total) {
  if (wattline_is_on()) wattline_engine_set_kv_blocks(engine, free_blocks, total);
}
static inline void wattline_inline_engine_set_state_slots(wattline_engine engine, uint64_t used,
                                                          uint64_t total) {
  if (wattline_is_on()) wattline_engine_set_state_slots(engine, used, total);
}
static inline void wattline_inline_engine_prefix_lookup(wattline_engine engine,
                                                        uint32_t hit_tokens) {
  if (wattline_is_on()) wattline_engine_prefix_lookup(engine, hit_tokens);
}
static inline void wattline_inline_engine_verify(wattline_engine engine, uint32_t drafts,
                                                 uint32_t accepted) {
  if (wattline_is_on()) wattline_engine_verify(engine, drafts, accepted);
}
static inline void wattline_inline_engine_draft(wattline_engine engine, double confidence,
                                                bool accepted) {
  if (wattline_is_on()) wattline_engine_draft(engine, confidence, accepted);
}
static inline void wattline_inline_lane_end(wattline_lane lane) {
  if (lane.id != 0) wattline_lane_end(lane);
}

#define wattline_request_begin(...) wattline_inline_request_begin(__VA_ARGS__)
#define wattline_engine_step_begin(...) wattline_inline_engine_step_begin(__VA_ARGS__)
#define wattline_lane_begin(...) wattline_inline_lane_begin(__VA_ARGS__)
#define wattline_request_cached(...) wattline_inline_request_cached(__VA_ARGS__)
#define wattline_request_preempt(...) wattline_inline_request_preempt(__VA_ARGS__)
#define wattline_request_preempt_at(...) wattline_inline_request_preempt_at(__VA_ARGS__)
#define wattline_request_finish(...) wattline_inline_request_finish(__VA_ARGS__)
#define wattline_request_finish_at(...) wattline_inline_request_finish_at(__VA_ARGS__)
#define wattline_engine_step_add(...) wattline_inline_engine_step_add(__VA_ARGS__)
#define wattline_engine_step_end(...) wattline_inline_engine_step_end(__VA_ARGS__)
#define wattline_engine_record_step(...) wattline_inline_engine_record_step(__VA_ARGS__)
#define wattline_engine_tick(...) wattline_inline_engine_tick(__VA_ARGS__)
#define wattline_engine_record_phase(...) wattline_inline_engine_record_phase(__VA_ARGS__)
#define wattline_engine_count(...) wattline_inline_engine_count(__VA_ARGS__)
#define wattline_engine_set_kv_blocks(...) wattline_inline_engine_set_kv_blocks(__VA_ARGS__)
#define wattline_engine_set_state_slots(...) wattline_inline_engine_set_state_slots(__VA_ARGS__)
#define wattline_engine_prefix_lookup(...) wattline_inline_engine_prefix_lookup(__VA_ARGS__)
#define wattline_engine_verify(...) wattline_inline_engine_verify(__VA_ARGS__)
#define wattline_engine_draft(...) wattline_inline_engine_draft(__VA_ARGS__)
#define wattline_lane_end(...) wattline_inline_lane_end(__VA_ARGS__)
#endif

#endif
