#include "analysis/moment.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "model/error.h"

namespace wattline::analysis {

Moment parse_moment(const std::string& text) {
  struct Unit {
    std::string_view name;
    Nanos nanos;
  };
  static constexpr std::array<Unit, 8> units{{{"", second},
                                              {"ns", 1},
                                              {"us", microsecond},
                                              {"ms", millisecond},
                                              {"s", second},
                                              {"m", 60 * second},
                                              {"min", 60 * second},
                                              {"h", 3'600 * second}}};
  // A long double holds every 64-bit integer.
  long double number = -1;
  const char* end = text.data() + text.size();
  const char* suffix = std::from_chars(text.data(), end, number, std::chars_format::fixed).ptr;
  const auto* unit = std::ranges::find(units, std::string_view(suffix, end), &Unit::name);
  if (unit != units.end() && !(suffix == end && number >= 1e17L)) number *= unit->nanos;
  if (unit == units.end() || !(number >= 0 && number < end_of_time)) {
    throw Error("'" + text + "' is not a time: give one from the start, such as 1.5s or 200ms " +
                "(units: ns, us, ms, s, min, h)");
  }
  const Nanos nanos = std::llround(number);
  return {nanos, nanos >= second * 3'600 * 24 * 3'650};
}

}  // namespace wattline::analysis
