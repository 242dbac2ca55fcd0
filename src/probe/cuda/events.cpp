#include "probe/cuda/events.h"

#include <atomic>
#include <memory>

#include "probe/cuda/loaded_objects.h"

namespace wattline::probe::cuda {

const Events* Events::find() {
  static constinit std::atomic<const Events*> known{nullptr};
  if (const Events* events = known) return events;
  void* driver = loaded_driver();
  if (!driver) return nullptr;
  auto found = std::make_unique<Events>();
  const auto bind = [&]<typename Function>(Function*& function, const char* name) {
    return (function = reinterpret_cast<Function*>(dlsym(driver, name))) != nullptr;
  };
  const bool is_whole =
      bind(found->context_id, "cuCtxGetId") && bind(found->context_device, "cuCtxGetDevice") &&
      bind(found->push_context, "cuCtxPushCurrent_v2") &&
      bind(found->pop_context, "cuCtxPopCurrent_v2") &&
      bind(found->primary_state, "cuDevicePrimaryCtxGetState") &&
      bind(found->retain_primary, "cuDevicePrimaryCtxRetain") &&
      bind(found->release_primary, "cuDevicePrimaryCtxRelease_v2") &&
      bind(found->is_capturing, "cuStreamIsCapturing") &&
      bind(found->exchange_capture_mode, "cuThreadExchangeStreamCaptureMode") &&
      bind(found->create, "cuEventCreate") && bind(found->record, "cuEventRecord") &&
      bind(found->query, "cuEventQuery") && bind(found->elapsed_ms, "cuEventElapsedTime");
  dlerror();  // The program must not find our message there.
  const Events* none = nullptr;
  if (is_whole && known.compare_exchange_strong(none, found.get())) return found.release();
  return known;
}

std::optional<Context> Events::current_context() const {
  Context context;
  const bool exists = context_id(nullptr, &context.id) == CUDA_SUCCESS &&
                      context_device(&context.device) == CUDA_SUCCESS;
  return exists ? std::optional(context) : std::nullopt;
}

bool Events::is_open_to_events(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return is_capturing(stream, &status) == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_NONE;
}

PrimaryContextVisit::PrimaryContextVisit(const Events& events, CUdevice device)
    : events_(events), device_(device) {
  unsigned flags = 0;
  int is_active = 0;
  CUcontext primary = nullptr;
  // Retaining a context that is not active would make it.
  is_retained_ = events.primary_state(device, &flags, &is_active) == CUDA_SUCCESS &&
                 is_active != 0 && events.retain_primary(&primary, device) == CUDA_SUCCESS;
  is_pushed_ = is_retained_ && events.push_context(primary) == CUDA_SUCCESS;
}

PrimaryContextVisit::~PrimaryContextVisit() {
  CUcontext popped = nullptr;
  if (is_pushed_) events_.pop_context(&popped);
  if (is_retained_) events_.release_primary(device_);
}

}  // namespace wattline::probe::cuda
