// The collectives, sends and receives at which a job was stuck when its recordings ended.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/rank_progress.h"

namespace wattline {

enum class HangKind : std::uint8_t {
  not_entered,  // By some of the members.
  mismatch,     // They entered different operations.
  all_entered,
  unknown,      // All of whom anything is known have entered.
  rank_lost,    // One ended, and the others did not wait for long.
  all_waiting,  // In sends and receives, for each other.
};
inline constexpr std::array<std::string_view, 6> hang_kind_names{
    "not_entered", "mismatch", "all_entered", "unknown", "rank_lost", "all_waiting"};

enum class Attendance : std::uint8_t { entered, not_entered, unknown };
inline constexpr std::array<std::string_view, 3> attendance_names{"entered", "not_entered",
                                                                  "unknown"};

// A member of the group that has a recording. Its times are on that recording's clock.
struct HangRank {
  std::int64_t rank = 0;
  std::size_t source = 0;
  const RankProgress* progress = nullptr;  // In that source's `rank_progress`.
  Attendance attendance = Attendance::unknown;
  std::string why_unknown;
  std::optional<CollectivePart> part;  // If it entered, and that record is still held.
  std::optional<Nanos> waited_ns;      // Unless it has left the collective, or never entered.
  // It did not enter, or may not have, or was stopped, or ended first, or differs from most.
  bool is_suspect = false;
  bool is_in_doubt = false;               // A suspect, but the cause may as well be another rank.
  std::optional<std::int64_t> peer;       // Of the send or receive in which it waits, if known.
  std::string ending;                     // In plain words. Empty if it ran on.
  std::vector<NamedInterval> open_spans;  // While the others waited, the outermost first.
  std::optional<std::size_t> waits_in;    // Of a suspect: an index into `Hangs::all`.

  [[nodiscard]] bool is_cause() const {
    return is_suspect && !is_in_doubt && !waits_in && attendance != Attendance::unknown;
  }
};

struct Hang {
  HangKind kind = HangKind::unknown;
  std::string job;    // Empty if unknown.
  std::string group;  // Empty if unknown.
  SharedText operation;
  std::uint32_t sequence = 0;  // 0 if only kernels show it.
  Nanos waited_ns = 0;         // The longest wait,
  Nanos since = 0;             // and its start,
  std::size_t source = 0;      // on the clock of this source.
  bool is_ongoing = false;     // That rank still waited where its recording ends.
  // Its ranks are those that wait in sends and receives, as `entered`, and all that they wait for.
  bool is_pairwise = false;
  std::vector<HangRank> ranks;
  std::vector<std::int64_t> unrecorded_ranks;
  std::size_t unnamed_ranks = 0;  // Members with no recording, of whom only the number is known.
  // The suspects that wait for nobody, here or in the hangs to which this one leads.
  std::vector<std::int64_t> root_ranks;
  bool is_in_cycle = false;

  [[nodiscard]] std::vector<std::int64_t> ranks_with(Attendance attendance) const {
    std::vector<std::int64_t> found;
    for (const HangRank& each : ranks) {
      if (each.attendance == attendance) found.push_back(each.rank);
    }
    return found;
  }
  [[nodiscard]] bool follows_another() const {
    return std::ranges::any_of(
        ranks, [](const HangRank& each) { return each.waits_in && !each.is_in_doubt; });
  }
};

struct Hangs {
  std::vector<Hang> all;  // Those that follow from another come last.
};

}  // namespace wattline
