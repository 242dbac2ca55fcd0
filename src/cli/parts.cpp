#include "cli/parts.h"

#include <algorithm>
#include <numeric>

#include "analysis/conclude.h"
#include "analysis/counted_meters.h"
#include "model/bounds.h"
#include "model/summary_tables.h"

namespace wattline::cli {
namespace {

// Sums of real numbers depend on their order, and so do the margins of estimates.
bool merges_in_any_order(const Summary& summary) {
  bool is_free = summary.metrics.empty() && summary.recorded_kernels.empty() &&
                 summary.bill.empty() && summary.requests.empty() && !summary.serving_energy;
  for_each_table([&](auto table) {
    for (const auto& [key, row] : summary.*table) {
      if constexpr (requires { row.energy; }) is_free = is_free && !row.energy;
      if constexpr (requires { row.estimate; }) is_free = is_free && !row.estimate;
    }
  });
  return is_free;
}

std::size_t longest_table(const Summary& summary) {
  std::size_t rows = 0;
  for_each_table([&](auto table) { rows = std::max(rows, (summary.*table).size()); });
  return rows;
}

// Keeps the details within the memory of one summary.
void bound_details(std::vector<Summary>& summaries) {
  Summary details;
  for (const Summary& summary : summaries) {
    for (const SourceSummary& source : summary.sources) {
      details.sources.push_back({.rank_logs = source.rank_logs, .trends = source.trends});
    }
  }
  Summary bounded;
  analysis::append(bounded, std::move(details));
  auto next = bounded.sources.begin();
  for (Summary& summary : summaries) {
    for (SourceSummary& source : summary.sources) {
      source.rank_logs = next->rank_logs;
      source.trends = next++->trends;
    }
  }
}

}  // namespace

part::Part head_of(const part::Part& whole) {
  const Summary& summary = whole.summaries.at(0);
  Summary head{.sensed = summary.sensed};
  for (const SourceSummary& each : summary.sources) {
    head.sources.push_back({each.path, each.source, {.end = each.status.end}, each.window});
  }
  return {whole.files, {head}};
}

std::vector<std::vector<std::size_t>> dependent_files(const std::vector<part::Part>& heads,
                                                      bool has_power_log) {
  std::vector<std::size_t> leaders(heads.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::size_t file) {
    while (leaders[file] != file) file = leaders[file] = leaders[leaders[file]];
    return file;
  };
  const auto tie = [&](std::size_t one, std::size_t other) {
    leaders[leader_of(one)] = leader_of(other);
  };
  std::map<std::uint64_t, std::size_t> first_files;  // By fingerprint.
  std::vector<analysis::CountedMeters> counted;
  for (std::size_t file = 0; file < heads.size(); ++file) {
    for (const std::uint64_t fingerprint : heads[file].files.at(0).fingerprints) {
      tie(file, first_files.emplace(fingerprint, file).first->second);
    }
    const Summary& summary = heads[file].summaries.at(0);
    for (std::size_t earlier = 0; earlier < file && !summary.sensed.empty(); ++earlier) {
      if (analysis::meters_shared_with(summary, counted[earlier], has_power_log).empty()) continue;
      tie(file, earlier);
    }
    counted.push_back(analysis::meters_counted_in(summary));
  }
  std::vector<std::vector<std::size_t>> sets(heads.size());
  for (std::size_t file = 0; file < heads.size(); ++file) sets[leader_of(file)].push_back(file);
  std::erase_if(sets, [](const auto& set) { return set.size() < 2; });
  return sets;
}

void join(part::Part& into, part::Part next) {
  std::ranges::move(next.files, std::back_inserter(into.files));
  std::ranges::move(next.other_files, std::back_inserter(into.other_files));
  for (Summary& summary : next.summaries) {
    if (summary.sources.empty()) continue;
    Summary* last = into.summaries.empty() ? nullptr : &into.summaries.back();
    // A row that joined "(other)" here might be listed in the whole, with a part of its total.
    if (last && merges_in_any_order(*last) && merges_in_any_order(summary) &&
        longest_table(*last) + longest_table(summary) < limits::series_per_summary) {
      analysis::append(*last, std::move(summary));
    } else {
      into.summaries.push_back(std::move(summary));
    }
  }
  bound_details(into.summaries);
}

}  // namespace wattline::cli
