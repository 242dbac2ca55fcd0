#include "formats/diff/wording.h"

#include <fmt/core.h>

#include "formats/diff/render.h"
#include "formats/encoding/encoding.h"
#include "formats/text/tables.h"
#include "formats/text/units.h"
#include "model/estimates.h"

namespace wattline::diff {
namespace {

using Rows = std::vector<const ComparedRow*>;

std::string percent(double change) {
  if (change >= 9.995) return fmt::format("x{:.3g}", 1 + change);
  return std::abs(change) < 0.0005 ? "0.0%" : fmt::format("{:+.1f}%", 100 * change);
}

std::string amount(const ComparedRow& row, double value, bool of_joules) {
  if (of_joules || row.subject == Subject::energy) return text::joules(value);
  if (row.subject == Subject::memory) return text::size(rounded(value));
  return (row.is_estimate ? "~" : "") + text::duration(rounded(value));
}

std::string label(const Comparison& comparison, const ComparedRow& row, const std::string& name) {
  std::string group;
  for (std::size_t at = 0; at < row.key.group.size(); ++at) {
    if (row.key.group[at]) {
      group += " " + text::dimension_label(comparison.grouped_by[at], row.key.group[at]);
    }
  }
  for (const Dimension& own : row.key.own) {
    if (std::ranges::count(comparison.grouped_by, own.name) > 0) continue;
    group += " " + text::dimension_label(own.name, own);
  }
  return (group.empty() ? "" : "[" + group.substr(1) + "] ") + (name.empty() ? "(unnamed)" : name);
}

std::string subject_of(const ComparedRow& row) {
  switch (row.subject) {
    case Subject::step: return "A step";
    case Subject::all_kernels: return "All compute kernels";
    case Subject::added_kernels: return "Kernel time with the new kernels";
    case Subject::replaced_kernels: return "New kernels against vanished ones";
    case Subject::energy: return "Energy";
    case Subject::memory: return "Peak memory";
    case Subject::kernel: return row.is_collective ? "Collective" : "Kernel";
    case Subject::recorded_kernel: return "Recorded kernel";
    case Subject::copy: return "Copy";
    case Subject::span: return "Span";
  }
  return "";
}

std::string cause_of(const ComparedRow& row) {
  if (row.is_collective) return " Its time includes waiting for other ranks.";
  if (row.is_of_whole_run()) return "";
  const char* launches = row.subject == Subject::span ? "runs" : "launches";
  if (row.launches_change == 0) return fmt::format(" Its {} are slower.", launches);
  const double each = (1 + row.figure.change->estimate) / (1 + row.launches_change) - 1;
  return fmt::format(" It has {} {} ({} to {}), with {} in the time of each.",
                     row.launches_change > 0 ? "more" : "fewer", launches,
                     text::figure(row.launches_before), text::figure(row.launches_after),
                     percent(each));
}

// Bounds that lie a hundredfold apart say nothing.
bool has_known_noise(const Change& change) { return 1 + change.high < 100 * (1 + change.low); }

std::string bounds(const Change& change) {
  if (!std::isfinite(change.high)) return "noise unknown";
  if (!has_known_noise(change)) return "too few launches to know the noise";
  return fmt::format("{} to {} with noise", percent(change.low), percent(change.high));
}

Finding finding(const Comparison& comparison, const ComparedRow& row, bool of_joules) {
  const ComparedFigure& figure = of_joules ? *row.joules : row.figure;
  const bool is_time =
      !of_joules && row.subject != Subject::energy && row.subject != Subject::memory;
  Finding result{subject_of(row)};
  if (!row.is_of_whole_run()) result.name = label(comparison, row, text::span_name(row.key));
  if (row.subject == Subject::added_kernels || row.subject == Subject::replaced_kernels) {
    const auto heaviest = std::ranges::find_if(comparison.rows, [](const ComparedRow& it) {
      return it.subject == Subject::kernel && it.is_new();
    });
    result.subject += ", chiefly";
    result.name = label(comparison, *heaviest, heaviest->key.name);
  }
  const bool is_per_step = comparison.basis == Basis::step && row.subject != Subject::memory &&
                           row.subject != Subject::step;
  const std::string measure =
      std::string(is_time ? " in time" : "") + (of_joules ? " in joules" : "");
  const std::string amounts =
      fmt::format("from {} to {}{}", amount(row, figure.before, of_joules),
                  amount(row, figure.after, of_joules), is_per_step ? " a step" : "");
  const Change& change = *figure.change;
  // What is above the limit comes first.
  const double of_totals = figure.after / figure.before - 1;
  if (figure.gate == Gate::unsure && of_totals > change.estimate &&
      (figure.differs_from_totals() || 100 * change.estimate <= comparison.limit_percent)) {
    result.change = fmt::format("{}{}, {}, but {} without outliers ({}).", percent(of_totals),
                                measure, amounts, percent(change.estimate), bounds(change));
    return result;
  }
  result.change =
      fmt::format("{}{} ({}), {}{}.{}", percent(change.estimate), measure, bounds(change),
                  figure.differs_from_totals() ? "while with outliers it went " : "", amounts,
                  is_time && figure.gate == Gate::failed ? cause_of(row) : "");
  return result;
}

bool has_moved(const ComparedFigure& figure) {
  return figure.change && (figure.change->is_rise() || figure.change->is_fall());
}

std::string judgement(const ComparedRow& row, const ComparedFigure& figure, bool of_joules) {
  if (figure.gate == Gate::failed) return "FAIL";
  if (figure.gate == Gate::unsure) return "unsure";
  if (!has_moved(figure)) return "-";
  const bool is_rise = figure.change->is_rise();
  if (of_joules || row.subject == Subject::energy || row.subject == Subject::memory) {
    return is_rise ? "more" : "less";
  }
  return is_rise ? "slower" : "faster";
}

std::vector<std::string> figures_of(const ComparedRow& row, bool of_joules) {
  const ComparedFigure& figure = of_joules ? *row.joules : row.figure;
  std::vector<std::string> cells{amount(row, figure.before, of_joules),
                                 amount(row, figure.after, of_joules), "?", "?"};
  if (const std::optional<Change>& change = figure.change) {
    cells[2] = percent(change->estimate) + (figure.differs_from_totals() ? "*" : "");
    // On the side of no change, which is the one that decides.
    const double noise =
        change->estimate >= 0 ? change->estimate - change->low : change->high - change->estimate;
    if (has_known_noise(*change) && noise < 10) cells[3] = fmt::format("{:.1f}%", 100 * noise);
  }
  if (!of_joules) cells.push_back(row.launches_change == 0 ? "-" : percent(row.launches_change));
  cells.push_back(judgement(row, figure, of_joules));
  return cells;
}

class SectionWriter {
 public:
  SectionWriter(const Comparison& comparison, std::size_t most_rows, bool only_changes)
      : comparison_(comparison), most_rows_(most_rows), only_changes_(only_changes) {
    // A name must tell its row from those that are not shown too.
    std::vector<std::string_view> names;
    names.reserve(comparison.rows.size());
    for (const ComparedRow& row : comparison.rows) {
      names.push_back(row.subject == Subject::span ? std::string_view() : row.key.name.str());
    }
    short_names_ = text::short_names(names);
  }

