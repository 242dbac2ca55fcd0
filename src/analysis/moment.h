#pragma once

#include <string>

#include "model/nanos.h"

namespace wattline::analysis {

// A moment as a user gives it: an offset from the start of each source, or a Unix time.
struct Moment {
  Nanos value = 0;
  bool absolute = false;

  [[nodiscard]] Nanos in_source_starting(Nanos start) const {
    return absolute ? value : start + value;
  }
};

// Reads a value such as "1.5s" or "200ms", exactly. Without a unit it is seconds. Ten years or more
// is a Unix time, and a bare number of 18 digits or more is one in nanoseconds, as the JSON report
// prints them. Throws an Error.
Moment parse_moment(const std::string& text);

}  // namespace wattline::analysis
