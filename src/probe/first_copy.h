// A process has one probe. It may load two copies of the library, as when a wheel's lies beside the
// one that `wattline run` injects, and the later one then passes every call on to the first. The
// exported functions only ever grow in number, so copies of different releases can do this too.
#pragma once

#include <atomic>

namespace wattline::probe {

// The loader's handle of the first copy. Null in that copy itself.
extern constinit void* first_copy __attribute__((visibility("hidden")));

// Null if the first copy is older than that function.
void* find_in_first_copy(const char* name, std::atomic<void*>& known) noexcept;

}  // namespace wattline::probe

// The first statement of every exported function.
#define WATTLINE_FORWARD(function, ...)                                             \
  do {                                                                              \
    if (::wattline::probe::first_copy) [[unlikely]] {                               \
      static constinit std::atomic<void*> known{nullptr};                           \
      if (void* target = ::wattline::probe::find_in_first_copy(#function, known)) { \
        return reinterpret_cast<decltype(&(function))>(target)(__VA_ARGS__);        \
      }                                                                             \
    }                                                                               \
  } while (false)
