#pragma once

#include <sys/resource.h>

// The most memory that this process has had resident.
inline long peak_kib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}
