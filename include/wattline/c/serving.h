// What an inference server tells of its requests and of the steps that they share. Lanes measure
// at level kernel, and all else from basic. No call takes a prompt or an output, only their sizes.
#ifndef WATTLINE_C_SERVING_H
#define WATTLINE_C_SERVING_H

#include "wattline/c/metrics.h"

WATTLINE_BEGIN

// One scheduler and the model that it runs. It is good at every level, for the life of the process
// and in its forks, where it starts with no requests and from zero.
typedef struct wattline_engine {
  uint32_t id;
} wattline_engine;

typedef struct wattline_engine_options {
  uint32_t size;
  const char* model;                     // Its requests' dimension `model`, unless they give one.
  const wattline_dimension* dimensions;  // Its requests have these too, unless they differ.
  size_t dimension_count;
  // The UUIDs of its GPUs, as NVML spells them. With none, it uses every meter that counts.
  const char* const* devices;
  size_t device_count;
} wattline_engine_options;

// The same model, dimensions and devices give the same engine.
WATTLINE_API wattline_status wattline_engine_get(const wattline_engine_options* options,
                                                 wattline_engine* engine)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// It is null if nothing was being measured when it began. Every call ignores that one, but what a
// step does for it is billed to "(other)". Of more than 65,536 open requests of an engine, the
// oldest ends as unfinished.
//
// A time that the caller gives is on the clock of `wattline_now`, and 0 is now. A request's time
// that is not of the last week counts in `invalid_timestamps` and is taken as now. None is taken to
// be in the future, or before an earlier one of the request.
typedef struct wattline_request {
  uint64_t id;
} wattline_request;

typedef struct wattline_request_options {
  uint32_t size;
  const char* id;          // The server's own. It keeps the first 256 bytes.
  uint32_t prompt_tokens;  // With those that are cached.
  uint32_t cached_tokens;
  int64_t arrival_ns;
  // Their values are cut at 256 bytes, and past 1,000 of one name become "(other)".
  const wattline_dimension* dimensions;
  size_t dimension_count;
  // It is a further answer under another's id, and so does not count in `reused_request_ids`.
  bool shares_id;
} wattline_request_options;

WATTLINE_API wattline_status wattline_request_begin(wattline_engine engine,
                                                    const wattline_request_options* options,
                                                    wattline_request* request)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
// So many more of its tokens were found in a cache, and need no prefill. Those that a preemption
// had lost are then not redone, and do not count as cached.
WATTLINE_API void wattline_request_cached(wattline_request request, uint32_t tokens)
    WATTLINE_OR(return);
// It waits until a step takes it again. Unless it was swapped out, its context is lost, and the
// prefill that brings it back is work redone.
WATTLINE_API void wattline_request_preempt(wattline_request request, bool swapped)
    WATTLINE_OR(return);
WATTLINE_API void wattline_request_preempt_at(wattline_request request, bool swapped,
                                              int64_t time_ns) WATTLINE_OR(return);

typedef int32_t wattline_outcome;
enum {
  WATTLINE_COMPLETED = 0,
  WATTLINE_CANCELLED = 1,
  WATTLINE_FAILED = 2,
  WATTLINE_UNFINISHED = 3,  // It is still open, or the server lost track of it.
};

// A request that is a part of an open step finishes when that ends. A second finish counts in
// `requests_finished_twice`. It releases the request at any level.
WATTLINE_API void wattline_request_finish(wattline_request request, wattline_outcome outcome)
    WATTLINE_OR(return);
WATTLINE_API void wattline_request_finish_at(wattline_request request, wattline_outcome outcome,
                                             int64_t time_ns) WATTLINE_OR(return);

// A time that does not exist yet, or at all, is -1.
typedef struct wattline_request_metrics {
  uint32_t size;
  wattline_outcome outcome;
  uint64_t prompt_tokens;
  uint64_t cached_tokens;
  uint64_t output_tokens;
  uint64_t rejected_tokens;  // Computed for it, and thrown away.
  uint64_t redone_tokens;
  uint64_t preemptions;
  int64_t queue_ns;  // From its arrival to the start of its first step.
  int64_t ttft_ns;   // To the end of the step that gave its first token.
  int64_t tpot_ns;   // From its first token to its last, over one less than their number.
  int64_t e2e_ns;
} wattline_request_metrics;

// Both know the open requests and an engine's last 4,096 finished ones, and give
// WATTLINE_UNAVAILABLE for any other.
WATTLINE_API wattline_status wattline_request_read(wattline_request request,
                                                   wattline_request_metrics* metrics)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

