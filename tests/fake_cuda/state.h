// What the files of the fake driver share.
#pragma once

#include <cuda.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "tool.h"

struct CUctx_st {
  CUdevice device;
  bool is_primary;
  unsigned long long id = 0;  // 0 while it does not exist.
};
struct CUfunc_st {
  std::string name;
};
struct CUgraph_st {
  std::vector<CUpti_ActivityKernel10> kernels;
};
struct CUstream_st {
  std::uint32_t id = 7;
  std::uint64_t last_start = 0;
  std::uint64_t last_end = 0;
  std::uint64_t busy_ns = 0;  // The clock of its events, which stands still while it is idle.
  bool is_blocking = true;
  bool is_stalled = false;  // An event that is recorded meanwhile does not complete.
  bool is_planned = false;  // Its work follows on without a gap, whenever it was launched.
  CUgraph capture = nullptr;
  CUstreamCaptureMode capture_mode{};
  pthread_t captured_by{};
  bool is_capture_ruined = false;
};

namespace fake {

struct Driver {
  std::recursive_mutex mutex;
  std::atomic<FakeTool> tool{nullptr};
  std::atomic<bool> is_ready{false};
  pid_t started_in = 0;
  std::vector<int> visible{0, 1, 2, 3};
  std::uint32_t last_correlation = 0;
  std::uint32_t last_stream = 7;
  CUstream_st null_stream;
  CUresult sticky_error = CUDA_SUCCESS;
  std::map<CUdeviceptr, std::size_t> allocations;
  CUdeviceptr next_address = 0x1000;
  std::array<CUctx_st, 4> primaries{{{0, true}, {1, true}, {2, true}, {3, true}}};
  std::map<CUdevice, int> primary_holders;
  unsigned long long last_context = 0;
  std::set<CUstream> capturing;
  std::string waited_for;  // A digit for each wait on a primary context, a letter for another.
  std::atomic<bool> is_held{false};
};

inline Driver& driver = *new Driver;  // Never destroyed: calls can come during exit.
inline thread_local std::uint32_t current_device = 0;
inline thread_local CUcontext current_context = nullptr;

inline std::uint64_t now() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

template <typename Record>
void report(const Record& record) {
  if (const FakeTool tool = driver.tool) tool(record.kind, &record, sizeof record);
}

// As in CUPTI, a call's record follows those of the work that it submitted.
template <typename Body>
CUresult traced(CUpti_CallbackId id, Body body,
                CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_DRIVER) {
  thread_local const std::uint32_t thread = gettid();
  const std::lock_guard lock(driver.mutex);
  CUpti_ActivityAPI call{kind, id, now(), 0, 0, thread, ++driver.last_correlation};
  const CUresult result = driver.sticky_error != CUDA_SUCCESS ? driver.sticky_error : body();
  call.returnValue = result;
  call.end = now();
  report(call);
  return result;
}

inline CUstream_st& stream_of(CUstream stream) {
  thread_local CUstream_st own{.id = 2};
  if (stream == CU_STREAM_PER_THREAD) return own;
  return stream && stream != CU_STREAM_LEGACY ? *stream : driver.null_stream;
}

}  // namespace fake