  void add_whole_run() {
    Section section{"The whole run", headings(false), {}, 0, false};
    for (const ComparedRow& row : comparison_.rows) {
      if (!row.is_of_whole_run()) continue;
      text::Cells& cells = section.rows.emplace_back(figures_of(row, false));
      cells.insert(cells.begin(), subject_of(row));
      if (!row.joules || !row.joules->change) continue;
      text::Cells& joules = section.rows.emplace_back(figures_of(row, true));
      joules.insert(joules.end() - 1, "-");
      joules.insert(joules.begin(), subject_of(row) + ", above idle");
    }
    if (!section.rows.empty()) sections.push_back(std::move(section));
  }

  void add_changes(const std::string& title, Subject subject, bool of_joules) {
    const auto stands_out = [&](const ComparedRow* row) {
      const ComparedFigure& figure = of_joules ? *row->joules : row->figure;
      return has_moved(figure) || figure.gate == Gate::unsure;
    };
    Rows rows = chosen([&](const ComparedRow& row) {
      return row.subject == subject && !row.is_new() && !row.has_vanished() &&
             (!of_joules || (row.joules && row.joules->change)) &&
             (!only_changes_ || stands_out(&row));
    });
    std::ranges::stable_partition(rows, stands_out);
    add(title, headings(of_joules), rows,
        [&](const ComparedRow& row) { return figures_of(row, of_joules); });
  }

