// A CUDA driver without a GPU. It loads the injection as the real one does, and plays a timeline in
// which a kernel lasts 10 ns for each block, and a copy or memset 1 ns for each 16 bytes.
//
// A kernel's name can ask for a fault: "overlapping" starts halfway through the one before it,
// "untimed" has zero timestamps, "reversed" ends before it starts, "endless" never completes, and
// "crashing" ruins the context. A launch on the null stream is reported as the runtime's call.
// There are four devices, of which CUDA_VISIBLE_DEVICES picks and orders some; the last is a MIG
// instance.
#include <cuda.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "state.h"

using namespace fake;

namespace {

template <typename Record>
void schedule(Record& record, CUstream_st& stream, std::uint64_t duration, bool overlaps = false) {
  record.start = overlaps ? (stream.last_start + stream.last_end) / 2
                          : std::max(now() + 2'000, stream.last_end + 100);
  if (stream.is_planned) record.start = stream.last_end;
  record.end = record.start + duration;
  stream.busy_ns += duration;
  stream.last_start = record.start;
  stream.last_end = std::max<std::uint64_t>(stream.last_end, record.end);
  record.deviceId = current_device;
  record.streamId = stream.id;
  record.correlationId = driver.last_correlation;
}

void execute(CUpti_ActivityKernel10 kernel, CUstream_st& stream) {
  const std::string_view name = kernel.name;
  schedule(kernel, stream, 10 * std::uint64_t(kernel.gridX), name == "overlapping");
  if (name == "untimed") kernel.start = kernel.end = 0;
  if (name == "reversed") kernel.end = kernel.start - 5;
  if (name == "endless") kernel.end = 0;
  if (name == "crashing") driver.sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
  report(kernel);
}

CUresult wait_for(const CUstream_st& stream) {
  while (now() <= stream.last_end) sched_yield();
  return CUDA_SUCCESS;
}

CUresult copy(CUpti_CallbackId id, std::size_t bytes, bool to_device) {
  return traced(id, [&] {
    CUpti_ActivityMemcpy6 record{.kind = CUPTI_ACTIVITY_KIND_MEMCPY, .bytes = bytes};
    record.copyKind = to_device ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    (to_device ? record.srcKind : record.dstKind) = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    (to_device ? record.dstKind : record.srcKind) = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    schedule(record, driver.null_stream, bytes / 16);
    report(record);
    return wait_for(driver.null_stream);
  });
}

void report_memory(CUpti_ActivityMemoryOperationType operation, CUdeviceptr address) {
  report(CUpti_ActivityMemory4{.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
                               .memoryOperationType = operation,
                               .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                               .address = address,
                               .bytes = driver.allocations[address],
                               .timestamp = now(),
                               .deviceId = current_device});
}

constexpr std::size_t capacity_bytes = std::size_t{1} << 30;

CUresult fill_uuid(CUuuid* uuid, CUdevice device, bool of_instance) {
  const int card = driver.visible.at(device);
  std::memset(uuid->bytes, of_instance && card == 3 ? 0xee : 0x11 * (card + 1), sizeof uuid->bytes);
  return CUDA_SUCCESS;
}

}  // namespace

// Parameters are named for what they mean here, or not at all.
extern "C" {

void fake_driver_attach(FakeTool tool) { driver.tool = tool; }

void fake_driver_set_correlation(std::uint32_t last) {
  const std::lock_guard lock(driver.mutex);
  driver.last_correlation = last;
}

// For tests: the stream's work runs back to back from `start`, however the host is scheduled.
void fake_driver_plan(CUstream stream, std::uint64_t start) {
  stream->is_planned = true;
  stream->last_end = start;
}

CUresult cuInit(unsigned) {
  if (driver.is_ready) return CUDA_SUCCESS;
  if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES")) {
    driver.visible.clear();
    for (; *list != '\0'; ++list) {
      if (*list != ',') driver.visible.push_back(*list - '0');
    }
  }
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
    if (void* library = dlopen(path, RTLD_NOW)) {
      reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
    }
  }
  driver.started_in = getpid();
  driver.is_ready = true;
  return driver.visible.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = std::getenv("FAKE_DRIVER_IS_12") ? 12'080 : 13'000;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  if (!driver.is_ready) return CUDA_ERROR_NOT_INITIALIZED;
  *count = static_cast<int>(driver.visible.size());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  std::strncpy(name, ("Fake GPU " + std::to_string(driver.visible.at(device))).c_str(), size);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = capacity_bytes;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) { return fill_uuid(uuid, device, true); }

