#include "model/summary.h"

#include <algorithm>
#include <tuple>

#include "model/bill.h"
#include "model/bounds.h"
#include "model/estimates.h"
#include "model/kept_requests.h"
#include "model/summary_tables.h"

namespace wattline {
namespace {

template <typename Totals>
void merge_table(Table<Totals>& into, Table<Totals> from, Losses& losses) {
  while (!from.empty()) {
    auto row = from.extract(from.begin());
    add_row(into, std::move(row.key()), std::move(row.mapped()), limits::series_per_summary,
            losses);
  }
}

template <typename Totals, typename Weight>
Ranking<Totals> rank_by(const Table<Totals>& table, Weight weight) {
  Ranking<Totals> rows;
  rows.reserve(table.size());
  for (const auto& row : table) rows.push_back(&row);
  std::ranges::stable_sort(rows, std::greater{}, [&](auto* row) { return weight(row->second); });
  return rows;
}

}  // namespace

bool RowKey::operator<(const RowKey& other) const {
  return std::tie(name, kind, detail, group, own) <
         std::tie(other.name, other.kind, other.detail, other.group, other.own);
}

void KernelTotals::merge(const KernelTotals& other) {
  estimate = joined(estimate, {executions(), times.total()}, other.estimate,
                    {other.executions(), other.times.total()});
  if (other.times.max() > times.max() || times.count() == 0) slowest_shape = other.slowest_shape;
  times.merge(other.times);
  failed += other.failed;
  outcomes_known = outcomes_known && other.outcomes_known;
  for (const auto& [span, tally] : other.by_span) by_span[span].merge(tally);
  merge_energy(energy, other.energy);
}

void RecordedKernel::merge(const RecordedKernel& other) {
  times.merge(other.times);
  peak_is_lower_bound = peak_is_lower_bound || other.peak_is_lower_bound ||
                        (use.peak_bytes > 0 && other.use.peak_bytes > 0);
  lacks_some_joules = lacks_some_joules || other.lacks_some_joules;
  Measurement both{.kernel = use};
  both.merge({.kernel = other.use});
  use = both.kernel;
  for (const auto& [span, tally] : other.by_span) by_span[span].merge(tally);
}

void MetricTotals::merge(const MetricTotals& other) {
  measured.merge(other.measured);
  if (other.settings == 0) return;
  lowest = settings == 0 ? other.lowest : std::min(lowest, other.lowest);
  highest = settings == 0 ? other.highest : std::max(highest, other.highest);
  sum += other.sum;
  settings += other.settings;
}

void SpanTotals::merge(const SpanTotals& other) {
  estimate = joined(estimate, kernels, other.estimate, other.kernels);
  host.merge(other.host);
  kernels.merge(other.kernels);
  recorded.merge(other.recorded);
  merge_energy(energy, other.energy);
  if (!other.throttled_ns) return;
  if (!throttled_ns) throttled_ns = 0;
  accumulate(*throttled_ns, *other.throttled_ns);
  throttled_by_host_time = throttled_by_host_time || other.throttled_by_host_time;
}

std::optional<double> TransferTotals::bytes_per_second() const {
  if (!bytes_known || time.total_ns == 0) return std::nullopt;
  return static_cast<double>(bytes) * second / static_cast<double>(time.total_ns);
}

void TransferTotals::merge(const TransferTotals& other) {
  kind = time.count == 0 || kind == other.kind ? other.kind : WorkKind::other_copy;
  pageable = (time.count == 0 || pageable) && other.pageable;
  estimate = joined(estimate, time, other.estimate, other.time);
  time.merge(other.time);
  accumulate(bytes, other.bytes);
  bytes_known = bytes_known && other.bytes_known;
}

bool SourceSummary::is_outside_window() const {
  return was_read() && !window.is_everything() &&
         (window.from > status.end || window.to <= std::max(window.from, source.start));
}

void Summary::merge(Summary other) {
  grouped_by = std::move(other.grouped_by);
  job.reset();
  hangs.reset();
  for (DeviceSummary& device : other.devices) {
    device.source += sources.size();
    devices.push_back(std::move(device));
  }
  for (SensedDevice& device : other.sensed) {
    device.source += sources.size();
    sensed.push_back(std::move(device));
  }
  for (EngineSummary& engine : other.engines) {
    engine.source += sources.size();
    engines.push_back(std::move(engine));
  }
  for (RequestSummary& request : other.requests) request.source += sources.size();
  merge_requests(requests, std::move(other.requests));
  if (const std::optional<ServingEnergy>& more = other.serving_energy) {
    const ServingEnergy ours = serving_energy.value_or(ServingEnergy{});
    serving_energy = {ours.total_j + more->total_j, ours.requests_j + more->requests_j,
                      ours.idle_j + more->idle_j, ours.unattributed_j + more->unattributed_j};
  }
  tariff = other.tariff;
  std::ranges::move(other.sources, std::back_inserter(sources));
  for_each_named_table(
      [&](auto table) { merge_table(this->*table, std::move(other.*table), losses); });
  for (const auto& [key, totals] : other.bill) {
    row_for(bill, key.group, grouped_by, limits::series_per_summary, losses).merge(totals);
  }
  std::ranges::move(other.notes, std::back_inserter(notes));
  kernels_without_launch += other.kernels_without_launch;
  losses.add(other.losses);
}

Summary Summary::regrouped(const std::vector<std::string>& names) const {
  Summary result{.grouped_by = names,
                 .sources = sources,
                 .devices = devices,
                 .sensed = sensed,
                 .tariff = tariff,
                 .engines = engines,
                 .requests = requests,
                 .serving_energy = serving_energy,
                 .kernels_without_launch = kernels_without_launch,
                 .losses = losses,
                 .job = job,
                 .hangs = hangs,
                 .notes = notes};
  std::vector<std::size_t> places;
  places.reserve(names.size());
  for (const std::string& name : names) {
    places.push_back(std::ranges::find(grouped_by, name) - grouped_by.begin());
  }
  for_each_table([&](auto table) {
    for (const auto& [key, totals] : this->*table) {
      RowKey wider{key.name, key.detail, {}, key.own, key.kind};
      for (const std::size_t at : places) {
        wider.group.push_back(at < key.group.size() ? key.group[at] : std::nullopt);
      }
      const auto [row, is_new] = (result.*table).try_emplace(std::move(wider), totals);
      if (!is_new) row->second.merge(totals);
    }
  });
  return result;
}

bool Summary::truncated() const {
  return std::ranges::any_of(sources, [](const auto& source) { return source.status.truncated; });
}

Tally Summary::all_kernels() const {
  Tally all;
  for (const auto& [key, totals] : kernels) all.merge({totals.executions(), totals.times.total()});
  return all;
}

Tally Summary::all_recorded_kernels() const {
  Tally all;
  for (const auto& [key, it] : recorded_kernels) all.merge({it.times.count(), it.times.total()});
  return all;
}

Ranking<RecordedKernel> ranked(const Table<RecordedKernel>& table) {
  return rank_by(table, [](const RecordedKernel& totals) { return totals.times.total(); });
}

Ranking<MetricTotals> ranked(const Table<MetricTotals>& table) {
  Ranking<MetricTotals> rows;
  rows.reserve(table.size());
  for (const auto& row : table) rows.push_back(&row);
  return rows;
}

Ranking<KernelTotals> ranked(const Table<KernelTotals>& table) {
  return rank_by(table, [](const KernelTotals& totals) { return totals.times.total(); });
}

Ranking<SpanTotals> ranked(const Table<SpanTotals>& table) {
  return rank_by(table, [](const SpanTotals& totals) { return totals.host.total_ns; });
}

Ranking<TransferTotals> ranked(const Table<TransferTotals>& table) {
  return rank_by(table, [](const TransferTotals& totals) { return totals.time.total_ns; });
}

Ranking<Tally> ranked(const Table<Tally>& table) {
  return rank_by(table, [](const Tally& tally) { return std::pair(tally.total_ns, tally.count); });
}

}  // namespace wattline