  void add_one_sided(const std::string& title, bool are_new) {
    const Rows rows =
        chosen([&](const ComparedRow& row) { return are_new ? row.is_new() : row.has_vanished(); });
    add(title, {"", "kind", "time", "count", "energy"}, rows, [&](const ComparedRow& row) {
      const auto side = are_new ? &ComparedFigure::after : &ComparedFigure::before;
      return text::Cells{subject_of(row), amount(row, row.figure.*side, false),
                         text::figure(are_new ? row.launches_after : row.launches_before),
                         row.joules ? text::joules((*row.joules).*side) : "?"};
    });
  }

  std::vector<Section> sections;

 private:
  static text::Cells headings(bool of_joules) {
    if (of_joules) return {"", "before", "after", "change", "noise", ""};
    return {"", "before", "after", "change", "noise", "count", ""};
  }

  template <typename Test>
  [[nodiscard]] Rows chosen(Test test) const {
    Rows rows;
    for (const ComparedRow& row : comparison_.rows) {
      if (test(row)) rows.push_back(&row);
    }
    return rows;
  }

  template <typename CellsOf>
  void add(const std::string& title, text::Cells headings, const Rows& rows, CellsOf cells_of) {
    if (rows.empty()) return;
    const auto shown = text::first_of(rows, most_rows_);
    Section section{title, std::move(headings), {}, rows.size() - shown.size()};
    for (const ComparedRow* each : shown) {
      const ComparedRow& row = *each;
      const auto at = static_cast<std::size_t>(each - comparison_.rows.data());
      const bool is_span = row.subject == Subject::span;
      text::Cells& cells = section.rows.emplace_back(cells_of(row));
      cells.insert(cells.begin(),
                   label(comparison_, row, is_span ? text::span_name(row.key) : short_names_[at]));
    }
    sections.push_back(std::move(section));
  }