typedef struct wattline_request_energy {
  uint32_t size;
  double joules;     // Above idle.
  bool is_estimate;  // From what tokens have cost so far, since the meter's readings are not in.
} wattline_request_energy;

// Waits up to `wait_ns` for the metered figure. WATTLINE_UNAVAILABLE without a recording, without
// a meter, and until that has shown what tokens cost.
WATTLINE_API wattline_status wattline_request_read_energy(wattline_request request, int64_t wait_ns,
                                                          wattline_request_energy* energy)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// What one step did for one request. Two parts of one request add up. Where a step has both its
// prefill and its output, the first token comes from the prefill at no further cost. What it gives
// a request that had finished counts as rejected.
typedef struct wattline_step_part {
  wattline_request request;
  uint32_t prefill_tokens;  // Computed, so without those that were cached.
  uint32_t output_tokens;
  uint32_t drafts;    // Speculative tokens that it verified,
  uint32_t accepted;  // and how many of them are among the output.
} wattline_step_part;

// One pass of the model over a batch. It is null if nothing is being measured. Steps may overlap.
// Its tokens count when it ends. Of more than 256 open steps of an engine, the oldest is dropped.
typedef struct wattline_engine_step {
  uint64_t id;
} wattline_engine_step;

// It is a span named "step" too. End it once the step's tokens have reached the host.
WATTLINE_API wattline_engine_step wattline_engine_step_begin(wattline_engine engine)
    WATTLINE_OR(wattline_engine_step none = {0}; return none);
// `part_size` is `sizeof(wattline_step_part)`.
WATTLINE_API void wattline_engine_step_add(wattline_engine_step step,
                                           const wattline_step_part* parts, size_t count,
                                           size_t part_size) WATTLINE_OR(return);
WATTLINE_API void wattline_engine_step_end(wattline_engine_step step) WATTLINE_OR(return);

// A whole step that has ended in the last week. An `end_ns` of 0 is now. Give steps in the order of
// their ends: one that is over a second out of it counts in the totals and in `late_records`.
WATTLINE_API void wattline_engine_record_step(wattline_engine engine,
                                              const wattline_step_part* parts, size_t count,
                                              size_t part_size, int64_t start_ns, int64_t end_ns)
    WATTLINE_OR(return);

// How many requests are in each state. Every open request is in one of them.
typedef struct wattline_scheduler_state {
  uint32_t size;
  uint64_t pending;
  uint64_t active;
  uint64_t prefilling;
  uint64_t swapped;
} wattline_scheduler_state;

// One turn of the scheduler's loop. An engine that is never given a `state` follows its requests'.
WATTLINE_API void wattline_engine_tick(wattline_engine engine,
                                       const wattline_scheduler_state* state) WATTLINE_OR(return);
// Time on the host in a named part of that loop.
WATTLINE_API void wattline_engine_record_phase(wattline_engine engine, const char* phase,
                                               int64_t duration_ns) WATTLINE_OR(return);

typedef int32_t wattline_scheduler_event;
enum {
  WATTLINE_STREAM_SYNC = 0,
  WATTLINE_BLOCKING_COPY = 1,  // From the device to the host.
  WATTLINE_GRAPH_CAPTURE = 2,
  WATTLINE_GRAPH_REPLAY = 3,
};
WATTLINE_API void wattline_engine_count(wattline_engine engine, wattline_scheduler_event event,
                                        uint32_t times) WATTLINE_OR(return);

WATTLINE_API void wattline_engine_set_kv_blocks(wattline_engine engine, uint64_t free_blocks,
                                                uint64_t total) WATTLINE_OR(return);
// The slots of a state-space model's cache.
WATTLINE_API void wattline_engine_set_state_slots(wattline_engine engine, uint64_t used,
                                                  uint64_t total) WATTLINE_OR(return);
// One look into the prefix cache: a miss if it found no token.
WATTLINE_API void wattline_engine_prefix_lookup(wattline_engine engine, uint32_t hit_tokens)
    WATTLINE_OR(return);

// A verify step that is no part of a request's. A step's parts with drafts count by themselves.
WATTLINE_API void wattline_engine_verify(wattline_engine engine, uint32_t drafts, uint32_t accepted)
    WATTLINE_OR(return);
// One draft token, with the probability from 0 to 1 that its drafter gave it.
WATTLINE_API void wattline_engine_draft(wattline_engine engine, double confidence, bool accepted)
    WATTLINE_OR(return);

enum { WATTLINE_MOST_DRAFTS = 32, WATTLINE_CONFIDENCE_BINS = 10 };

