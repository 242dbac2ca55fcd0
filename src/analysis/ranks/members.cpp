#include "analysis/ranks/members.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/ranks/cycles.h"

namespace wattline::analysis::ranks {
namespace {

constexpr std::size_t most_files_named = 8;
constexpr std::size_t most_repeats_named = 4;
constexpr std::int64_t most_ranks_listed = 1 << 20;

// A rank's helpers, such as data loaders, inherit its number. They have no collectives.
Members candidates_of(const Summary& summary) {
  const auto weight = [](const RankLog& it) {
    return std::tuple(!it.arrivals.empty(), it.device_index.has_value(), it.steps.size(),
                      -it.first_seen);
  };
  Members all;
  for (std::size_t source = 0; source < summary.sources.size(); ++source) {
    const RankLogs* logs = summary.sources[source].rank_logs.get();
    if (!logs) continue;
    std::map<std::int64_t, const RankLog*> main;
    for (const RankLog& log : logs->ranks) {
      const RankLog*& best = main[log.rank];
      if (!best || weight(log) > weight(*best)) best = &log;
    }
    for (std::size_t index = 0; index < logs->ranks.size(); ++index) {
      const RankLog& log = logs->ranks[index];
      if (log.world_size != 1 && (!log.arrivals.empty() || main[log.rank] == &log)) {
        all.push_back({source, index, &log});
      }
    }
  }
  return all;
}

// Keeps the members that have the known value of the most ranks, or none.
template <typename Value>
Value keep_commonest(Members& members, Value RankLog::* field, Members& others) {
  std::map<Value, std::set<std::int64_t>> ranks;
  for (const Member& member : members) {
    if (member.log->*field != Value{}) ranks[member.log->*field].insert(member.log->rank);
  }
  if (ranks.empty()) return {};
  Value chosen =
      std::ranges::max_element(ranks, {}, [](const auto& it) { return it.second.size(); })->first;
  std::erase_if(members, [&](const Member& member) {
    const bool differs = member.log->*field != Value{} && member.log->*field != chosen;
    if (differs) others.push_back(member);
    return differs;
  });
  return chosen;
}

// Of several runs or windows, a log of the one with the most ranks, or else of the newest.
const RankLog& anchor_of(const Members& by_rank) {
  std::tuple<std::size_t, bool, Nanos> best{};
  const RankLog* anchor = by_rank.front().log;
  const std::size_t stride = by_rank.size() / 512 | 1;
  for (std::size_t at = 0; at < by_rank.size(); at += stride) {
    const RankLog& log = *by_rank[at].log;
    std::size_t ranks = 0;
    std::int64_t counted = -1;
    for (const Member& other : by_rank) {
      if (other.log->rank == counted || time_in_common(log, *other.log) < 0) continue;
      counted = other.log->rank;
      ++ranks;
    }
    const std::tuple merit{ranks, !log.arrivals.empty(), log.last_seen};
    if (merit > best) std::tie(best, anchor) = std::tuple(merit, &log);
  }
  return *anchor;
}

class MemberNotes {
 public:
  MemberNotes(const Summary& summary, JobSummary& job) : summary_(summary), job_(job) {}

  void add_others(const Members& others, std::string_view why) {
    std::map<std::size_t, std::pair<const Member*, std::set<std::int64_t>>> by_source;
    for (const Member& other : others) {
      by_source[other.source].first = &other;
      by_source[other.source].second.insert(other.log->rank);
    }
    std::vector<std::string> files;
    files.reserve(by_source.size());
    for (const auto& [source, its] : by_source) {
      files.push_back(ranks_in_words(its.second) + in_files(*its.first));
    }
    if (files.empty()) return;
    job_.notes.push_back(
        {"other_job", fmt::format("From another job, {}: {}. They count in the totals, but are not "
                                  "compared with the other ranks.",
                                  why, first_items(files, most_files_named))});
  }

  void add_repeats(const std::vector<std::pair<Member, Member>>& left_out_and_kept) {
    std::vector<std::string> repeats;
    std::set<std::int64_t> ranks;
    for (const auto& [left_out, kept] : left_out_and_kept) {
      ranks.insert(kept.log->rank);
      const bool is_one_file = kept.source == left_out.source;
      const auto place = [&](const Member& it) {
        return is_one_file ? fmt::format(" in process {}", it.log->pid) : in_files(it);
      };
      repeats.push_back(
          fmt::format("rank {}{} is compared as it is{}, not as{}{}", kept.log->rank,
                      is_one_file ? in_files(kept) : "", place(kept), place(left_out),
                      time_in_common(*left_out.log, *kept.log) < 0 ? ", from another time" : ""));
    }
    if (repeats.empty()) return;
    job_.notes.push_back(
        {"repeated_rank",
         fmt::format("There is more than one trace of {}, and all count in the totals: {}.",
                     ranks_in_words(ranks), first_items(repeats, most_repeats_named))});
  }

