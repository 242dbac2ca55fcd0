#include "formats/meter/row_times.h"

#include <fmt/core.h>

#include <cmath>

#include "formats/meter/bounds.h"
#include "model/error.h"

namespace wattline::meter {

// A spreadsheet's count of days, or Unix time in seconds, milliseconds, microseconds or
// nanoseconds. For this century their ranges do not overlap.
std::optional<Timestamp> RowTimes::from_count(std::string_view cell, std::uint64_t line) {
  const std::optional<Number> number = numbers_.read(cell, 0, line);
  if (!number || !number->unit.empty() || number->value < 0) return std::nullopt;
  const auto [whole, fraction] = number->magnitude;
  if (whole == 0 && fraction > 0) return Timestamp{.date = Timestamp::Date::missing};
  if (whole >= 36'526 && whole < 73'051) {
    constexpr Nanos days_to_1970 = 25'569;
    const Nanos milliseconds = (static_cast<Nanos>(whole) - days_to_1970) * 86'400'000 +
                               std::llround(fraction * 86'400'000);
    return Timestamp{.wall = milliseconds * millisecond,
                     .decimals = std::max(-number->last_place - 5, 0)};
  }
  int decimals = -number->last_place;
  for (Nanos unit = second; unit > 0; unit /= 1'000, decimals += 3) {
    const std::uint64_t seconds = whole / (second / unit);
    if (seconds < 946'684'800 || seconds >= 4'102'444'800) continue;
    // A double holds a Unix time to the microsecond.
    const Nanos rest = std::llround(fraction * static_cast<double>(unit) / microsecond);
    return Timestamp{.wall = static_cast<Nanos>(whole) * unit + rest * microsecond,
                     .east_of_utc = 0,
                     .decimals = std::max(decimals, 0)};
  }
  return std::nullopt;
}

std::optional<Moment> RowTimes::from_timestamp(std::string_view cell, std::uint64_t line) {
  std::optional<Timestamp> stamp;
  if (cell.find(':') == std::string_view::npos) stamp = from_count(cell, line);
  if (!stamp) stamp = timestamps_.read(cell);
  if (!stamp) return std::nullopt;
  if (stamp->date == Timestamp::Date::ambiguous && stamp->decimals > 0) {
    throw Error(
        fmt::format("the date at line {} ({}) could be read in more than one order. Write dates as "
                    "2024-01-31, with the year first and in full.",
                    line, excerpt(cell)));
  }
  if (stamp->date == Timestamp::Date::missing) {
    dateless_.add(line, cell);
  } else if (stamp->decimals == 0) {
    fractionless_.add(line, cell);
  } else {
    dateless_.count = fractionless_.count = 0;
    ++sound_;
  }
  // A program that drops a fraction of zero does so for every GPU of that poll.
  check(limits::devices);
  if (stamp->date != Timestamp::Date::known) return std::nullopt;
  has_milliseconds_ |= stamp->decimals >= 3;
  has_fraction_ |= stamp->wall % second != 0;
  if (stamp->east_of_utc) return Moment{stamp->wall - *stamp->east_of_utc};
  are_local_ = true;
  const std::optional<Moment> moment = zone_.moment_of(stamp->wall);
  if (!moment) {
    throw Error(fmt::format(
        "the time at line {} ({}) does not exist in this time zone, whose clocks skipped it. Set "
        "TZ to the zone of the machine that wrote the log.",
        line, excerpt(cell)));
  }
  return moment;
}

std::optional<Moment> RowTimes::from_nanoseconds(std::string_view cell, std::uint64_t line) {
  const std::optional<Number> number = numbers_.read(cell, 0, line);
  if (!number || !number->unit.empty() || number->value < 0 ||
      number->magnitude.whole >= end_of_time) {
    return std::nullopt;
  }
  const auto time = static_cast<Nanos>(number->magnitude.whole);
  has_milliseconds_ |= number->last_place <= 6;
  has_fraction_ |= time % second != 0;
  return Moment{time};
}

void RowTimes::check(std::uint64_t tolerated) const {
  constexpr std::string_view format = "In a spreadsheet, format them as yyyy-mm-dd hh:mm:ss.000.";
  if (dateless_.count > tolerated) {
    throw Error(fmt::format("its timestamps have lost their dates, from {}. {} {}", dateless_.first,
                            use_original, format));
  }
  if (fractionless_.count > tolerated) {
    throw Error(fmt::format("its timestamps have lost their fractions of a second, from {}. {} {}",
                            fractionless_.first, use_original, format));
  }
}

void RowTimes::finish() const { check(sound_); }

}  // namespace wattline::meter