// A longer run of drafts counts as its first 32 here, and in `series_over_limit`. A share of
// nothing is NaN.
typedef struct wattline_speculation_metrics {
  uint32_t size;
  uint64_t verify_steps[WATTLINE_MOST_DRAFTS + 1][WATTLINE_MOST_DRAFTS + 1];  // [drafts][accepted]
  uint32_t depths;  // The most drafts of any step.
  // Of the steps with more than `d` drafts, the share that accepted more than `d`.
  double acceptance_by_depth[WATTLINE_MOST_DRAFTS];
  // By tenths of confidence.
  uint64_t drafts_by_confidence[WATTLINE_CONFIDENCE_BINS];
  double acceptance_by_confidence[WATTLINE_CONFIDENCE_BINS];
} wattline_speculation_metrics;

WATTLINE_API wattline_status wattline_engine_read_speculation(wattline_engine engine,
                                                              wattline_speculation_metrics* metrics)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// GPU work between two CUDA events. It is null below level kernel, without CUDA, and while the
// stream is being captured.
typedef struct wattline_lane {
  uint64_t id;
} wattline_lane;

// `stream` is a `cudaStream_t` or `CUstream` of this thread's context. Neither call waits for it.
WATTLINE_API wattline_lane wattline_lane_begin(wattline_engine engine, const char* name,
                                               void* stream)
    WATTLINE_OR(wattline_lane none = {0}; return none);
WATTLINE_API void wattline_lane_end(wattline_lane lane) WATTLINE_OR(return);

// The times of a lane, as far as the GPU has got, and those of a phase.
WATTLINE_API wattline_status wattline_engine_read_lane(wattline_engine engine, const char* name,
                                                       wattline_distribution* times)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);
WATTLINE_API wattline_status wattline_engine_read_phase(wattline_engine engine, const char* phase,
                                                        wattline_distribution* times)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

typedef int32_t wattline_engine_distribution;
enum {
  WATTLINE_QUEUE_TIME = 0,
  WATTLINE_TIME_TO_FIRST_TOKEN = 1,
  WATTLINE_TIME_BETWEEN_TOKENS = 2,
  WATTLINE_TIME_PER_OUTPUT_TOKEN = 3,
  WATTLINE_END_TO_END_TIME = 4,
  WATTLINE_STEP_TIME = 5,
  WATTLINE_BATCH_SIZE = 6,
};
WATTLINE_API wattline_status wattline_engine_read_distribution(wattline_engine engine,
                                                               wattline_engine_distribution which,
                                                               wattline_distribution* distribution)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// Of this process. A cache's figure that was never set is -1.
typedef struct wattline_engine_metrics {
  uint32_t size;
  uint64_t completed;
  uint64_t cancelled;
  uint64_t failed;
  uint64_t unfinished;  // Without those that are open.
  uint64_t prompt_tokens;
  uint64_t cached_tokens;
  uint64_t prefill_tokens;
  uint64_t output_tokens;
  uint64_t rejected_tokens;
  uint64_t redone_tokens;

  uint64_t pending;
  uint64_t active;
  uint64_t prefilling;
  uint64_t swapped;
  uint64_t steps;
  uint64_t ticks;
  uint64_t preemptions;
  uint64_t stream_syncs;
  uint64_t blocking_copies;
  uint64_t graph_captures;
  uint64_t graph_replays;

  int64_t kv_blocks_free;
  int64_t kv_blocks_total;
  int64_t state_slots_used;
  int64_t state_slots_total;
  uint64_t prefix_hits;
  uint64_t prefix_misses;
  uint64_t prefix_hit_tokens;
} wattline_engine_metrics;

WATTLINE_API wattline_status wattline_engine_read(wattline_engine engine,
                                                  wattline_engine_metrics* metrics)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// Above idle, as far as the meter's readings are in. A figure for no tokens is NaN.
typedef struct wattline_engine_energy {
  uint32_t size;
  double joules;
  uint64_t output_tokens;  // Of that time.
  double joules_per_output_token;
  double live_joules_per_output_token;  // Over the last second of it.
  double cost_per_million_output_tokens;
} wattline_engine_energy;

// WATTLINE_UNAVAILABLE until a recording has had a meter for it. A price of NaN gives no cost.
WATTLINE_API wattline_status wattline_engine_read_energy(wattline_engine engine,
                                                         double price_per_kwh,
                                                         wattline_engine_energy* energy)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

WATTLINE_END

#include "wattline/c/serving_inline.h"

#endif