 private:
  static std::string ranks_in_words(const std::set<std::int64_t>& ranks) {
    return (ranks.size() == 1 ? "rank " : "ranks ") + rank_list({ranks.begin(), ranks.end()});
  }

  static std::string first_items(const std::vector<std::string>& items, std::size_t most) {
    std::string text;
    for (std::size_t at = 0; at < std::min(items.size(), most); ++at) {
      text += (at == 0 ? "" : "; ") + items[at];
    }
    return items.size() > most ? fmt::format("{}; and {} more", text, items.size() - most) : text;
  }

  [[nodiscard]] std::string in_files(const Member& member) const {
    const std::string& path = summary_.sources[member.source].path;
    if (path.empty()) return "";
    if (member.cycles.empty()) return " in " + path;
    const std::size_t later = member.cycles.size() - 1;
    return fmt::format(" in {} and {} later cycle{}", path, later, later == 1 ? "" : "s");
  }

  const Summary& summary_;
  JobSummary& job_;
};

void find_missing(const Members& members, JobSummary& job) {
  const std::int64_t size =
      std::max<std::int64_t>(job.world_size.value_or(0), members.back().log->rank);
  if (size > most_ranks_listed) return;
  auto member = members.begin();
  for (std::int64_t rank = 0; rank < size; ++rank) {
    if (member != members.end() && member->log->rank == rank) {
      ++member;
    } else {
      job.missing_ranks.push_back(rank);
    }
  }
  if (job.missing_ranks.empty()) return;
  const bool is_one = job.missing_ranks.size() == 1;
  job.notes.push_back(
      {"missing_ranks", fmt::format("{} {}{} {} missing. A straggler {} would not be seen, and "
                                    "waiting for it would count as transfer.",
                                    is_one ? "Rank" : "Ranks", rank_list(job.missing_ranks),
                                    job.world_size ? fmt::format(" of {}", *job.world_size) : "",
                                    is_one ? "is" : "are", is_one ? "there" : "among them")});
}

}  // namespace

Nanos time_in_common(const RankLog& one, const RankLog& other) {
  return std::min(one.last_seen, other.last_seen) - std::max(one.first_seen, other.first_seen);
}

Members choose_members(const Summary& summary, const Strangers& strangers, JobSummary& job) {
  Members all = candidates_of(summary);
  std::ranges::stable_sort(all, {}, [](const Member& it) { return it.log->rank; });
  Members other_names;
  Members other_sizes;
  Members other_times;
  job.name = keep_commonest(all, &RankLog::job, other_names);
  job.world_size = keep_commonest(all, &RankLog::world_size, other_sizes);
  if (all.empty()) return {};
  all = join_cycles(summary, all);

  const RankLog& anchor = anchor_of(all);
  const auto merit = [&](const Member& it) {
    const Nanos common = time_in_common(anchor, *it.log);
    return std::tuple(std::min<Nanos>(common, 0), it.log->arrivals.size(), common);
  };
  Members members;
  std::vector<std::pair<Member, Member>> repeats;
  for (auto first = all.begin(); first != all.end();) {
    const auto last = std::find_if(
        first, all.end(), [&](const Member& it) { return it.log->rank != first->log->rank; });
    const Member kept = *std::ranges::max_element(first, last, {}, merit);
    const bool is_stranger = strangers.contains({kept.source, kept.index});
    if (!is_stranger) members.push_back(kept);
    for (; first != last; ++first) {
      if (is_stranger) {
        other_times.push_back(*first);
      } else if (first->log != kept.log) {
        repeats.emplace_back(*first, kept);
      }
    }
  }
  MemberNotes notes(summary, job);
  notes.add_others(other_names, fmt::format("not '{}'", job.name));
  notes.add_others(other_sizes, fmt::format("not of {} ranks", job.world_size.value_or(0)));
  notes.add_others(other_times, "or from another time of this one");
  notes.add_repeats(repeats);
  if (members.size() > 1) find_missing(members, job);
  return members;
}

}  // namespace wattline::analysis::ranks
