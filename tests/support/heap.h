#pragma once

#include <malloc.h>

#include <cstdint>

namespace wattline {

// The bytes that are allocated and not freed. A sanitizer has a heap of its own, which this misses.
inline std::int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

}  // namespace wattline
