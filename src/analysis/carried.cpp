#include "analysis/carried.h"

#include <algorithm>
#include <set>

#include "model/bounds.h"
#include "model/kept_requests.h"
#include "model/summary_tables.h"

namespace wattline::analysis {
namespace {

constexpr auto unfinished_outcome = static_cast<std::size_t>(Outcome::unfinished);

// Then a row that it lacks may be a part of "(other)".
template <typename Totals>
bool is_folded(const Table<Totals>& table) {
  return std::ranges::any_of(table, [](auto& row) { return row.first.name.str() == "(other)"; });
}

// Each leaves what came after the totals, and returns whether that is anything. The joules and
// throttled time of `kept` are of its whole timeline.
bool keep_later(Tally& row) { return row.count > 0; }

bool keep_later(TransferTotals& row) { return row.time.count > 0; }

bool keep_later(KernelTotals& row) {
  row.energy.reset();
  return row.executions() > 0;
}

bool keep_later(SpanTotals& row) {
  row = {.host = row.host, .kernels = row.kernels, .estimate = row.estimate};
  return row.host.count > 0 || row.kernels.count > 0;
}

template <typename Totals>
void add_later_rows(Table<Totals>& whole, const Table<Totals>& kept, Losses& losses) {
  const std::size_t most = is_folded(whole) ? 0 : limits::series_per_summary;
  for (auto [key, row] : kept) {
    if (keep_later(row)) add_row(whole, key, std::move(row), most, losses);
  }
}

// An instrument states all that it has measured, so its rows cannot be added. Those of `kept` are
// newer, but lack the processes that ended before the timeline, so the one with more in it holds.
bool is_ahead(const RecordedKernel& kept, const RecordedKernel& whole) {
  return kept.times.count() > whole.times.count();
}

bool is_ahead(const MetricTotals& kept, const MetricTotals& whole) {
  if (kept.settings > 0) return kept.settings >= whole.settings;
  const auto size = [](const Measurement& it) {
    return std::pair(it.buckets.count(), it.sum.value());
  };
  return size(kept.measured) > size(whole.measured);
}

template <typename Totals>
void take_newer_rows(Table<Totals>& whole, const Table<Totals>& kept) {
  const bool takes_new_rows = !is_folded(whole);
  for (const auto& [key, row] : kept) {
    const auto known = whole.find(key);
    if (known == whole.end() ? takes_new_rows : is_ahead(row, known->second)) whole[key] = row;
  }
}

// Each text of an info has a row of its own, so a new text replaces a row of another key.
void drop_replaced_texts(Table<MetricTotals>& whole, const Table<MetricTotals>& kept) {
  const auto instrument = [](RowKey key) {
    key.detail = {};
    return key;
  };
  std::set<RowKey> changed;
  for (const auto& [key, row] : kept) {
    if (key.kind == InstrumentKind::info && !whole.contains(key)) changed.insert(instrument(key));
  }
  if (changed.empty() || is_folded(whole)) return;
  std::erase_if(whole, [&](const auto& row) {
    return !kept.contains(row.first) && changed.contains(instrument(row.first));
  });
}

void take_newer_instruments(Summary& whole, const Summary& kept) {
  drop_replaced_texts(whole.metrics, kept.metrics);
  take_newer_rows(whole.metrics, kept.metrics);
  take_newer_rows(whole.recorded_kernels, kept.recorded_kernels);
  const bool takes_new_rows = !is_folded(whole.spans);
  for (const auto& [key, row] : kept.spans) {
    if (row.recorded.count == 0 || (!takes_new_rows && !whole.spans.contains(key))) continue;
    Tally& recorded = whole.spans[key].recorded;
    if (row.recorded.count > recorded.count) recorded = row.recorded;
  }
}

// Accounts state their counts from the start too. Requests that were open are unfinished unless
// `kept` shows more that ended.
void take_newer_counts(BillTotals& whole, const BillTotals& kept, Losses& losses) {
  AccountCounts& counts = whole.counts;
  const AccountCounts before = counts;
  std::uint64_t all = whole.requests();
  accumulate(all, std::exchange(counts.open, 0));
  all = std::max(all, kept.requests());
  for (std::size_t at = 0; at < counts.ended.size(); ++at) {
    if (at != unfinished_outcome)
      counts.ended[at] = std::max(before.ended[at], kept.counts.ended[at]);
  }
  for (const auto field : token_count_fields) {
    counts.tokens.*field = std::max(counts.tokens.*field, kept.counts.tokens.*field);
  }
  const std::uint64_t unfinished = all - std::min(all, whole.requests());
  counts.ended[unfinished_outcome] += unfinished;
  losses.add(Loss::unfinished_requests, unfinished);
  if (counts.tokens == before.tokens) return;
  whole.lacks_steps = true;
  if (whole.energy) whole.energy->is_partial = true;
}

void take_newer_bill(Summary& whole, const Summary& kept) {
  const bool takes_new_rows = std::ranges::none_of(whole.bill, [](const auto& row) {
    const Group& group = row.first.group;
    return !group.empty() && group[0] && *group[0] == Dimension{group[0]->name, "(other)"};
  });
  for (const auto& [key, row] : kept.bill) {
    if (takes_new_rows) whole.bill.try_emplace(key);
  }
  for (auto& [key, row] : whole.bill) {
    const auto newer = kept.bill.find(key);
    take_newer_counts(row, newer == kept.bill.end() ? BillTotals{} : newer->second, whole.losses);
  }
}

// The totals have followed a request from its arrival, which the timeline may lack.
void add_later_requests(std::vector<RequestSummary>& whole, std::vector<RequestSummary> kept) {
  std::set<std::pair<Nanos, std::string_view>> known;
  for (const RequestSummary& each : whole) known.emplace(each.arrival, each.id);
  std::erase_if(kept, [&](const auto& each) { return known.contains({each.arrival, each.id}); });
  merge_requests(whole, std::move(kept));
}

// What is of a moment, and so cannot be counted twice.
void take_newer_states(Summary& whole, const Summary& kept) {
  for (const DeviceSummary& newer : kept.devices) {
    const auto device = std::ranges::find_if(whole.devices, [&](const DeviceSummary& each) {
      return each.uuid == newer.uuid && (!each.uuid.empty() || each.index == newer.index);
    });
    if (device == whole.devices.end()) {
      whole.devices.push_back(newer);
    } else if (!device->memory) {
      device->memory = newer.memory;
    } else if (newer.memory) {
      DeviceMemory& memory = *device->memory;
      memory.peak_bytes = std::max(memory.peak_bytes, newer.memory->peak_bytes);
      memory.peak_reserved_bytes =
          std::max(memory.peak_reserved_bytes, newer.memory->peak_reserved_bytes);
    }
  }
  for (const SensedDevice& newer : kept.sensed) {
    const auto device = std::ranges::find_if(whole.sensed, [&](const SensedDevice& each) {
      return each.id == newer.id && each.kind == newer.kind && each.name == newer.name;
    });
    if (device == whole.sensed.end()) {
      if (newer.kind == TrackKind::other_sensors) whole.sensed.push_back(newer);
      continue;
    }
    device->peak_celsius = std::max(device->peak_celsius, newer.peak_celsius);
    if (newer.last_health.status != HealthStatus::unknown) device->last_health = newer.last_health;
    if (newer.worst_health.status <= device->worst_health.status) continue;
    device->worst_health = newer.worst_health;
    device->worst_health_since = newer.worst_health_since;
  }
}

// The endings that the totals do not know are the run's last, and so come first.
std::vector<LastMoments> all_endings(std::vector<LastMoments> known,
                                     std::vector<LastMoments> kept) {
  std::erase_if(kept, [&](const LastMoments& one) {
    return std::ranges::any_of(known, [&](const LastMoments& other) {
      return one.pid == other.pid && one.time == other.time;
    });
  });
  std::ranges::move(known, std::back_inserter(kept));
  return kept;
}

// Both summaries include the losses of their statuses, which count from the start.
Losses all_losses(const Summary& totals, const Summary& kept, const SourceStatus& status) {
  Losses all;
  for (std::size_t kind = 0; kind < all.counts.size(); ++kind) {
    const std::uint64_t then = totals.sources.front().status.losses.counts[kind];
    const std::uint64_t now = status.losses.counts[kind];
    const auto beyond = [&](const Summary& it, std::uint64_t stated) {
      return it.losses.counts[kind] - std::min(it.losses.counts[kind], stated);
    };
    all.counts[kind] = std::max(then, now);
    accumulate(all.counts[kind], beyond(totals, then));
    // The bill counts these.
    if (static_cast<Loss>(kind) == Loss::unfinished_requests) continue;
    accumulate(all.counts[kind], beyond(kept, now));
  }
  return all;
}

Note totals_behind(Nanos time) {
  return {"totals_behind",
          "The recording's last totals are from " + std::to_string((time + second - 1) / second) +
              " s before its end. Counts, and the times of kernels and ranges, go on to the end. "
              "Joules, busy and throttled time, the traced share and the bill's times stop there."};
}

SourceSummary whole_source(SourceSummary totals, SourceSummary kept, const SourceStatus& status) {
  kept.status = status;
  kept.status.end = std::max(status.end, totals.status.end);
  for (Note& note : totals.status.notes) kept.status.add_note(std::move(note));
  if (status.truncated && status.end > totals.status.end) {
    kept.status.add_note(totals_behind(status.end - totals.status.end));
  }
  if (totals.sampled) {
    kept.sampled = totals.sampled;
  } else if (kept.sampled) {
    accumulate(kept.sampled->traced_ns,
               std::max<Nanos>(kept.timeline_start.value_or(0) - kept.source.start, 0));
  }
  kept.last_moments = all_endings(std::move(totals.last_moments), std::move(kept.last_moments));
  return kept;
}

}  // namespace

bool totals_can_be_grouped_by(const std::vector<std::string>& names) {
  return std::ranges::none_of(names, [](const std::string& name) {
    return name == "process" || name == "thread" || name == "stream";
  });
}

Summary grouped_totals(const Summary& totals, const std::vector<std::string>& names) {
  Summary grouped = totals.regrouped(names);
  const std::size_t at = std::ranges::find(names, "machine") - names.begin();
  const std::string& machine = totals.sources.front().source.machine;
  if (at == names.size() || machine.empty()) return grouped;
  for_each_table([&](auto member) {
    auto& table = grouped.*member;
    for (auto rows = std::exchange(table, {}); !rows.empty();) {
      auto row = rows.extract(rows.begin());
      row.key().group[at] = Dimension{"machine", machine};
      table.insert(std::move(row));
    }
  });
  return grouped;
}

Summary whole_run(Summary totals, Summary kept, const SourceStatus& status) {
  totals.losses = all_losses(totals, kept, status);
  totals.tariff = kept.tariff;
  SourceSummary& source = totals.sources.front();
  source = whole_source(std::move(source), std::move(kept.sources.front()), status);
  add_later_rows(totals.kernels, kept.kernels, totals.losses);
  add_later_rows(totals.spans, kept.spans, totals.losses);
  add_later_rows(totals.transfers, kept.transfers, totals.losses);
  add_later_rows(totals.calls, kept.calls, totals.losses);
  add_later_rows(totals.failures, kept.failures, totals.losses);
  add_later_rows(totals.marks, kept.marks, totals.losses);
  accumulate(totals.kernels_without_launch, kept.kernels_without_launch);
  take_newer_instruments(totals, kept);
  take_newer_bill(totals, kept);
  take_newer_states(totals, kept);
  add_later_requests(totals.requests, std::move(kept.requests));
  if (totals.engines.empty()) totals.engines = std::move(kept.engines);
  return totals;
}

void leave_out_counted_meters(const CountedMeters& earlier, Summary& whole) {
  SourceSummary& source = whole.sources.front();
  bool left_out_any = false;
  for (SensedDevice& device : whole.sensed) {
    const auto is_it = [&](const CountedMeter& other) {
      return other.id == device.id && other.machine == source.source.machine &&
             other.start < source.status.end && source.source.start < other.end;
    };
    if (!device.is_used || !device.meter || std::ranges::none_of(earlier, is_it)) {
      continue;
    }
    left_out_any = true;
    device.meter.reset();
    device.why_no_meter = "some of its joules were counted with an earlier trace";
    source.status.add_note(
        {"meter_in_several_sources",
         "The meter of " + device.label() +
             " is in several traces whose times overlap. The totals of one that has reached its "
             "size cap cannot be split by time, so its joules are left out. Name it first, or "
             "report it alone."});
  }
  if (!left_out_any) return;
  for_each_table([&](auto table) {
    for (auto& [key, row] : whole.*table) {
      if constexpr (requires { row.energy; }) row.energy.reset();
    }
  });
  for (RequestSummary& request : whole.requests) request.energy.reset();
  whole.serving_energy.reset();
}

void spread_idle(Summary& whole) {
  double metered_ns = 0;
  for (const auto& [key, row] : whole.bill) {
    if (row.energy) metered_ns += static_cast<double>(row.gpu_ns);
  }
  if (metered_ns == 0 || !whole.serving_energy) return;
  const double idle_per_ns = whole.serving_energy->idle_j / metered_ns;
  whole.serving_energy->requests_j += std::exchange(whole.serving_energy->idle_j, 0);
  const auto charge = [&](auto& it) {
    if (!it.energy) return;
    it.energy->joules -= it.energy->spread_idle_j;
    it.energy->joules += it.energy->spread_idle_j = idle_per_ns * static_cast<double>(it.gpu_ns);
  };
  for (auto& [key, row] : whole.bill) charge(row);
  std::ranges::for_each(whole.requests, charge);
}

}  // namespace wattline::analysis
