// Like the libnvidia-ml of the CUDA toolkit, which is only meant to be linked against.
#include <nvml.h>

#include <cstdio>

extern "C" nvmlReturn_t nvmlInit_v2() {
  std::puts("WARNING: libnvidia-ml.so in GDK package is a stub library");
  return NVML_ERROR_DRIVER_NOT_LOADED;
}
