#include "probe/cuda/loaded_objects.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

#include "probe/guard.h"

namespace wattline::probe::cuda {
namespace {

// glibc does not reset dl_iterate_phdr's lock in a forked child, whose next dlopen would wait for
// it for ever. So a fork waits for our walks. Nothing else runs under this mutex: dlopen could be
// waiting for a constructor that forks.
std::timed_mutex walking;
constinit thread_local bool fork_holds_walking = false;

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(
      // Bounded, since the forking thread may itself hold the lock that a walk waits for.
      [] { fork_holds_walking = walking.try_lock_for(std::chrono::seconds(2)); },
      [] {
        if (fork_holds_walking) walking.unlock();
      },
      [] { std::construct_at(&walking); });
}

// Stops when `visit` returns false.
template <typename Visit>
void for_each_object(Visit visit) {
  const std::lock_guard lock(walking);
  const int outcome = dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* context) noexcept {
        bool goes_on = false;
        if (!guarded([&] { goes_on = (*static_cast<Visit*>(context))(*info); })) return -1;
        return goes_on ? 0 : 1;
      },
      &visit);
  if (outcome < 0) throw std::bad_alloc();
}

}  // namespace

std::vector<LoadedObject> hold_objects(bool (*is_wanted)(const dl_phdr_info&)) {
  std::vector<LoadedObject> objects;
  for_each_object([&](const dl_phdr_info& info) {
    if (is_wanted(info)) objects.push_back({.path = info.dlpi_name});
    return true;
  });
  for (LoadedObject& object : objects) {
    // An object is listed before it is relocated. This waits for that.
    const char* path = object.path.empty() ? nullptr : object.path.c_str();
    object.handle.reset(dlopen(path, RTLD_LAZY | RTLD_NOLOAD));
  }
  dlerror();  // The program must not find our message there.

  // Only now can their addresses no longer change.
  for_each_object([&](const dl_phdr_info& info) {
    const auto object = std::ranges::find(objects, info.dlpi_name, &LoadedObject::path);
    if (object != objects.end() && object->handle && object->segments.empty()) {
      object->base = info.dlpi_addr;
      object->segments = {info.dlpi_phdr, info.dlpi_phnum};
    }
    return true;
  });
  std::erase_if(objects, [](const LoadedObject& object) { return object.segments.empty(); });
  return objects;
}

LoaderCounts loader_counts() {
  LoaderCounts counts;
  for_each_object([&](const dl_phdr_info& info) {
    counts = {info.dlpi_adds, info.dlpi_subs};
    return false;
  });
  return counts;
}

// Looking for a library that is not loaded searches the disk, so it is done once for each load.
void* loaded_driver() {
  static constinit std::atomic<void*> driver{nullptr};
  static constinit std::atomic<unsigned long long> loads_seen{0};
  if (driver) return driver;
  const unsigned long long loads = loader_counts().loads;
  if (loads != loads_seen) {
    if (void* found = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) driver = found;
    dlerror();  // The program must not find our message there.
    loads_seen = loads;
  }
  return driver;
}

}  // namespace wattline::probe::cuda
