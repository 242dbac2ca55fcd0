#include "analysis/diff/strays.h"

#include <algorithm>

#include "analysis/diff/runs.h"

namespace wattline::diff {
namespace {

using Reasons = std::map<const SourceSummary*, std::string>;

// Of two files with the same ranks, a run keeps the one whose time is more like its others'.
void keep_the_nearer(RunSources& run, const SourceSummary*& spare) {
  const RunProfile& profile = *spare->profile;
  const auto twin = std::ranges::find(run.sources, profile.ranks,
                                      [](const SourceSummary* it) { return it->profile->ranks; });
  if (twin == run.sources.end() || !run.is_of_job(profile)) return;
  const auto lead = [](Nanos one, Nanos other) {
    return static_cast<double>(one) - static_cast<double>(other);
  };
  const auto distance = [&](const SourceSummary* from) {
    double sum = 0;
    for (const SourceSummary* other : run.sources) {
      if (other == *twin) continue;
      const double at_start = lead(other->source.start, from->source.start);
      const double at_end = lead(other->status.end, from->status.end);
      // The clocks of one job may be a second apart.
      sum += std::abs(at_end - at_start) + std::max(std::abs(at_start) - 1e9, 0.0);
    }
    return sum;
  };
  if (distance(spare) < distance(*twin)) std::swap(spare, *twin);
}

// A repeated run has most of the ranks that the largest has.
Reasons outside_the_job(std::vector<RunSources>& runs, RunSources& largest) {
  Reasons reasons;
  for (RunSources& run : runs) {
    const bool is_as_large =
        run.world_size == 0 || largest.world_size == 0 || run.world_size == largest.world_size;
    if (is_as_large && 2 * run.ranks.size() > largest.ranks.size()) continue;
    for (const SourceSummary* source : run.sources) {
      keep_the_nearer(largest, source);
      const RunProfile& profile = *source->profile;
      if (profile.ranks.empty()) {
        reasons[source] = "has no rank";
      } else {
        reasons[source] = largest.is_of_job(profile)
                              ? "repeats rank " + to_string(*profile.ranks.begin())
                              : "is from another job";
      }
    }
  }
  return reasons;
}

// Whether most of one source's kernel time is in kernels that the other has too.
bool is_mostly_in(const RunProfile& one, const RunProfile& other) {
  double shared_less_own = 0;
  for (const auto& [key, course] : one.courses) {
    if (key.first != Subject::kernel && key.first != Subject::recorded_kernel) continue;
    const auto time_ns = static_cast<double>(course.whole.total_ns);
    shared_less_own += other.courses.contains(key) ? time_ns : -time_ns;
  }
  return shared_less_own >= 0;
}

// Without ranks, only the kernels tell programs apart. A change may rename them in all runs.
Reasons of_other_programs(const std::vector<RunSources>& runs, const Summary& other) {
  Reasons reasons;
  for (const RunSources& run : runs) {
    const RunProfile& own = *run.sources.front()->profile;
    const auto is_alike = [&](const SourceSummary& it) {
      return it.profile && is_mostly_in(own, *it.profile) && is_mostly_in(*it.profile, own);
    };
    if (std::ranges::none_of(other.sources, is_alike)) {
      reasons[run.sources.front()] = "is of another program, by its kernels";
    }
  }
  // Most runs may be the changed program, beside one that was left from before the change.
  return 2 * reasons.size() <= runs.size() ? reasons : Reasons{};
}

}  // namespace

Strays find_strays(const Summary& side, const Summary& other) {
  std::vector<RunSources> runs = sort_into_runs(side);
  if (runs.size() < 2) return {};
  RunSources& largest =
      *std::ranges::max_element(runs, {}, [](const RunSources& it) { return it.ranks.size(); });
  const Reasons reasons =
      largest.ranks.size() > 1 ? outside_the_job(runs, largest) : of_other_programs(runs, other);
  Strays strays;
  for (const auto& [source, why] : reasons) strays[source->path] = why;
  // A file is left out as a whole, and one that was cut off may have lost what would place it.
  for (const SourceSummary& source : side.sources) {
    if (!reasons.contains(&source) || source.status.truncated) strays.erase(source.path);
  }
  return strays;
}

Note note_on(const Strays& strays) {
  constexpr std::size_t most_named = 8;
  std::string text = "Left out: ";
  std::size_t named = 0;
  for (const auto& [path, why] : strays) {
    if (named == most_named) break;
    text.append(named++ == 0 ? "" : "; ").append(path).append(", which ").append(why);
  }
  if (named < strays.size()) text += "; and " + std::to_string(strays.size() - named) + " more";
  return {"left_out", text + "."};
}

}  // namespace wattline::diff
