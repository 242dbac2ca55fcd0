// Lists the process's shared objects. Safe while other threads load, unload and fork.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace wattline::probe::cuda {

struct CloseHandle {
  void operator()(void* handle) const { dlclose(handle); }
};
using Handle = std::unique_ptr<void, CloseHandle>;

struct LoadedObject {
  std::string path;  // Empty for the program itself.
  std::uintptr_t base;
  std::span<const Elf64_Phdr> segments;
  Handle handle;  // Keeps it loaded.
};

// The objects are fully relocated. `is_wanted` runs under the loader's lock, so it must be quick.
std::vector<LoadedObject> hold_objects(bool (*is_wanted)(const dl_phdr_info&));

struct LoaderCounts {
  unsigned long long loads = 0;
  unsigned long long unloads = 0;
};

LoaderCounts loader_counts();

// The CUDA driver, if the program has loaded it. It then stays loaded.
void* loaded_driver();

}  // namespace wattline::probe::cuda
