#include "api/devices/cuda_contexts.h"

#include <cuda.h>
#include <dlfcn.h>

#include "probe/cuda/loaded_objects.h"
#include "probe/process.h"

namespace wattline::api::devices {
namespace {

// The functions are named as the driver exports them, which cuda.h's macros would change.
struct Cuda {
  void* library;

  template <typename... Arguments>
  bool operator()(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(library, name));
    if (!function) dlerror();  // The program must not find our message there.
    return function && function(arguments...) == CUDA_SUCCESS;
  }

  // Empty if the driver has not started.
  [[nodiscard]] std::optional<std::vector<CUdevice>> devices() const {
    int count = 0;
    if (!(*this)("cuDeviceGetCount", &count)) return {};
    std::vector<CUdevice> all(count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      if (!(*this)("cuDeviceGet", &all[ordinal], ordinal)) return {};
    }
    return all;
  }

  // Under MIG the first version of this call names the whole card, which has the meter.
  [[nodiscard]] std::string card_of(CUdevice device) const {
    CUuuid uuid{};
    return (*this)("cuDeviceGetUuid", &uuid, device) ? probe::format_uuid("GPU-", uuid.bytes) : "";
  }
};

// Waiting for a context ruins every capture in it. The legacy stream tells of captures of blocking
// streams, without harming them. Nothing tells of the others.
bool wait_for_current(const Cuda& cuda) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return cuda("cuStreamIsCapturing", CU_STREAM_LEGACY, &status) && cuda("cuCtxSynchronize");
}

bool wait_for_contexts(const Cuda& cuda, CUcontext callers,
                       const std::optional<std::set<std::string>>& uuids) {
  const auto is_wanted = [&](CUdevice device) {
    return !uuids || uuids->contains(cuda.card_of(device));
  };
  bool is_idle = true;
  for (const CUdevice device : cuda.devices().value_or(std::vector<CUdevice>{})) {
    unsigned flags = 0;
    int is_active = 0;
    // Retaining a context that is not active would make it.
    cuda("cuDevicePrimaryCtxGetState", device, &flags, &is_active);
    CUcontext primary = nullptr;
    if (!is_active || !is_wanted(device)) continue;
    is_idle &= cuda("cuDevicePrimaryCtxRetain", &primary, device) &&
               cuda("cuCtxSetCurrent", primary) && wait_for_current(cuda);
    cuda("cuCtxSetCurrent", CUcontext{});
    if (primary) cuda("cuDevicePrimaryCtxRelease_v2", device);
    if (primary == callers) callers = nullptr;
  }
  if (!callers) return is_idle;
  // One that the program has destroyed has no device, and no work.
  CUdevice device = 0;
  if (cuda("cuCtxSetCurrent", callers) && cuda("cuCtxGetDevice", &device) && is_wanted(device)) {
    is_idle &= wait_for_current(cuda);
  }
  cuda("cuCtxSetCurrent", CUcontext{});
  return is_idle;
}

}  // namespace

std::optional<std::vector<std::string>> CudaContexts::cards() {
  const Cuda cuda{probe::cuda::loaded_driver()};
  if (!cuda.library) return {};
  const auto found = std::make_shared<std::vector<std::string>>();
  const auto ask = [cuda, found] {
    const std::vector<CUdevice> devices = cuda.devices().value();  // Or the errand fails.
    for (const CUdevice device : devices) found->push_back(cuda.card_of(device));
  };
  constexpr Nanos patience = 6 * second;
  return errands_.run(ask, patience) ? std::optional(*found) : std::nullopt;
}

bool CudaContexts::synchronize(const std::optional<std::set<std::string>>& uuids) {
  const Cuda cuda{probe::cuda::loaded_driver()};
  CUcontext current = nullptr;
  // This fails before the driver has started, after it has ended, and in a fork.
  if (!cuda.library || !cuda("cuCtxGetCurrent", &current)) return true;
  const auto is_idle = std::make_shared<bool>();
  return errands_.run([=] { *is_idle = wait_for_contexts(cuda, current, uuids); }, timeout_) &&
         *is_idle;
}

}  // namespace wattline::api::devices
