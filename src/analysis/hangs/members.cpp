#include "analysis/hangs/members.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

namespace wattline::hangs {
namespace {

// Past this, the members that have no recording are only counted.
constexpr std::size_t most_members_named = 16'384;

std::string ending_in_words(const Member& member) {
  for (const LastMoments& last : member.recording->last_moments) {
    if (last.pid == member.rank->pid && last.time == member.rank->seen_until) return last.cause;
  }
  return member.rank->ending->in_words();
}

std::int64_t rank_of(const Member& member) { return member.rank->rank; }

const GroupProgress& best_declared(const std::vector<Member>& members) {
  const auto detail = [](const Member& each) {
    return std::pair(each.group->ranks.size(), each.group->size);
  };
  return *std::ranges::max_element(members, {}, detail)->group;
}

// In order. Empty if unknown.
std::vector<std::int64_t> declared_ranks(const std::vector<Member>& members) {
  const GroupProgress& declared = best_declared(members);
  std::vector<std::int64_t> all(declared.ranks.begin(), declared.ranks.end());
  if (all.empty() && declared.size == members.front().rank->world_size &&
      declared.size <= most_members_named) {
    all.resize(declared.size);
    std::iota(all.begin(), all.end(), 0);
  }
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

// A rank's helpers, such as data loaders, inherit its number. They have no groups.
auto claim_to_rank(const RankProgress& rank) {
  return std::tuple(!rank.groups.empty() || rank.last_collective, rank.last_active,
                    rank.seen_until);
}

}  // namespace

const CollectivePart* Member::part(std::uint32_t sequence) const {
  const auto found =
      std::ranges::lower_bound(group->parts, sequence, {}, &CollectivePart::sequence);
  return found != group->parts.end() && found->sequence == sequence ? &*found : nullptr;
}

bool Member::ended_well() const {
  return rank->ending ? rank->ending->exit_status == 0 : recording->status.exit_status == 0;
}

std::optional<Nanos> Member::clock_ahead(const Member& of, std::uint32_t before) const {
  if (rank->machine == of.rank->machine) return 0;
  for (const CollectivePart& own : std::views::reverse(group->parts)) {
    const CollectivePart* other = of.part(own.sequence);
    if (own.sequence < before && own.left != 0 && other && other->left != 0) {
      return own.left - other->left;
    }
  }
  return std::nullopt;
}

HangRank Member::at(Nanos moment) const {
  HangRank row{.rank = rank->rank, .source = source, .progress = rank};
  if (rank->ending) row.ending = ending_in_words(*this);
  moment = std::min(moment, rank->seen_until);
  for (const NamedInterval& span : rank->long_spans) {
    if (span.start <= moment && span.end + (span.is_unfinished ? look_interval : 0) >= moment) {
      row.open_spans.push_back(span);
    }
  }
  return row;
}

Hang ProcessGroup::blank_hang() const {
  Hang hang{.job = job, .group = name};
  const GroupProgress& declared = best_declared(members);
  const std::vector<std::int64_t> all = declared_ranks(members);
  for (const std::int64_t rank : all) {
    if (!std::ranges::binary_search(members, rank, {}, rank_of)) {
      hang.unrecorded_ranks.push_back(rank);
    }
  }
  if (all.empty() && declared.size > members.size()) {
    hang.unnamed_ranks = declared.size - members.size();
  }
  return hang;
}

std::vector<std::vector<Member>> jobs_of(const Summary& summary) {
  using Job = std::pair<std::string_view, std::uint32_t>;
  std::map<std::pair<Job, std::int64_t>, Member> newest;
  for (std::size_t source = 0; source < summary.sources.size(); ++source) {
    const SourceSummary& recording = summary.sources[source];
    if (!recording.rank_progress) continue;
    for (const RankProgress& rank : recording.rank_progress->ranks) {
      const Member member{source, &recording, &rank, nullptr};
      Member& known =
          newest.try_emplace({{rank.job, rank.world_size}, rank.rank}, member).first->second;
      if (claim_to_rank(rank) > claim_to_rank(*known.rank)) known = member;
    }
  }
  std::vector<std::vector<Member>> jobs;
  const Job* last = nullptr;
  for (const auto& [key, member] : newest) {
    if (!last || *last != key.first) jobs.emplace_back();
    last = &key.first;
    jobs.back().push_back(member);
  }
  return jobs;
}

std::vector<ProcessGroup> groups_of(const std::vector<Member>& job) {
  std::map<std::string_view, std::vector<Member>> members;
  for (Member member : job) {
    for (const GroupProgress& group : member.rank->groups) {
      member.group = &group;
      members[group.name].push_back(member);
    }
  }
  std::vector<ProcessGroup> groups;
  groups.reserve(members.size());
  for (auto& [name, all] : members) {
    // A rank may say nothing of a group until it first uses it.
    static const GroupProgress unused;
    std::vector<Member> silent;
    for (const std::int64_t rank : declared_ranks(all)) {
      if (std::ranges::binary_search(all, rank, {}, rank_of)) continue;
      const auto known = std::ranges::lower_bound(job, rank, {}, rank_of);
      if (known != job.end() && rank_of(*known) == rank)
        silent.emplace_back(*known).group = &unused;
    }
    all.insert(all.end(), silent.begin(), silent.end());
    std::ranges::sort(all, {}, rank_of);
    groups.push_back({job.front().rank->job, std::string(name), std::move(all)});
  }
  return groups;
}

}  // namespace wattline::hangs
