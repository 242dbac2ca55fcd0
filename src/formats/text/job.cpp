#include "formats/text/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "formats/text/tables.h"
#include "formats/text/units.h"

namespace wattline::text {
namespace {

constexpr std::size_t most_stragglers_named = 3;
constexpr std::size_t most_stretches_named = 3;
constexpr std::size_t job_name_columns = 40;

std::string rank_on_host(std::int64_t rank, const std::string& machine) {
  return std::to_string(rank) + (machine.empty() ? "" : " on " + fit(machine, job_name_columns));
}

// The rank whose clock is the reference.
const JobRank& reference_rank(const JobSummary& job) {
  for (const ClockFit& clock : job.clocks) {
    if (!clock.is_reference) continue;
    const auto rank = std::ranges::find(job.ranks, clock.source, &JobRank::source);
    if (rank != job.ranks.end()) return *rank;
  }
  return job.ranks.front();
}

// Without the "@4" that tells apart groups of one name by their first rank, which may have no
// trace.
std::string_view own_name_of(const JobGroup& group) {
  const std::string_view name = group.name;
  const std::size_t mark = name.rfind('@');
  if (mark == std::string_view::npos || group.ranks.empty()) return name;
  std::int64_t first = 0;
  const char* end = std::from_chars(name.data() + mark + 1, name.data() + name.size(), first).ptr;
  const bool is_ours = end == name.data() + name.size() && first > 0 && first <= group.ranks[0];
  return is_ours ? name.substr(0, mark) : name;
}

std::string group_in_prose(const JobSummary& job, const JobGroup& group) {
  const bool is_clear = group.name.empty() || group.ranks.size() == job.ranks.size();
  return job_group_label(group) + (is_clear ? "" : " (" + ranks_label(group.ranks) + ")");
}

std::string no_straggler_among(const JobSummary& job) {
  std::vector<std::int64_t> others;
  for (const JobRank& rank : job.ranks) {
    if (!rank.is_compared) others.push_back(rank.rank);
  }
  const std::string text =
      "No straggler was found among the " + counted(job.ranks.size() - others.size(), "rank");
  if (others.empty()) return text + (job.missing_ranks.empty() ? "." : " that have a trace.");
  std::ranges::copy(job.missing_ranks, std::back_inserter(others));
  std::ranges::sort(others);
  return text + " that could be compared, which leaves out " + ranks_label(others) + ".";
}

std::string when_late(const Summary& summary, const Straggler& straggler) {
  const JobSummary& job = *summary.job;
  const std::string collectives = counted(straggler.late_collectives, "collective") + " of " +
                                  group_in_prose(job, job.groups[straggler.group]);
  if (straggler.is_always_late) {
    return fmt::format("It is late throughout, by {} over {}.",
                       signed_duration(straggler.late_while_late_ns), collectives);
  }
  const JobRank& reference = reference_rank(job);
  const auto offset = [&](Nanos time) {
    const Nanos since = std::max<Nanos>(time - summary.sources[reference.source].source.start, 0);
    return exact_seconds(since - since % millisecond, 3);
  };
  std::string stretches;
  for (const LateStretch& stretch : first_of(straggler.stretches, most_stretches_named)) {
    stretches += fmt::format("{}from {} to {}", stretches.empty() ? "" : ", ",
                             offset(stretch.start), offset(stretch.end));
  }
  stretches += fmt::format(" of rank {}'s trace", reference.rank);
  if (straggler.stretches.size() > most_stretches_named) {
    stretches += ", and " + counted(straggler.stretches.size() - most_stretches_named, "more time");
  }
  return fmt::format("It is late {}, by {} over {}.{}", stretches,
                     signed_duration(straggler.late_while_late_ns), collectives,
                     straggler.first_step ? fmt::format(" That begins in step {}, counted from 0.",
                                                        *straggler.first_step)
                                          : "");
}

std::string cost_of(const JobSummary& job, const Straggler& straggler) {
  constexpr double whole = 1e6;
  std::string text =
      fmt::format("It cost the job an estimated {} ({} of its time)", duration(straggler.cost_ns),
                  share(std::llround(straggler.cost_share * whole), std::llround(whole)));
  if (!straggler.energy) return text + "; without a meter, the joules are unknown.";
  const WaitingEnergy& energy = *straggler.energy;
  text += fmt::format(" and {} (between {} and {})", joules(energy.joules), joules(energy.low_j),
                      joules(energy.high_j));
  if (energy.metered_ranks >= job.ranks.size()) return text + ".";
  return text + " in the " + counted(energy.metered_ranks, "rank") + " with a meter.";
}

std::string passing_on(const Straggler& straggler) {
  const bool is_one = straggler.passed_on_by.size() == 1;
  return fmt::format("Late elsewhere only because {} for it: {}.",
                     is_one ? "it waits" : "they wait", ranks_label(straggler.passed_on_by));
}

std::string stragglers_body(const Summary& summary, std::size_t most_rows) {
  const std::vector<Straggler>& all = summary.job->stragglers;
  const std::size_t in_full = (most_rows + 4) / 5;
  std::string out;
  for (const Straggler& straggler : first_of(all, in_full)) {
    out += paragraph(describe_straggler(summary, straggler), "  ");
    for (const std::string& detail : straggler_details(summary, straggler)) {
      out += paragraph(detail, "    ");
    }
  }
  if (all.size() <= in_full) return out;
  Grid grid({"Other stragglers", "Late", "Cost", "Cause"});
  for (const Straggler& straggler : first_of(all, most_rows).subspan(in_full)) {
    grid.add({"rank " + rank_on_host(straggler.rank, straggler.machine),
              signed_duration(straggler.late_while_late_ns), "~" + duration(straggler.cost_ns),
              std::string(cause_in_words(straggler.cause))});
  }
  return out + grid.render() + Tables(summary, most_rows).remainder(all.size()) +
         paragraph("~: estimated for each straggler alone, so the costs do not add up.", "  ");
}

std::string groups_grid(const Summary& summary, std::size_t most_rows) {
  std::vector<const JobGroup*> groups;
  for (const JobGroup& group : summary.job->groups) {
    if (group.collectives > 0) groups.push_back(&group);
  }
  if (groups.empty()) return "";
  std::ranges::stable_sort(groups, std::greater{}, &JobGroup::waiting_ns);
  Grid grid({"Mean of a group's ranks", "Collectives", "Waiting", "Transfer"});
  for (const JobGroup* group : first_of(groups, most_rows)) {
    grid.add({(group->name.empty() ? "" : job_group_label(*group) + ": ") +
                  (group->ranks.size() == 1 ? "rank " : "ranks ") + rank_list(group->ranks, 4),
              number(group->collectives), duration(group->waiting_ns),
              duration(group->transfer_ns)});
  }
  return grid.render() + Tables(summary, most_rows).remainder(groups.size());
}

std::string ranks_grid(const Summary& summary, std::size_t most_rows) {
  std::vector<const JobRank*> ranks;
  for (const JobRank& rank : summary.job->ranks) ranks.push_back(&rank);
  if (std::ranges::all_of(ranks, [](auto* rank) { return rank->matched == 0; })) return "";
  std::ranges::stable_sort(ranks, std::greater{}, &JobRank::late_ns);
  Grid grid({"Ranks, the latest first", "Matched", "Waiting", "Transfer", "Late"});
  for (const JobRank* rank : first_of(ranks, most_rows)) {
    const bool is_known = rank->matched > 0;
    grid.add({"rank " + rank_on_host(rank->rank, rank->machine),
              number(rank->matched) +
                  (rank->matched == rank->collectives ? "" : " of " + number(rank->collectives)),
              is_known ? duration(rank->waiting_ns) : "-",
              is_known ? duration(rank->transfer_ns) : "-",
              rank->late_ns ? signed_duration(*rank->late_ns) : "-"});
  }
  return grid.render() + Tables(summary, most_rows).remainder(ranks.size());
}

}  // namespace

std::string signed_duration(Nanos time) { return (time < 0 ? "-" : "") + duration(std::abs(time)); }

std::string ranks_label(const std::vector<std::int64_t>& ranks) {
  return (ranks.size() == 1 ? "rank " : "ranks ") + rank_list(ranks);
}

std::string job_group_label(const JobGroup& group) {
  return group.name.empty() ? ranks_label(group.ranks)
                            : "group " + fit(std::string(own_name_of(group)), job_name_columns);
}

std::string_view cause_in_words(StragglerCause cause) {
  constexpr std::array<std::string_view, straggler_cause_names.size()> words{
      "unknown", "throttled", "slower kernels", "more work", "a host or data-loading gap"};
  return words[static_cast<std::size_t>(cause)];
}

std::string describe_straggler(const Summary& /*summary*/, const Straggler& straggler) {
  return fmt::format(
      "Rank {} is a straggler: {} arrives {} after the median rank at a collective. Cause: {}.",
      rank_on_host(straggler.rank, straggler.machine),
      straggler.is_always_late ? "on average it" : "for a part of the run it",
      signed_duration(straggler.late_while_late_ns), cause_in_words(straggler.cause));
}

std::vector<std::string> straggler_details(const Summary& summary, const Straggler& straggler) {
  std::vector<std::string> details = straggler.evidence;
  details.push_back(when_late(summary, straggler));
  details.push_back(cost_of(*summary.job, straggler));
  if (!straggler.passed_on_by.empty()) details.push_back(passing_on(straggler));
  return details;
}

std::string job_title(const Summary& summary) {
  const JobSummary& job = *summary.job;
  std::set<std::string_view> hosts;
  std::size_t cycles = 0;
  for (const JobRank& rank : job.ranks) {
    hosts.insert(rank.machine);
    cycles = std::max(cycles, rank.cycles.size());
  }
  const bool lacks_some = job.world_size.value_or(0) > job.ranks.size();
  return fmt::format("Job{}: {}{}{}", job.name.empty() ? "" : " " + fit(job.name, job_name_columns),
                     lacks_some
                         ? number(job.ranks.size()) + " of " + counted(*job.world_size, "rank")
                         : counted(job.ranks.size(), "rank"),
                     hosts.contains("") ? "" : " on " + counted(hosts.size(), "host"),
                     cycles == 0 ? "" : ", in " + counted(cycles, "profiling cycle"));
}

std::string describe_verdict(const Summary& summary) {
  const JobSummary& job = *summary.job;
  if (job.verdict == JobVerdict::cannot_tell) {
    std::string text = "Stragglers: cannot tell";
    if (!job.why_cannot_tell.empty()) text += ": " + job.why_cannot_tell;
    return text.ends_with('.') ? text : text + ".";
  }
  if (job.stragglers.empty()) return no_straggler_among(job);
  std::vector<std::int64_t> ranks;
  ranks.reserve(job.stragglers.size());
  for (const Straggler& straggler : job.stragglers) ranks.push_back(straggler.rank);
  std::ranges::sort(ranks);
  return fmt::format("{}: {}.", counted(ranks.size(), "straggler"), ranks_label(ranks));
}

std::string describe_clocks(const Summary& summary) {
  const JobSummary& job = *summary.job;
  std::set<std::size_t> unaligned;
  for (const JobRank& rank : job.ranks) unaligned.insert(rank.source);
  if (unaligned.size() < 2) return "";
  if (std::ranges::all_of(job.clocks, &ClockFit::is_reference))
    return "The clocks could not be aligned.";
  Nanos offset_ns = 0;
  Nanos error_ns = 0;
  double drift = 0;
  for (const ClockFit& clock : job.clocks) {
    unaligned.erase(clock.source);
    offset_ns = std::max(offset_ns, std::abs(clock.offset_ns));
    error_ns = std::max(error_ns, clock.error_ns);
    drift = std::max(drift, std::abs(clock.drift));
  }
  std::string text = fmt::format(
      "Clocks were up to {} off rank {}'s, and drifted by up to {:.1f} ppm. Aligned on the ends of "
      "collectives, the remaining error is within {} nine times in ten.",
      duration(offset_ns), reference_rank(job).rank, 1e6 * drift, duration(error_ns));
  std::vector<std::int64_t> ranks;
  for (const JobRank& rank : job.ranks) {
    if (unaligned.contains(rank.source)) ranks.push_back(rank.rank);
  }
  return ranks.empty() ? text : text + " Not aligned: " + ranks_label(ranks) + ".";
}

std::vector<std::string> job_findings(const Summary& summary) {
  if (!summary.job) return {};
  const JobSummary& job = *summary.job;
  std::vector<std::string> found;
  for (const Straggler& straggler : first_of(job.stragglers, most_stragglers_named)) {
    found.push_back(describe_straggler(summary, straggler) + " " + cost_of(job, straggler));
  }
  if (found.empty() || found.size() < job.stragglers.size()) {
    found.push_back(describe_verdict(summary));
  }
  return found;
}

std::string job_sections(const Summary& summary, std::size_t most_rows) {
  if (!summary.job) return "";
  const std::size_t fewer_rows = (most_rows + 1) / 2;
  return section("Stragglers", stragglers_body(summary, most_rows)) +
         section(job_title(summary), groups_grid(summary, fewer_rows) +
                                         ranks_grid(summary, fewer_rows) +
                                         paragraph(describe_clocks(summary), "  "));
}

}  // namespace wattline::text
