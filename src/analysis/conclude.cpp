#include "analysis/conclude.h"

#include <algorithm>

#include "analysis/hangs/find_hangs.h"
#include "analysis/ranks/job.h"
#include "analysis/trends/keeper.h"
#include "model/folded_spans.h"
#include "model/rank_log.h"

namespace wattline::analysis {
namespace {

constexpr std::size_t most_arrivals_in_summary = std::size_t{6} << 20;

std::size_t arrivals_within(const Summary& summary, std::size_t most_of_rank) {
  std::size_t count = 0;
  for (const SourceSummary& source : summary.sources) {
    if (!source.rank_logs) continue;
    for (const RankLog& log : source.rank_logs->ranks) {
      // With those that are gone, so that an earlier cut does not change the answer.
      count += std::min(std::max(log.arrivals.size() + log.arrivals_left_out,
                                 log.steps.size() + log.steps_left_out),
                        most_of_rank);
    }
  }
  return count;
}

// By rank, each rank has a pair for each kernel in each of its steps.
void bound_kernels_spans(Summary& summary) {
  constexpr std::size_t most_pairs = 1'000'000;
  const auto pairs_within = [&](std::size_t most_of_row) {
    std::size_t count = 0;
    for (const auto& [key, row] : summary.kernels)
      count += std::min(row.by_span.size(), most_of_row);
    return count;
  };
  if (pairs_within(most_pairs + 1) <= most_pairs) return;
  std::size_t most = std::size_t{1} << 16;
  while (pairs_within(most) > most_pairs) most /= 2;
  for (auto& [key, row] : summary.kernels) fold_spans(row.by_span, most - 1, summary.losses);
}

}  // namespace

void append(Summary& whole, Summary part) {
  if (part.sources.empty()) return;
  if (part.grouped_by != whole.grouped_by) whole = whole.regrouped(part.grouped_by);
  // Counting the pairs takes a pass over all rows, so it is not done for every source.
  const bool is_due = whole.sources.size() % 16 + part.sources.size() >= 16;
  whole.merge(std::move(part));
  if (is_due) bound_kernels_spans(whole);
  trends::bound_trends(whole);
  bound_rank_logs(whole);
}

void conclude(Summary& summary) {
  summary.hangs = hangs::find_hangs(summary);
  bound_kernels_spans(summary);
  trends::bound_trends(summary);
  bound_rank_logs(summary);
  summary.job = ranks::assess_job(summary);
}

void bound_rank_logs(Summary& summary) {
  std::size_t most = most_arrivals_in_summary;
  if (arrivals_within(summary, most) <= most_arrivals_in_summary) return;
  while (arrivals_within(summary, most) > most_arrivals_in_summary) most /= 2;
  const auto is_too_long = [&](const RankLog& log) {
    return std::max(log.arrivals.size(), log.steps.size()) > most;
  };
  for (SourceSummary& source : summary.sources) {
    if (!source.rank_logs || std::ranges::none_of(source.rank_logs->ranks, is_too_long)) continue;
    RankLogs shorter = *source.rank_logs;
    for (RankLog& log : shorter.ranks) log.keep_newest(most);
    source.rank_logs = std::make_shared<const RankLogs>(std::move(shorter));
  }
}

}  // namespace wattline::analysis