#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return fill_uuid(uuid, device, false); }

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const std::lock_guard lock(driver.mutex);
  ++driver.primary_holders[device];
  *context = &driver.primaries.at(device);
  if ((*context)->id == 0) (*context)->id = ++driver.last_context;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  const std::lock_guard lock(driver.mutex);
  if (--driver.primary_holders[device] == 0) driver.primaries.at(device).id = 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  const std::lock_guard lock(driver.mutex);
  driver.primaries.at(device).id = 0;
  return CUDA_SUCCESS;
}

// For tests, `flags` gets the number of its holders.
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  const std::lock_guard lock(driver.mutex);
  *flags = driver.primary_holders[device];
  *is_active = driver.primaries.at(device).id != 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned, CUdevice device) {
  const std::lock_guard lock(driver.mutex);
  return cuCtxSetCurrent(*context = new CUctx_st{device, false, ++driver.last_context});
}

CUresult cuCtxDestroy(CUcontext context) {
  const std::lock_guard lock(driver.mutex);
  context->id = 0;
  return context == current_context ? cuCtxSetCurrent(nullptr) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current_context;
  return driver.is_ready ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = current_context->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  while (driver.is_held) usleep(1'000);
  const std::lock_guard lock(driver.mutex);
  driver.waited_for += char((current_context->is_primary ? '0' : 'a') + current_context->device);
  return driver.sticky_error != CUDA_SUCCESS ? driver.sticky_error : wait_for(driver.null_stream);
}

// For tests: while it is held, no wait for a context ends.
void fake_driver_hold(bool is_held) { driver.is_held = is_held; }
const char* fake_driver_waited_for() { return driver.waited_for.c_str(); }

CUresult cuCtxSetCurrent(CUcontext context) {
  current_context = context;
  current_device = context ? context->device : 0;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule*, const void*) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  *function = new CUfunc_st{name};
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const std::lock_guard lock(driver.mutex);
  *stream = new CUstream_st{.id = ++driver.last_stream, .is_blocking = flags == CU_STREAM_DEFAULT};
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  return traced(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize,
                [&] { return wait_for(stream_of(stream)); });
}

CUresult cuStreamQuery(CUstream) {
  return traced(CUPTI_DRIVER_TRACE_CBID_cuStreamQuery, [] { return CUDA_ERROR_NOT_READY; });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void**, void**) {
  const auto body = [&] {
    if (block_x * block_y * block_z > 1'024) return CUDA_ERROR_INVALID_VALUE;
    CUpti_ActivityKernel10 kernel{};
    kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    kernel.name = function->name.c_str();
    kernel.registersPerThread = 32;
    kernel.gridX = int(grid_x), kernel.gridY = int(grid_y), kernel.gridZ = int(grid_z);
    kernel.blockX = int(block_x), kernel.blockY = int(block_y), kernel.blockZ = int(block_z);
    kernel.dynamicSharedMemory = int(shared_bytes);
    if (CUgraph graph = stream_of(stream).capture) {
      graph->kernels.push_back(kernel);
    } else {
      execute(kernel, stream_of(stream));
    }
    return CUDA_SUCCESS;
  };
  return stream ? traced(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, body)
                : traced(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, body,
                         CUPTI_ACTIVITY_KIND_RUNTIME);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  *executable = reinterpret_cast<CUgraphExec>(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return traced(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, [&] {
    for (const auto& kernel : reinterpret_cast<CUgraph>(executable)->kernels) {
      execute(kernel, stream_of(stream));
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return traced(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, [&] {
    if (bytes > capacity_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = driver.next_address;
    driver.next_address += bytes;
    driver.allocations[*address] = bytes;
    report_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION, *address);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return traced(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, [&] {
    report_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE, address);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  *available = *total = capacity_bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr, const void*, size_t bytes) {
  return copy(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2, bytes, true);
}

CUresult cuMemcpyDtoH(void*, CUdeviceptr, size_t bytes) {
  return copy(CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2, bytes, false);
}

CUresult cuMemsetD32(CUdeviceptr, unsigned, size_t words) {
  return traced(CUPTI_DRIVER_TRACE_CBID_cuMemsetD32_v2, [&] {
    CUpti_ActivityMemset4 record{.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = 4 * words};
    record.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    schedule(record, driver.null_stream, record.bytes / 16);
    report(record);
    return CUDA_SUCCESS;
  });
}

// For a test to register as an exit handler.
void fake_driver_launch() {
  cuLaunchKernel(new CUfunc_st{"late"}, 100, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
}

}  // extern "C"
