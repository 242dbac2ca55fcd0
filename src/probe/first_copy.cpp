#include "probe/first_copy.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "probe/guard.h"
#include "probe/levels.h"
#include "probe/process.h"
#include "wattline/c/base.h"

// Only other copies call this.
extern "C" [[gnu::visibility("default")]] void wattline_share_epoch(std::uint32_t* word) {
  wattline::probe::share_epoch(*word);
}

namespace wattline::probe {

constinit void* first_copy = nullptr;

namespace {

// In the order in which they were loaded.
std::vector<std::string> loaded_copies() {
  std::vector<std::string> paths;
  const auto visit = [](dl_phdr_info* object, std::size_t, void* found) {
    const std::string_view path = object->dlpi_name;
    if (path.find("libwattline", path.rfind('/') + 1) != std::string_view::npos) {
      guarded([&] { static_cast<std::vector<std::string>*>(found)->emplace_back(path); });
    }
    return 0;
  };
  dl_iterate_phdr(visit, &paths);
  return paths;
}

void find_first_copy() {
  Dl_info ours{};
  dladdr(reinterpret_cast<void*>(&loaded_copies), &ours);
  for (const std::string& path : loaded_copies()) {
    if (ours.dli_fname && path == ours.dli_fname) break;
    void* copy = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    void* share = copy ? dlsym(copy, "wattline_share_epoch") : nullptr;
    dlerror();  // The program must not find our message there.
    // A library that only depends on a copy gives that one's symbol.
    Dl_info found{};
    if (!share || dladdr(share, &found) == 0 || path != found.dli_fname) continue;
    first_copy = copy;
    return reinterpret_cast<decltype(&wattline_share_epoch)>(share)(&wattline_epoch);
  }
}

[[gnu::constructor]] void on_load() {
  guarded(find_first_copy);
  // Under `wattline run`, the first call then attaches and learns the level.
  if (!first_copy && secure_getenv(channel::session_variable)) open_gate();
}

}  // namespace

void* find_in_first_copy(const char* name, std::atomic<void*>& known) noexcept {
  if (!known) known = dlsym(first_copy, name);
  return known;
}

}  // namespace wattline::probe
