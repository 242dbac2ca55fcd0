// What this folder's tests share.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "formats/meter/reader.h"
#include "model/error.h"

namespace wattline::meter {

using Doubles = std::vector<double>;
using Times = std::vector<Nanos>;

// 2023-07-14 10:00:00 UTC, by `date -u -d '2023-07-14 10:00' +%s`.
inline constexpr Nanos ten_o_clock = 1'689'328'800 * second;

inline MeterLog log_of(std::string_view text, const char* zone = "UTC0") {
  setenv("TZ", zone, 1);
  MemoryInput input(text);
  return read_log(input);
}

// As nvidia-smi spells a time so long after ten o'clock.
inline std::string stamp(int milliseconds) {
  return fmt::format("2023/07/14 10:{:02}:{:02}.{:03}", milliseconds / 60'000,
                     milliseconds / 1'000 % 60, milliseconds % 1'000);
}

inline Doubles values_of(const MeterLog& log, SensorUse use, std::size_t device = 0) {
  Doubles values;
  for (const Poll& poll : log.devices.at(device)[use]) values.push_back(poll.value);
  return values;
}

inline Doubles watts_of(const MeterLog& log, std::size_t device = 0) {
  return values_of(log, SensorUse::power, device);
}

inline Times times_of(const MeterLog& log) {
  Times times;
  for (const Poll& poll : log.devices.at(0)[SensorUse::power]) times.push_back(poll.time);
  return times;
}

inline std::string note_of(const MeterLog& log, std::string_view code) {
  for (const Note& note : log.notes) {
    if (note.code == code) return note.text;
  }
  return "";
}

inline testing::AssertionResult is_refused(std::string_view text, std::string_view cause,
                                           const char* zone = "UTC0") {
  try {
    log_of(text, zone);
  } catch (const Error& error) {
    const bool has_cause = std::string_view(error.what()).find(cause) != std::string_view::npos;
    return testing::AssertionResult(has_cause) << error.what();
  }
  return testing::AssertionFailure() << "it was read";
}

}  // namespace wattline::meter
