#include "analysis/ranks/causes.h"

#include <fmt/core.h>

#include "analysis/ranks/cycles.h"
#include "analysis/ranks/numbers.h"
#include "model/trends.h"
#include "model/whole_characters.h"

namespace wattline::analysis::ranks {
namespace {

constexpr double least_clock_loss = 0.02;
constexpr double least_throttled_share = 0.25;
constexpr std::uint64_t fewest_span_runs = 5;

std::string quoted(const SharedText& name) {
  const std::string_view start = whole_characters(name, 100);
  return fmt::format("'{}{}'", start, start.size() < name.str().size() ? "..." : "");
}

std::string percent_of(double part, double whole) {
  return fmt::format("{:.1f}%", 100 * part / whole);
}

// Zeros if it never ran. Empty if it may only have been too small to be kept.
std::optional<NamedTotal> total_named(const std::vector<NamedTotal>& totals,
                                      const SharedText& name) {
  const auto found = std::ranges::find(totals, name, &NamedTotal::name);
  if (found != totals.end()) return *found;
  return totals.size() < most_named_totals ? std::optional(NamedTotal{}) : std::nullopt;
}

// One kernel's figures for each collective of the rank.
struct KernelRate {
  double launches = 0;
  double time = 0;
  double blocks = 0;
};

KernelRate rate_of(const RankLog& log, const NamedTotal& total) {
  const double periods = std::max(double(log.arrivals.size() + log.arrivals_left_out) - 1, 1.0);
  return {double(total.count) / periods, double(total.total_ns) / periods, total.blocks / periods};
}

// Splits each kernel's extra time into more or larger launches, and slower ones.
struct KernelComparison {
  struct Row {
    SharedText name;
    KernelRate own;
    KernelRate usual;
    double more_work = 0;
    double slower = 0;
  };
  std::vector<Row> rows;
  double more_work = 0;
  double slower = 0;

  KernelComparison(const RankLog& log, const Members& peers) {
    for (const NamedTotal& kernel : log.kernels) {
      std::array<std::vector<double>, 3> theirs;
      for (const Member& peer : peers) {
        // What is too small for a peer's list has at most the time of the last on it.
        const std::optional<NamedTotal> total = total_named(peer.log->kernels, kernel.name);
        if (!total && kernel.total_ns < 2 * peer.log->kernels.back().total_ns) continue;
        const KernelRate rate = rate_of(*peer.log, total.value_or(NamedTotal{}));
        theirs[0].push_back(rate.launches);
        theirs[1].push_back(rate.time);
        theirs[2].push_back(rate.blocks);
      }
      if (!theirs[0].empty()) {
        add({kernel.name,
             rate_of(log, kernel),
             {median_of(theirs[0]), median_of(theirs[1]), median_of(theirs[2])}});
      }
    }
  }

  void add(Row row) {
    const double extra = row.own.time - row.usual.time;
    double growth = row.usual.launches > 0 ? row.own.launches / row.usual.launches : 0;
    if (row.usual.blocks > 0) growth = std::max(growth, row.own.blocks / row.usual.blocks);
    row.more_work = row.usual.launches > 0 ? (growth - 1) * row.usual.time : extra;
    row.more_work = std::min(row.more_work, std::max(extra, 0.0));
    row.slower = extra - row.more_work;
    more_work += row.more_work;
    slower += row.slower;
    rows.push_back(std::move(row));
  }

  [[nodiscard]] std::string work_evidence() const {
    const Row& row = *std::ranges::max_element(rows, {}, &Row::more_work);
    if (row.usual.launches == 0) return "It runs " + quoted(row.name) + ", and its peers do not.";
    const double launches = row.own.launches / row.usual.launches;
    const double blocks = row.usual.blocks > 0 ? row.own.blocks / row.usual.blocks : 0;
    return blocks - 1 > 2 * (launches - 1)
               ? fmt::format(
                     "Over the run, its launches of {} have {} more blocks than its peers'.",
                     quoted(row.name), percent_of(blocks - 1, 1))
               : fmt::format("Over the run, it launches {} {} more often than its peers.",
                             quoted(row.name), percent_of(launches - 1, 1));
  }

