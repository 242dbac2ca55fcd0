#include "analysis/ranks/heat.h"

#include <algorithm>

namespace wattline::analysis::ranks {
namespace {

constexpr std::size_t most_columns = 200;

}  // namespace

HeatMapper::HeatMapper(const JobView& view) : view_(view) {
  const auto add_columns = [&](std::size_t count, std::uint64_t before, auto start_of) {
    const std::size_t width = (count + most_columns - 1) / most_columns;
    for (std::size_t first = 0; first < count; first += width) {
      map_.columns.push_back({before + first, std::min(width, count - first), start_of(first)});
    }
  };
  const Member& stepper = *std::ranges::max_element(
      view.members, {}, [](const Member& it) { return it.log->steps.size(); });
  const std::vector<RankStep>& steps = stepper.log->steps;
  map_.is_by_steps = !steps.empty();
  if (map_.is_by_steps) {
    add_columns(steps.size(), stepper.log->steps_left_out, [&](std::size_t step) {
      return view.clocks.aligned(stepper.source, steps[step].start);
    });
    // The GPU ends a step's work after the host does.
    end_ = view.clocks.aligned(stepper.source, steps.back().start) + 2 * steps.back().duration_ns;
  } else if (!view.groups.empty()) {
    const MatchedGroup& group = view.groups.front();
    add_columns(group.rows(), 0, [&](std::size_t row) {
      return row == 0 ? view.end_of(group, 0) : view.end_of(group, row - 1) + 1;
    });
  }
}

void HeatMapper::add_to(Cells& cells, std::size_t member, Nanos time, double value) const {
  const auto after = std::ranges::upper_bound(map_.columns, time, {}, &HeatMap::Column::start);
  if (after == map_.columns.begin() || time > end_) return;
  if (cells.empty()) cells.assign(view_.members.size(), std::vector<Mean>(map_.columns.size()));
  Mean& cell = cells[member][after - map_.columns.begin() - 1];
  cell.sum += static_cast<float>(value);
  cell.count += 1;
}

void HeatMapper::add(const MatchedGroup& group, std::size_t row, const std::vector<Delay>& delays) {
  // A step that waits for its collective ends with it, so the middle of the transfer is safer.
  const Nanos time = view_.end_of(group, row) -
                     (map_.is_by_steps ? static_cast<Nanos>(delays[0].transfer / 2) : 0);
  for (std::size_t column = 0; column < delays.size(); ++column) {
    if (delays[column].is_present) add_to(late_, group.members[column], time, delays[column].late);
  }
}

std::vector<std::vector<float>> HeatMapper::means_of(const Cells& cells) {
  std::vector<std::vector<float>> means;
  for (const std::vector<Mean>& row : cells) {
    means.emplace_back();
    for (const Mean& cell : row) {
      means.back().push_back(cell.count > 0 ? cell.sum / cell.count
                                            : std::numeric_limits<float>::quiet_NaN());
    }
  }
  return means;
}

HeatMap HeatMapper::finish() && {
  Cells steps;
  for (std::size_t at = 0; map_.is_by_steps && at < view_.members.size(); ++at) {
    const Member& member = view_.members[at];
    for (const RankStep& step : member.log->steps) {
      add_to(steps, at, view_.clocks.aligned(member.source, step.start + step.duration_ns / 2),
             static_cast<double>(step.duration_ns));
    }
  }
  map_.late_ns = means_of(late_);
  map_.step_ns = means_of(steps);
  return std::move(map_);
}

}  // namespace wattline::analysis::ranks
