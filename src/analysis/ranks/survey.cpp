#include "analysis/ranks/survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/ranks/gaps.h"
#include "analysis/ranks/heat.h"

namespace wattline::analysis::ranks {
namespace {

constexpr std::size_t most_blocks = 256;

// At most `most_blocks`, each of as many of these turns or collectives.
Blocks blocks_from(const std::vector<std::size_t>& first_rows, std::size_t columns) {
  Blocks blocks;
  const std::size_t count = first_rows.size();
  for (std::size_t at = 0; at < count; at += (count + most_blocks - 1) / most_blocks) {
    blocks.first_rows.push_back(first_rows[at]);
  }
  blocks.time_ns.resize(blocks.first_rows.size());
  blocks.own_ns.assign(columns, std::vector(blocks.first_rows.size(), std::nan("")));
  return blocks;
}

void add_to_block(Blocks& blocks, std::size_t row, double time, const std::vector<Delay>& delays) {
  const auto block =
      std::ranges::upper_bound(blocks.first_rows, row) - blocks.first_rows.begin() - 1;
  blocks.time_ns[block] += time;
  for (std::size_t column = 0; column < delays.size(); ++column) {
    double& own = blocks.own_ns[column][block];
    if (delays[column].is_present) own = (std::isnan(own) ? 0 : own) + delays[column].own;
  }
}

// The traced time up to each row's end, from the end of the one before. The first gets the mean.
std::vector<double> row_times(const JobView& view, const MatchedGroup& group) {
  const std::vector<Arrival>& arrivals = view.member_of(group, 0).log->arrivals;
  const std::vector<std::uint32_t>& rows = group.arrivals[0];
  std::vector<double> times(rows.size());
  for (std::size_t row = 1; row < rows.size(); ++row) {
    auto time = static_cast<double>(arrivals[rows[row]].end() - arrivals[rows[row - 1]].end());
    for (std::uint32_t at = rows[row - 1] + 1; group.is_of_kernels && at <= rows[row]; ++at) {
      time -= arrivals[at].untraced_ns;
    }
    if (!group.is_of_kernels) time -= double(gaps_between(view, group, row - 1, row));
    times[row] = std::max(time, 0.0);
    times[0] += times[row] / static_cast<double>(rows.size() - 1);
  }
  return times;
}

// Goes through each group once, for the ranks' totals, the heat map and the groups' blocks.
class Surveyor {
 public:
  explicit Surveyor(const JobView& view) : view_(view), totals_(view.members.size()), heat_(view) {}

  GroupSurvey survey(const MatchedGroup& group, JobGroup& shown) {
    const std::size_t size = group.members.size();
    const std::vector<double> times = row_times(view_, group);
    GroupSurvey survey{find_turns(view_, group, times)};
    const std::vector<std::size_t>& turns = survey.turns.first_rows;
    std::vector<std::size_t> rows(group.rows());
    std::iota(rows.begin(), rows.end(), 0);
    survey.blocks = blocks_from(turns.empty() ? rows : turns, size);
    if (!turns.empty() && turns.size() < fewest_turns) survey.pieces = blocks_from(rows, size);
    survey.wall_ns =
        times[0] + double(view_.end_of(group, group.rows() - 1) - view_.end_of(group, 0));
    survey.wall_ns -= double(gaps_between(view_, group, 0, group.rows() - 1));
    std::vector<Totals> here(size);
    DelayReader reader(view_.members, group);
    for (const std::size_t row : rows) {
      const std::vector<Delay>& delays = reader.next();
      add_to_block(survey.blocks, row, times[row], delays);
      if (survey.pieces) add_to_block(*survey.pieces, row, times[row], delays);
      heat_.add(group, row, delays);
      for (std::size_t column = 0; column < size; ++column) {
        if (!delays[column].is_present) continue;
        here[column].add(delays[column]);
        totals_[group.members[column]].add(delays[column]);
      }
    }
    shown = {.name = group.name, .collectives = group.rows()};
    for (std::size_t column = 0; column < size; ++column) {
      survey.passed_on_ns.push_back(std::min(here[column].late, here[column].inherited));
      shown.ranks.push_back(view_.member_of(group, column).log->rank);
      shown.waiting_ns += std::llround(here[column].waiting / static_cast<double>(size));
      shown.transfer_ns += std::llround(here[column].transfer / static_cast<double>(size));
    }
    std::ranges::sort(shown.ranks);
    return survey;
  }

  void finish(JobSummary& job) && {
    for (std::size_t at = 0; at < totals_.size(); ++at) {
      const Member& member = view_.members[at];
      const Totals& it = totals_[at];
      job.ranks.push_back({member.log->rank, member.source, member.index, member.log->machine,
                           member.log->arrivals.size() + member.log->arrivals_left_out, it.count,
                           std::llround(it.waiting), std::llround(it.transfer)});
      if (it.count > 0) job.ranks.back().late_ns = std::llround(it.late / double(it.count));
      for (const Cycle& cycle : member.cycles) job.ranks.back().cycles.push_back(cycle.source);
    }
    job.heat = std::move(heat_).finish();
  }

 private:
  struct Totals {
    std::uint64_t count = 0;
    double waiting = 0;
    double transfer = 0;
    double late = 0;
    double inherited = 0;

    void add(const Delay& delay) {
      *this = {count + 1, waiting + delay.waiting, transfer + delay.transfer, late + delay.late,
               inherited + delay.inherited};
    }
  };

  const JobView& view_;
  std::vector<Totals> totals_;
  HeatMapper heat_;
};

}  // namespace

std::vector<GroupSurvey> survey_groups(const JobView& view, JobSummary& job) {
  Surveyor surveyor(view);
  std::vector<GroupSurvey> surveys;
  surveys.reserve(view.groups.size());
  for (const MatchedGroup& group : view.groups) {
    surveys.push_back(surveyor.survey(group, job.groups.emplace_back()));
  }
  std::move(surveyor).finish(job);
  return surveys;
}

}  // namespace wattline::analysis::ranks
