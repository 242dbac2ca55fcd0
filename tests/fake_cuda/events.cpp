// The fake driver's events and captures, with the rules of NVIDIA's documentation. What is
// undefined there, such as the use of an event whose context is gone, aborts here.
#include <cupti_driver_cbid.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "state.h"

struct CUevent_st {
  CUcontext context;
  unsigned long long context_id;
  const CUstream_st* stream = nullptr;  // Null until it is recorded.
  std::uint64_t time = 0;
  bool was_stalled = false;
  bool is_captured = false;
};

using namespace fake;

namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local std::vector<CUcontext> pushed_over;
std::atomic<int> events_made{0};
std::atomic<int> events_captured{0};

bool is_started() { return driver.is_ready && driver.started_in == getpid(); }

CUresult check_context() {
  if (!is_started()) return CUDA_ERROR_NOT_INITIALIZED;
  if (!current_context) return CUDA_ERROR_INVALID_CONTEXT;
  return current_context->id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
}

CUevent_st& alive(CUevent event) {
  if (!is_started() || event->context->id != event->context_id) std::abort();
  return *event;
}

// Ruins the captures that `is_hit` picks. False if there is none.
template <typename Picks>
bool ruins(Picks is_hit) {
  bool has_ruined = false;
  for (CUstream stream : driver.capturing) {
    if (is_hit(*stream)) has_ruined = stream->is_capture_ruined = true;
  }
  return has_ruined;
}

bool forbids_unsafe_calls(const CUstream_st& capturing) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
  if (pthread_equal(capturing.captured_by, pthread_self()) != 0) {
    return capturing.capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  }
  return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
         capturing.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult state_of(const CUevent_st& event) {
  if (ruins(forbids_unsafe_calls)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (event.is_captured) {
    ruins([&](const CUstream_st& stream) { return &stream == event.stream; });
    return CUDA_ERROR_CAPTURED_EVENT;
  }
  return event.was_stalled && event.stream->is_stalled ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

}  // namespace

extern "C" {

// For tests.
void fake_driver_stall(CUstream stream, bool is_stalled) {
  const std::lock_guard lock(driver.mutex);
  stream_of(stream).is_stalled = is_stalled;
}
int fake_driver_events_made() { return events_made; }
int fake_driver_events_captured() { return events_captured; }

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  const std::lock_guard lock(driver.mutex);
  if (context && context->id == 0) std::abort();
  if (const CUresult fault = context ? CUDA_SUCCESS : check_context()) return fault;
  *id = (context ? context : current_context)->id;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  pushed_over.push_back(current_context);
  return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = current_context;
  cuCtxSetCurrent(pushed_over.back());
  pushed_over.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  if (!is_started()) return CUDA_ERROR_NOT_INITIALIZED;
  std::swap(*mode, thread_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  const std::lock_guard lock(driver.mutex);
  driver.capturing.insert(stream);
  stream->capture = new CUgraph_st;
  stream->capture_mode = mode;
  stream->captured_by = pthread_self();
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const std::lock_guard lock(driver.mutex);
  driver.capturing.erase(stream);
  *graph = std::exchange(stream->capture, nullptr);
  return std::exchange(stream->is_capture_ruined, false) ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                                         : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  const std::lock_guard lock(driver.mutex);
  const CUstream_st& asked = stream_of(stream);
  *status = asked.capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  if (asked.is_capture_ruined) *status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  const bool is_implied = &asked == &driver.null_stream &&
                          std::ranges::any_of(driver.capturing, &CUstream_st::is_blocking);
  return is_implied ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return traced(CUPTI_DRIVER_TRACE_CBID_cuEventCreate, [&] {
    if (const CUresult fault = check_context()) return fault;
    if (std::getenv("FAKE_DRIVER_HAS_NO_EVENTS")) return CUDA_ERROR_OUT_OF_MEMORY;
    *event = new CUevent_st{current_context, current_context->id};
    ++events_made;
    return CUDA_SUCCESS;
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return traced(CUPTI_DRIVER_TRACE_CBID_cuEventRecord, [&] {
    const CUstream_st& on = stream_of(stream);
    if (alive(event).context != current_context) return CUDA_ERROR_INVALID_HANDLE;
    if (&on == &driver.null_stream && ruins([](const auto& it) { return it.is_blocking; })) {
      return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    *event = {event->context, event->context_id, &on,
              on.busy_ns,     on.is_stalled,     on.capture != nullptr};
    events_captured += event->is_captured;
    return CUDA_SUCCESS;
  });
}

CUresult cuEventQuery(CUevent event) {
  return traced(CUPTI_DRIVER_TRACE_CBID_cuEventQuery, [&] { return state_of(alive(event)); });
}

#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent end) {
  return traced(CUPTI_DRIVER_TRACE_CBID_cuEventElapsedTime, [&] {
    for (CUevent event : {start, end}) {
      if (!alive(event).stream) return CUDA_ERROR_INVALID_HANDLE;
      if (const CUresult fault = state_of(*event)) return fault;
    }
    *ms = float((double(end->time) - double(start->time)) / 1e6);
    return CUDA_SUCCESS;
  });
}

}  // extern "C"
