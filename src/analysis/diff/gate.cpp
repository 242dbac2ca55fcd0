#include "analysis/diff/gate.h"

namespace wattline::diff {
namespace {

constexpr double main_kernel_share = 0.03;
constexpr double main_other_share = 0.1;

// Of one side's kernels without collectives, its recorded kernels, its longest range or step, and
// its meters.
struct Wholes {
  double kernels = 0;
  double recorded = 0;
  double host = 0;
  double joules = 0;

  Wholes(const std::vector<ComparedRow>& rows, double ComparedFigure::* side) {
    for (const ComparedRow& row : rows) {
      const double time = row.figure.*side;
      if (row.subject == Subject::all_kernels) kernels = time;
      if (row.subject == Subject::energy) joules = row.figure.*side;
      if (row.subject == Subject::recorded_kernel) recorded += time;
      if (row.subject == Subject::span || row.subject == Subject::step) host = std::max(host, time);
    }
  }

  [[nodiscard]] double least_gated(Subject subject) const {
    switch (subject) {
      case Subject::replaced_kernels:
      case Subject::kernel: return main_kernel_share * kernels;
      case Subject::recorded_kernel: return main_kernel_share * std::max(recorded, kernels);
      case Subject::copy: return main_other_share * kernels;
      case Subject::step: return main_other_share * std::max(recorded, kernels);
      case Subject::span: return main_other_share * std::max({host, recorded, kernels});
      default: return 0;
    }
  }
};

// The time that kernels saved, where they are of the kind asked for.
template <typename Counts>
double time_saved(const std::vector<ComparedRow>& rows, Counts counts) {
  double saved = 0;
  for (const ComparedRow& row : rows) {
    if (counts(row)) saved += std::max(row.figure.before - row.figure.after, 0.0);
  }
  return saved;
}

// What outliers added to the kernels' totals beyond their changes.
double time_of_outliers(const std::vector<ComparedRow>& rows) {
  double added = 0;
  for (const ComparedRow& row : rows) {
    if (row.subject != Subject::kernel || row.is_collective || !row.figure.change) continue;
    added += row.figure.after - row.figure.before * (1 + row.figure.change->estimate);
  }
  return std::max(added, 0.0);
}

// `excused` is the part of the rise that other rows account for.
void hold(ComparedFigure& figure, double limit, double excused) {
  if (figure.gate == Gate::ungated) return;
  const double allowed = limit + excused / figure.before + 1e-9;
  if (figure.change->estimate > allowed) {
    figure.gate = figure.change->is_rise() ? Gate::failed : Gate::unsure;
  } else if (figure.after / figure.before - 1 > allowed) {
    figure.gate = Gate::unsure;
  }
}

}  // namespace

std::size_t choose_gated(std::vector<ComparedRow>& rows) {
  const Wholes before(rows, &ComparedFigure::before);
  const Wholes after(rows, &ComparedFigure::after);
  std::size_t gated = 0;
  const auto choose = [&](ComparedFigure& figure) {
    if (figure.before <= 0 || figure.after <= 0) return;
    figure.gate = Gate::passed;
    ++gated;
  };
  for (ComparedRow& row : rows) {
    if (row.figure.before < before.least_gated(row.subject) &&
        row.figure.after < after.least_gated(row.subject)) {
      continue;
    }
    choose(row.figure);
    if (!row.joules || row.is_collective) continue;
    // A span that mostly waits has little above idle, and that little is noise.
    const bool is_on_host = row.subject == Subject::span || row.subject == Subject::step;
    if (!is_on_host || row.joules->before >= main_other_share * before.joules ||
        row.joules->after >= main_other_share * after.joules) {
      choose(*row.joules);
    }
  }
  return gated;
}

void apply_limit(std::vector<ComparedRow>& rows, double limit_percent) {
  const double limit = limit_percent / 100;
  const auto by_fewer_launches = [&](Subject subject, bool with_vanished) {
    return time_saved(rows, [&](const ComparedRow& row) {
      return row.subject == subject &&
             (row.has_vanished() ? with_vanished : row.launches_change < 0);
    });
  };
  const double moved = by_fewer_launches(Subject::kernel, true);
  const double moved_recorded = by_fewer_launches(Subject::recorded_kernel, true);
  const double moved_to_new = by_fewer_launches(Subject::kernel, false);
  const double saved_computing =
      time_saved(rows, [](const ComparedRow& row) { return row.subject == Subject::all_kernels; });
  const double of_outliers = time_of_outliers(rows);
  for (ComparedRow& row : rows) {
    double excused = row.subject == Subject::step ? of_outliers : 0;
    const double of_more_launches = std::max(row.launches_change, 0.0) * row.figure.before;
    if (row.subject == Subject::kernel) excused = std::min(moved, of_more_launches);
    if (row.subject == Subject::recorded_kernel)
      excused = std::min(moved_recorded, of_more_launches);
    if (row.subject == Subject::added_kernels || row.subject == Subject::replaced_kernels) {
      excused = moved_to_new;
    }
    // A rank that computes faster waits longer for the others.
    if (row.is_collective) excused += saved_computing;
    hold(row.figure, limit, excused);
    if (row.joules && row.figure.before > 0) {
      hold(*row.joules, limit, excused / row.figure.before * row.joules->before);
    }
  }
}

}  // namespace wattline::diff
