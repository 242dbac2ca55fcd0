#include "analysis/ranks/cycles.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace wattline::analysis::ranks {
namespace {

constexpr std::size_t most_joined_kinds = std::size_t{1} << 16;

// A container gives each run the same host name and pid, but a run numbers its collectives afresh.
bool numbers_start_again(const RankLog& earlier, const RankLog& later) {
  std::map<std::string_view, std::uint32_t> highest;
  for (const Arrival& it : earlier.arrivals) {
    if (it.sequence == 0) continue;
    std::uint32_t& known = highest[earlier.kinds[it.kind].group];
    known = std::max(known, it.sequence);
  }
  return std::ranges::any_of(later.arrivals, [&](const Arrival& it) {
    const auto known = highest.find(later.kinds[it.kind].group);
    return it.sequence != 0 && known != highest.end() && it.sequence < known->second;
  });
}

void add_named_totals(const std::vector<NamedTotal>& more, std::vector<NamedTotal>& totals) {
  for (const NamedTotal& it : more) {
    const auto known = std::ranges::find(totals, it.name, &NamedTotal::name);
    if (known == totals.end()) {
      totals.push_back(it);
    } else {
      known->count += it.count;
      accumulate(known->total_ns, it.total_ns);
      known->blocks += it.blocks;
    }
  }
  std::ranges::stable_sort(totals, std::greater{}, &NamedTotal::total_ns);
  totals.resize(std::min(totals.size(), most_named_totals));
}

class CycleJoiner {
 public:
  explicit CycleJoiner(const Member& first) : member_(first), log_(*first.log) {
    for (std::size_t at = 0; at < log_.kinds.size(); ++at) kinds_[key_of(log_.kinds[at])] = at;
    member_.cycles.push_back({first.source, log_.first_seen, log_.last_seen});
  }

  void add(const Member& next) {
    const RankLog& log = *next.log;
    const bool lacks_start = log.arrivals_left_out > 0 && !log.arrivals.empty();
    const Nanos from = lacks_start ? log.arrivals.front().start : log.first_seen;
    member_.cycles.push_back({next.source, from, log.last_seen});
    // Never 0, since the kernels before a cycle's first collective are unknown.
    untraced_ns_ += std::max<Nanos>(from - log_.last_seen, 1);
    add_arrivals(log);
    log_.last_seen = log.last_seen;
    log_.steps.insert(log_.steps.end(), log.steps.begin(), log.steps.end());
    log_.steps_left_out += log.steps_left_out;
    add_named_totals(log.kernels, log_.kernels);
    add_named_totals(log.host_spans, log_.host_spans);
    if (log_.device_index) return;
    log_.device_index = log.device_index;
    log_.device_uuid = log.device_uuid;
  }

  Member finish() && {
    member_.joined_log = std::make_shared<const RankLog>(std::move(log_));
    member_.log = member_.joined_log.get();
    return std::move(member_);
  }

 private:
  using KindKey = std::tuple<std::string, std::string, bool, std::int32_t>;

  static KindKey key_of(const ArrivalKind& kind) {
    return {kind.group, kind.operation, kind.is_kernel, kind.stream};
  }

  void add_arrivals(const RankLog& log) {
    std::vector<std::size_t> kinds;
    for (const ArrivalKind& kind : log.kinds) {
      const auto [known, is_new] = kinds_.try_emplace(key_of(kind), log_.kinds.size());
      if (is_new) log_.kinds.push_back(kind);
      kinds.push_back(known->second);
    }
    log_.arrivals_left_out += log.arrivals_left_out;
    for (Arrival arrival : log.arrivals) {
      if (kinds[arrival.kind] >= most_joined_kinds) {
        ++log_.arrivals_left_out;
        continue;
      }
      arrival.kind = static_cast<std::uint16_t>(kinds[arrival.kind]);
      arrival.untraced_ns += static_cast<float>(std::exchange(untraced_ns_, 0));
      log_.arrivals.push_back(arrival);
    }
  }

  Member member_;
  RankLog log_;
  std::map<KindKey, std::size_t> kinds_;
  Nanos untraced_ns_ = 0;  // Since the last arrival.
};

Member joined_cycles(const Members& series) {
  if (series.size() == 1) return series.front();
  CycleJoiner joiner(series.front());
  for (std::size_t at = 1; at < series.size(); ++at) joiner.add(series[at]);
  return std::move(joiner).finish();
}

// Of one process. Each goes after the one that ended last before it, so a file that overlaps
// another, as a cut copy does, is left alone.
std::vector<Members> series_among(Members files) {
  std::ranges::stable_sort(files, {}, [](const Member& it) {
    return std::pair(it.log->first_seen, -it.log->last_seen);
  });
  std::vector<Members> all;
  for (const Member& file : files) {
    Members* before = nullptr;
    for (Members& series : all) {
      const Nanos end = series.back().log->last_seen;
      if (end <= file.log->first_seen && (!before || end > before->back().log->last_seen)) {
        before = &series;
      }
    }
    if (before && !numbers_start_again(*before->back().log, *file.log)) {
      before->push_back(file);
    } else {
      all.push_back({file});
    }
  }
  return all;
}

}  // namespace

Members join_cycles(const Summary& summary, const Members& by_rank) {
  std::vector<std::size_t> members_of_source(summary.sources.size());
  for (const Member& it : by_rank) ++members_of_source[it.source];
  using Process = std::tuple<std::int64_t, std::string_view, std::int64_t, std::string_view>;
  std::map<Process, Members> files;
  Members all;
  for (const Member& it : by_rank) {
    const SourceSummary& source = summary.sources[it.source];
    // The ranks of one source share its clock, which those of joined logs would not.
    if (members_of_source[it.source] > 1 ||
        std::ranges::count(source.status.notes, "time_origin_lost", &Note::code) > 0) {
      all.push_back(it);
    } else {
      files[{it.log->rank, it.log->machine, it.log->pid, source.source.origin}].push_back(it);
    }
  }
  for (const auto& [process, its_files] : files) {
    for (const Members& series : series_among(its_files)) all.push_back(joined_cycles(series));
  }
  std::ranges::sort(all, {},
                    [](const Member& it) { return std::tuple(it.log->rank, it.source, it.index); });
  return all;
}

Nanos gaps_within(const Member& member, Nanos from, Nanos to) {
  const std::vector<Cycle>& cycles = member.cycles;
  Nanos sum = 0;
  for (std::size_t at = cycle_at(cycles, from) + 1; at < cycles.size() && cycles[at - 1].to < to;
       ++at) {
    sum += std::max<Nanos>(std::min(cycles[at].from, to) - std::max(cycles[at - 1].to, from), 0);
  }
  return sum;
}

std::size_t cycle_at(const std::vector<Cycle>& cycles, Nanos time) {
  const auto after = std::ranges::upper_bound(cycles, time, {}, &Cycle::from);
  return after == cycles.begin() ? 0 : static_cast<std::size_t>(after - cycles.begin() - 1);
}

}  // namespace wattline::analysis::ranks