  [[nodiscard]] std::optional<std::string> speed_evidence() const {
    const auto row = std::ranges::max_element(rows, {}, &Row::slower);
    if (row == rows.end() || row->slower <= 0 || row->usual.time <= 0) return std::nullopt;
    return fmt::format("Over the run, {} loses the most: the same launches take {} longer.",
                       quoted(row->name), percent_of(row->slower, row->own.time - row->slower));
  }
};

struct GpuState {
  std::optional<double> clock_mhz;
  std::optional<double> throttled_share;
  std::uint32_t reasons = 0;
};

GpuState state_during(const JobView& view, const Member& member,
                      const std::vector<LateStretch>& stretches) {
  const Trends* trends = view.summary.sources[member.source].trends.get();
  const RankLog& log = *member.log;
  if (!trends || !log.device_index) return {};
  auto trend = std::ranges::find(trends->devices, log.device_uuid, &DeviceTrend::id);
  if (log.device_uuid.empty()) {
    trend = std::ranges::find(trends->devices, log.device_index, &DeviceTrend::work_index);
  }
  if (trend == trends->devices.end()) return {};
  GpuState state;
  std::vector<double> clocks;
  double shares = 0;
  double bins = 0;
  for (std::size_t at = 0; at < trend->bins.size(); ++at) {
    const Nanos start =
        view.clocks.aligned(member.source, trend->start + Nanos(at) * trend->bin_ns);
    const auto next = std::ranges::upper_bound(stretches, start, {}, &LateStretch::end);
    if (next == stretches.end() || next->start >= start + trend->bin_ns) continue;
    const TrendBin& bin = trend->bins[at];
    if (bin.clock_mhz) clocks.push_back(bin.clock_mhz->mean);
    shares += bin.throttled_share.value_or(0);
    bins += bin.throttled_share.has_value();
    state.reasons |= bin.throttle_reasons;
  }
  if (!clocks.empty()) state.clock_mhz = median_of(clocks);
  if (bins > 0) state.throttled_share = shares / bins;
  return state;
}

// Under load every GPU may be at its power cap, so throttling counts only if it sets this one
// apart.
bool add_sensor_evidence(const JobView& view, const Member& late, const Members& peers,
                         Straggler& straggler) {
  const GpuState own = state_during(view, late, straggler.stretches);
  std::vector<double> clocks;
  std::vector<double> shares;
  for (const Member& peer : peers) {
    const GpuState state = state_during(view, peer, straggler.stretches);
    if (state.clock_mhz) clocks.push_back(*state.clock_mhz);
    if (state.throttled_share) shares.push_back(*state.throttled_share);
  }
  const bool knows_clocks = own.clock_mhz && !clocks.empty();
  const bool is_slower =
      knows_clocks && *own.clock_mhz < median_of(clocks) * (1 - least_clock_loss);
  const double share = own.throttled_share.value_or(0);
  const bool is_throttled = knows_clocks ? is_slower && share >= least_throttled_share
                                         : share >= median_of(shares) + least_throttled_share;
  if (is_throttled) {
    std::string reasons;
    for (std::size_t reason = 0; reason < throttle_reasons.size(); ++reason) {
      if ((own.reasons >> reason & 1) == 0) continue;
      reasons +=
          fmt::format("{} {}", reasons.empty() ? ", by" : " and", throttle_reasons[reason].words);
    }
    straggler.evidence.push_back(
        fmt::format("Its GPU was throttled for {:.0f}% of that time{}.", 100 * share, reasons));
  }
  if (is_slower) {
    straggler.evidence.push_back(fmt::format("Its GPU ran at {:.0f} MHz, and its peers' at {:.0f}.",
                                             *own.clock_mhz, median_of(clocks)));
  }
  return is_throttled;
}

// The innermost range or operator that takes enough longer than on the peers to explain the delay.
std::optional<std::string> host_evidence(const Member& late, const Members& peers,
                                         const LateTotals& totals) {
  const RankLog& log = *late.log;
  const auto span_of = [](const Member& it) {
    const Nanos first = it.log->first_seen;
    return double(it.log->last_seen - first - gaps_within(it, first, it.log->last_seen) + 1);
  };
  // The ranges' totals are of the whole run.
  const double late_ns =
      totals.own_with_untraced * (1 + double(log.arrivals_left_out) / double(log.arrivals.size()));
  // Each with its usual and its extra time.
  std::vector<std::tuple<const NamedTotal*, double, double>> longer;
  double most = 0;
  for (const NamedTotal& span : log.host_spans) {
    if (span.count < fewest_span_runs) continue;
    std::vector<double> times;
    for (const Member& peer : peers) {
      const std::optional<NamedTotal> total = total_named(peer.log->host_spans, span.name);
      const auto time = double(total ? total->total_ns : peer.log->host_spans.back().total_ns);
      // A peer that was cut short has run it less often.
      const bool is_cut = span_of(peer) < 0.9 * span_of(late);
      times.push_back(is_cut ? time * span_of(late) / span_of(peer) : time);
    }
    const double extra = double(span.total_ns) - median_of(times);
    most = std::max(most, extra);
    if (extra >= late_ns / 2) longer.emplace_back(&span, median_of(times), extra);
  }
  std::erase_if(longer, [&](const auto& it) { return std::get<2>(it) < 0.7 * most; });
  if (longer.empty()) return std::nullopt;
  const auto [span, usual, extra] = longer.back();
  const double runs = double(span->count) * millisecond;
  if (usual == 0) {
    return fmt::format("Its host spends {:.3f} ms at a time in {}, which its peers do not run.",
                       double(span->total_ns) / runs, quoted(span->name));
  }
  return fmt::format("On average, its host spends {:.3f} ms longer than its peers in a run of {}.",
                     extra / runs, quoted(span->name));
}

}  // namespace

void find_cause(const JobView& view, const Member& late, const Members& peers,
                const LateTotals& totals, Straggler& straggler) {
  std::vector<std::string>& evidence = straggler.evidence;
  const bool knows_kernels = totals.kernels > 0 && totals.traced_own > 0;
  if (knows_kernels && totals.more_kernels >= totals.traced_own / 2) {
    const double usual = totals.kernels - totals.more_kernels;
    evidence.push_back(
        usual <= 0 ? "It runs kernels where its peers run none."
                   : fmt::format("While it is late, its kernels take {} more time than its peers'.",
                                 percent_of(totals.more_kernels, usual)));
    const KernelComparison kernels(*late.log, peers);
    if (kernels.more_work > 0 && kernels.more_work >= kernels.slower) {
      straggler.cause = StragglerCause::more_work;
      return evidence.push_back(kernels.work_evidence());
    }
    if (const auto slowest = kernels.speed_evidence()) evidence.push_back(*slowest);
    straggler.cause = add_sensor_evidence(view, late, peers, straggler)
                          ? StragglerCause::throttled
                          : StragglerCause::slower_kernels;
    return;
  }
  const std::optional<std::string> host = host_evidence(late, peers, totals);
  if (knows_kernels) {
    const double idle = totals.traced_own - std::max(totals.more_kernels, 0.0);
    evidence.push_back(fmt::format("For {:.0f}% of the delay, its GPU has no kernel to run.",
                                   100 * idle / totals.traced_own));
  }
  if (host) evidence.push_back(*host);
  if (!knows_kernels && add_sensor_evidence(view, late, peers, straggler)) {
    straggler.cause = StragglerCause::throttled;
  } else if (knows_kernels || host) {
    straggler.cause = StragglerCause::host_gap;
  } else if (!late.log->device_index &&
             view.summary.sources[late.source].status.level == Level::kernel) {
    straggler.cause = StragglerCause::host_gap;
    evidence.emplace_back("It ran nothing on a GPU, and no range says where its host's time went.");
  } else {
    evidence.emplace_back(
        "No kernel or range that was recorded between its collectives explains the delay.");
  }
}

}  // namespace wattline::analysis::ranks
