// What changed between two sets of runs. Every form of `diff` renders this and nothing else.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "model/run_profile.h"

namespace wattline {

// What the figures of a comparison are of.
enum class Basis : std::uint8_t {
  step,
  run,
  scaled_run,  // AFTER's figures are scaled to the length of BEFORE.
};

enum class Gate : std::uint8_t {
  ungated,
  passed,
  unsure,  // Above the limit, and within the noise.
  failed,
};

// A relative change: 0.1 is a tenth more.
struct Change {
  double estimate = 0;
  double low = 0;  // The bounds that noise leaves. `high` may be infinite.
  double high = 0;

  [[nodiscard]] bool is_rise() const { return low > 0; }
  [[nodiscard]] bool is_fall() const { return high < 0; }
};

// Nanoseconds, joules or bytes, on the comparison's basis.
struct ComparedFigure {
  double before = 0;
  double after = 0;
  // It leaves out outliers and what only the longer run has, so it may differ from the two above.
  // Empty unless both are above zero.
  std::optional<Change> change{};
  Gate gate = Gate::ungated;

  [[nodiscard]] bool differs_from_totals() const {
    return change && std::abs((1 + change->estimate) * before / after - 1) > 0.01;
  }
};

struct ComparedRow {
  Subject subject = Subject::kernel;
  RowKey key{};
  ComparedFigure figure{};  // Time, unless the subject is energy or memory.
  std::optional<ComparedFigure> joules{};
  double launches_before = 0;
  double launches_after = 0;
  // The part of the change that came from the number of launches. The rest came from their length.
  double launches_change = 0;
  bool is_collective = false;
  bool is_estimate = false;

  [[nodiscard]] bool is_of_whole_run() const { return subject < Subject::kernel; }
  [[nodiscard]] bool is_new() const { return !is_of_whole_run() && launches_before == 0; }
  [[nodiscard]] bool has_vanished() const { return !is_of_whole_run() && launches_after == 0; }
  [[nodiscard]] bool has_gate(Gate gate) const {
    return figure.gate == gate || (joules && joules->gate == gate);
  }
};

struct ComparedSide {
  std::string path;
  std::size_t runs = 0;
  std::size_t ranks = 0;  // In a run, and at least 1.
  double steps = 0;       // Of one rank in one run.
};

struct Comparison {
  std::array<ComparedSide, 2> sides;  // Before and after.
  std::vector<std::string> grouped_by;
  Basis basis = Basis::run;
  bool is_per_rank = false;
  double length_ratio = 1;  // Of AFTER to BEFORE, as the basis has it.
  std::optional<double> limit_percent;
  std::vector<ComparedRow> rows;  // By subject, and then the largest difference first.
  std::vector<Note> notes;
  std::string why_incomparable;  // Empty if the runs could be compared.

  [[nodiscard]] bool fails() const {
    const auto failed = [](const ComparedRow& row) { return row.has_gate(Gate::failed); };
    return limit_percent && (!why_incomparable.empty() || std::ranges::any_of(rows, failed));
  }
};

}  // namespace wattline
