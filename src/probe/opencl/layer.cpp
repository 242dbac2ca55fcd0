// The functions through which an OpenCL loader takes on a layer and lets it go.
#include <CL/cl_layer.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "probe/first_copy.h"
#include "probe/guard.h"
#include "probe/opencl/hooks.h"
#include "probe/opencl/tracer.h"

namespace wattline::probe::opencl {
namespace {

constexpr cl_uint table_entries = sizeof(cl_icd_dispatch) / sizeof(void*);

constinit cl_icd_dispatch layer{};
constinit std::atomic<bool> is_installed{false};

// The service thread calls into the loader, so a dlclose by the program must not unmap it.
void keep_loaded(void* function) {
  Dl_info found{};
  if (dladdr(function, &found) != 0) {
    dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

cl_int install(cl_uint entries, const cl_icd_dispatch& below) {
  if (!Tracer::get()) return CL_INVALID_OPERATION;
  // A hook cannot tell which loader called it, and each loader has its own drivers and layers.
  if (is_installed.exchange(true)) {
    guarded([] {
      Process::get()->note("opencl_partial",
                           "The program holds two OpenCL loaders, and only the first is traced.");
    });
    return CL_INVALID_OPERATION;
  }
  std::memcpy(&driver, &below, std::min(entries, table_entries) * sizeof(void*));
  keep_loaded(reinterpret_cast<void*>(driver.clGetEventInfo));
  layer = driver;
  hook_queues(layer);
  hook_commands(layer);
  hook_calls(layer);
  hook_memory(layer);
  hook_extensions(layer);
  return CL_SUCCESS;
}

// An error makes the loader go on without this layer.
cl_int initialise(cl_uint entries, const cl_icd_dispatch* below, cl_uint* entries_out,
                  const cl_icd_dispatch** layer_out) {
  if (!below || !entries_out || !layer_out) return CL_INVALID_VALUE;
  if (const cl_int result = install(entries, *below)) return result;
  *entries_out = std::min(entries, table_entries);
  *layer_out = &layer;
  return CL_SUCCESS;
}

}  // namespace
}  // namespace wattline::probe::opencl

extern "C" [[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info param_name,
                                                                size_t param_value_size,
                                                                void* param_value,
                                                                size_t* param_value_size_ret) {
  constexpr cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (param_name != CL_LAYER_API_VERSION || (param_value && param_value_size < sizeof version)) {
    return CL_INVALID_VALUE;
  }
  if (param_value) std::memcpy(param_value, &version, sizeof version);
  if (param_value_size_ret) *param_value_size_ret = sizeof version;
  return CL_SUCCESS;
}

extern "C" [[gnu::visibility("default")]] cl_int clInitLayer(
    cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
    const cl_icd_dispatch** layer_dispatch_ret) {
  WATTLINE_FORWARD(clInitLayer, num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret);
  return wattline::probe::opencl::initialise(num_entries, target_dispatch, num_entries_ret,
                                             layer_dispatch_ret);
}

// Newer loaders refuse a layer that lacks these two. Older headers lack `cl_layer_properties`,
// which is another name for `cl_properties`.
extern "C" [[gnu::visibility("default")]] cl_int clInitLayerWithProperties(
    cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
    const cl_icd_dispatch** layer_dispatch_ret, const cl_properties* /*properties*/) {
  return clInitLayer(num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret);
}

extern "C" [[gnu::visibility("default")]] cl_int clDeinitLayer() {
  WATTLINE_FORWARD(clDeinitLayer);
  wattline::probe::opencl::Tracer::close();
  return CL_SUCCESS;
}