  const Comparison& comparison_;
  std::size_t most_rows_;
  bool only_changes_;
  std::vector<std::string> short_names_;  // One for each row.
};

}  // namespace

std::vector<Finding> findings(const Comparison& comparison, Gate gate) {
  Rows rows;
  for (const ComparedRow& row : comparison.rows) {
    if (row.has_gate(gate)) rows.push_back(&row);
  }
  // Waits, spans and totals follow from the kernels.
  std::ranges::stable_sort(rows, {}, [](const ComparedRow* row) {
    if (row->subject == Subject::added_kernels || row->subject == Subject::replaced_kernels)
      return 1;
    if (row->is_of_whole_run()) return 3;
    return row->is_collective || row->subject == Subject::span ? 2 : 0;
  });
  std::vector<Finding> all;
  for (const ComparedRow* row : rows) {
    if (row->figure.gate == gate) all.push_back(finding(comparison, *row, false));
    if (row->joules && row->joules->gate == gate) all.push_back(finding(comparison, *row, true));
  }
  return all;
}

std::vector<Finding> main_findings(const Comparison& comparison) {
  return findings(comparison, comparison.fails() ? Gate::failed : Gate::unsure);
}

std::string verdict(const Comparison& comparison) {
  if (!comparison.why_incomparable.empty()) {
    return (comparison.limit_percent ? "Failed: cannot compare, since "
                                     : "Cannot compare, since ") +
           comparison.why_incomparable + ".";
  }
  std::size_t rises = 0;
  std::size_t falls = 0;
  std::array<std::size_t, 4> by_gate{};
  for (const ComparedRow& row : comparison.rows) {
    for (const ComparedFigure& figure : {row.figure, row.joules.value_or(ComparedFigure{})}) {
      ++by_gate[static_cast<std::size_t>(figure.gate)];
      rises += figure.change && figure.change->is_rise() ? 1 : 0;
      falls += figure.change && figure.change->is_fall() ? 1 : 0;
    }
  }
  const auto [ungated, passed, unsure, failed] = by_gate;
  if (!comparison.limit_percent) {
    const auto added = std::ranges::count_if(comparison.rows, &ComparedRow::is_new);
    const auto gone = std::ranges::count_if(comparison.rows, &ComparedRow::has_vanished);
    const std::string others =
        added + gone == 0 ? "" : fmt::format(" New: {}. Vanished: {}.", added, gone);
    if (rises + falls == 0) return "No figure changed by more than its noise." + others;
    return fmt::format("{} rose and {} fell by more than noise.{}", text::counted(rises, "figure"),
                       text::number(falls), others);
  }
  const double limit = *comparison.limit_percent;
  const std::string gated = text::counted(passed + unsure + failed, "gated figure");
  if (failed > 0)
    return fmt::format("Failed: {} of {} rose by more than {:g}%.", failed, gated, limit);
  if (unsure == 0) return fmt::format("Passed: none of {} rose by more than {:g}%.", gated, limit);
  return fmt::format("Passed, but {} of {} rose by more than {:g}%, which may be noise.", unsure,
                     gated, limit);
}

std::string describe_side(const ComparedSide& side) {
  std::string shape = side.runs > 1 ? text::counted(side.runs, "run") + " of " : "";
  if (side.ranks > 1) shape += text::counted(side.ranks, "rank") + " with ";
  if (side.steps == 0) return shape + "no steps";
  return shape + text::figure(side.steps) + (side.steps == 1 ? " step" : " steps");
}

std::string describe_basis(const Comparison& comparison) {
  const char* of_rank = comparison.is_per_rank ? " and per rank" : "";
  if (!comparison.is_per_rank && comparison.sides[0].ranks > 1) {
    of_rank = ". A step is per rank, and each other row is summed over its ranks";
  }
  if (comparison.basis == Basis::step) return fmt::format("Figures are per step{}.", of_rank);
  if (comparison.basis == Basis::run) return fmt::format("Figures are per run{}.", of_rank);
  return fmt::format(
      "Figures are per run{}. AFTER launches most of its work {} times as often, so it is taken "
      "for a run of that length, and scaled back. Use --totals if it did the same job.",
      of_rank, text::significant(comparison.length_ratio));
}

std::vector<Section> sections(const Comparison& comparison, std::size_t most_rows,
                              bool only_changes) {
  SectionWriter writer(comparison, most_rows, only_changes);
  writer.add_whole_run();
  writer.add_changes("Kernels", Subject::kernel, false);
  writer.add_changes("Kernels' energy above idle", Subject::kernel, true);
  writer.add_changes("Recorded kernels", Subject::recorded_kernel, false);
  writer.add_changes("Recorded kernels' energy", Subject::recorded_kernel, true);
  writer.add_changes("Copies", Subject::copy, false);
  writer.add_changes("Spans, on the host", Subject::span, false);
  writer.add_changes("Spans' energy above idle", Subject::span, true);
  writer.add_one_sided("New", true);
  writer.add_one_sided("Vanished", false);
  return std::move(writer.sections);
}

std::string legend(const std::vector<Section>& shown) {
  const auto has = [&](char mark) {
    return std::ranges::any_of(shown, [&](const Section& section) {
      return std::ranges::any_of(section.rows, [&](const text::Cells& cells) {
        return std::any_of(cells.begin() + 1, cells.end(),
                           [&](const std::string& it) { return it.find(mark) != it.npos; });
      });
    });
  };
  std::string words;
  if (has('*'))
    words += " A change with a star leaves out outliers, and what only the longer run has.";
  if (has('~')) words += " A figure with a tilde is estimated from a sample.";
  return words.empty() ? "" : words.substr(1);
}

std::vector<std::string> gate_messages(const Comparison& comparison) {
  std::vector<std::string> messages;
  if (!comparison.limit_percent) return messages;
  if (!comparison.why_incomparable.empty()) messages.push_back(verdict(comparison));
  for (const auto& [subject, name, change] : main_findings(comparison)) {
    messages.push_back(fmt::format("above {:g}%{}: {}{}{}: {}", *comparison.limit_percent,
                                   comparison.fails() ? "" : ", but it may be noise", subject,
                                   name.empty() ? "" : " ", printable(name), change));
  }
  return messages;
}

}  // namespace wattline::diff
