#include "probe/first_copy.h"

#include <dlfcn.h>

namespace wattline::probe {

constinit void* first_copy = nullptr;

void* find_in_first_copy(const char* name, std::atomic<void*>& known) noexcept {
  if (!known) known = dlsym(first_copy, name);
  return known;
}

}  // namespace wattline::probe
