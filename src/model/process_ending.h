// What a collector learnt of a process that did not exit with status 0. It travels as the
// properties of a mark on the process's own track, after the unfinished ends of the spans that were
// open.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/measurement.h"

namespace wattline {

inline constexpr std::string_view process_ended = "process ended";

// The other marks of that track. Only a process that has a group or a collective gets them, and
// they have no properties.
inline constexpr std::string_view process_finished = "process finished";  // With status 0.
inline constexpr std::string_view process_stopped = "process stopped";    // Up to a second before.
inline constexpr std::string_view process_continued = "process continued";
inline constexpr std::string_view process_switched_off = "recording switched off";

constexpr bool is_process_state(std::string_view mark) {
  return mark == process_finished || mark == process_stopped || mark == process_continued ||
         mark == process_switched_off;
}

struct ProcessEnding {
  // With neither of these it ran no exit handlers, and the system did not say why.
  std::optional<std::int64_t> exit_status;
  std::optional<std::int64_t> signal;
  bool is_command = false;       // So the source's exit status is its own.
  bool oom_killer_ran = false;   // In its cgroup, just before.
  bool gpu_not_flushed = false;  // Its last GPU work may not have been handed over, or not traced.
  bool is_undated = false;       // Nobody saw it end, and the mark is at when it was last seen.
  std::optional<std::int64_t> undelivered_records;
  std::optional<std::int64_t> resident_bytes;  // Up to a second before.
  std::optional<std::int64_t> cgroup_limit_bytes;
  // These tell it from the processes that had its track before.
  std::optional<std::int64_t> pid;
  std::optional<std::int64_t> began_after_ns;

  // Healthy programs run helpers that fail, and stop their workers with the polite signals.
  [[nodiscard]] bool is_violent() const;
  // "was killed by SIGTERM"
  [[nodiscard]] std::string in_words() const;
  // A shell gives 128 plus the number of a signal.
  void take_shell_status(int status);

  [[nodiscard]] std::vector<Property> properties() const;
  // Passes over what it does not know, and over values that make no sense.
  static ProcessEnding from(const std::vector<Property>& properties);
};

}  // namespace wattline
