// The driver's calls that time work with events. None loads or starts the driver, makes a context
// or waits for the GPU, and none is of a kind that the tracer records.
#pragma once

#include <cuda.h>

#include <optional>

namespace wattline::probe::cuda {

// Using a context that is destroyed, or its events, can crash, and its address may come again. So
// it is known by its number, and its events are used only while it is current.
struct Context {
  unsigned long long id = 0;
  CUdevice device = 0;
};

struct Events {
  // Null unless the program has loaded a driver of CUDA 12 or later.
  static const Events* find();

  [[nodiscard]] std::optional<Context> current_context() const;
  // False while it is being captured, and for the legacy stream while a blocking one is.
  [[nodiscard]] bool is_open_to_events(CUstream stream) const;

  decltype(cuCtxGetId)* context_id;
  decltype(cuCtxGetDevice)* context_device;
  decltype(cuCtxPushCurrent)* push_context;
  decltype(cuCtxPopCurrent)* pop_context;
  decltype(cuDevicePrimaryCtxGetState)* primary_state;
  decltype(cuDevicePrimaryCtxRetain)* retain_primary;
  decltype(cuDevicePrimaryCtxRelease)* release_primary;
  decltype(cuStreamIsCapturing)* is_capturing;
  decltype(cuThreadExchangeStreamCaptureMode)* exchange_capture_mode;
  decltype(cuEventCreate)* create;
  decltype(cuEventRecord)* record;
  decltype(cuEventQuery)* query;
  decltype(cuEventElapsedTime)* elapsed_ms;
};

// In a thread's default mode, asking about any event ruins a capture on any thread.
class RelaxedCaptureMode {
 public:
  explicit RelaxedCaptureMode(const Events& events)
      : events_(events), holds_(events.exchange_capture_mode(&other_) == CUDA_SUCCESS) {}
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode() {
    if (holds_) events_.exchange_capture_mode(&other_);
  }
  explicit operator bool() const { return holds_; }

 private:
  const Events& events_;
  CUstreamCaptureMode other_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool holds_;
};

// Makes a device's primary context current for a while, if the program has it active.
class PrimaryContextVisit {
 public:
  PrimaryContextVisit(const Events& events, CUdevice device);
  PrimaryContextVisit(const PrimaryContextVisit&) = delete;
  ~PrimaryContextVisit();

 private:
  const Events& events_;
  CUdevice device_;
  bool is_retained_ = false;
  bool is_pushed_ = false;
};

}  // namespace wattline::probe::cuda
