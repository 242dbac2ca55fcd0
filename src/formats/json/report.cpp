#include "formats/json/report.h"

#include <algorithm>

#include "formats/json/energy.h"
#include "formats/json/hangs.h"
#include "formats/json/job.h"
#include "formats/json/kernels.h"
#include "formats/json/last_moments.h"
#include "formats/json/metrics.h"
#include "formats/json/rows.h"
#include "formats/json/serving.h"
#include "model/estimates.h"
#include "model/report_notes.h"

namespace wattline::json {
namespace {

Json transfer_row(const RowKey& /*key*/, const TransferTotals& totals) {
  Json row{{"kind", work_kind_names[static_cast<std::size_t>(totals.kind)]},
           {"count", totals.time.count},
           {"total_ns", totals.time.total_ns},
           {"bytes", known_if(totals.bytes_known, totals.bytes)},
           {"bytes_per_second", or_null(totals.bytes_per_second())}};
  row.update(estimate_keys(totals.estimate, "total_margin_ns"));
  return row;
}

Json gaps_of(const DeviceSummary& device) {
  Json gaps = Json::array();
  for (const IdleGap& gap : device.longest_gaps) {
    gaps.push_back({{"start_ns", gap.start},
                    {"duration_ns", gap.duration_ns},
                    {"thread", or_null(gap.thread)},
                    {"span", or_null(gap.span)},
                    {"operation", or_null(gap.operation)},
                    {"on_launching_thread", or_null(gap.on_launching_thread)},
                    {"next_work_queued", or_null(gap.next_work_queued)}});
  }
  return gaps;
}

Json device_row(const Summary& summary, const DeviceSummary& device) {
  const bool worked = device.has_work();
  const bool has_memory = device.memory.has_value();
  const DeviceMemory memory = device.memory.value_or(DeviceMemory{});
  return {{"name", or_null(device.name)},
          {"dimensions", dimensions_of(device.dimensions)},
          {"index", device.index},
          {"uuid", or_null(device.uuid)},
          {"machine", or_null(summary.sources[device.source].source.machine)},
          {"source", device.source},
          {"first_work_ns", known_if(worked, device.first_work)},
          {"last_work_ns", known_if(worked, device.last_work)},
          {"busy_ns", device.busy_ns},
          {"idle_ns", known_if(worked, device.idle_ns())},
          {"busy_is_lower_bound", device.busy_is_lower_bound},
          {"capacity_bytes", known_if(device.capacity_bytes != 0, device.capacity_bytes)},
          {"peak_memory_bytes", known_if(has_memory, memory.peak_bytes)},
          {"peak_memory_is_lower_bound", known_if(has_memory, memory.peak_is_lower_bound)},
          {"peak_reserved_bytes", or_null(memory.peak_reserved_bytes)},
          {"allocations", known_if(has_memory, memory.allocations)},
          {"allocated_bytes", known_if(has_memory, memory.allocated_bytes)},
          {"frees", known_if(has_memory, memory.frees)},
          {"estimated", device.busy_is_estimate}};
}

Json notes_of(const std::vector<Note>& notes) {
  Json rows = Json::array();
  for (const Note& note : notes) rows.push_back({{"code", note.code}, {"text", note.text}});
  return rows;
}

Json window_of(const SourceSummary& source) {
  if (!source.was_read() || source.window.is_everything()) return {};
  const auto [from, to] = source.window;
  return {{"from_ns", known_if(from != 0, from)}, {"to_ns", known_if(to != end_of_time, to)}};
}

Json sampling_of(const std::optional<SampledShare>& sampled, const std::optional<Overhead>& cost,
                 std::span<const SourceSummary> sources) {
  const std::optional<double> traced = traced_share(sampled, sources);
  const SampledShare share = sampled.value_or(SampledShare{});
  const Overhead overhead = cost.value_or(Overhead{});
  const bool has_steps = share.untraced_steps > 0;
  const bool has_rate = overhead.plan.every != 0;
  return {{"traced_share", known_if(traced.has_value(), traced.value_or(0))},
          {"traced_ns", known_if(sampled.has_value(), share.traced_ns)},
          {"untraced_ns", share.untraced_ns},
          {"traced_steps", known_if(has_steps, share.traced_steps)},
          {"untraced_steps", known_if(has_steps, share.untraced_steps)},
          {"overhead_percent", known_if(cost.has_value(), overhead.percent)},
          {"fixed_overhead_percent", known_if(cost.has_value(), overhead.fixed_percent)},
          {"budget_percent", known_if(cost && !has_rate, overhead.plan.budget_percent)},
          {"every", known_if(has_rate, overhead.plan.every)}};
}

Json source_row(const SourceSummary& each) {
  const Source& source = each.source;
  const SourceStatus& status = each.status;
  return {{"path", each.path},
          {"origin", source.origin},
          {"machine", or_null(source.machine)},
          {"command", known_if(!source.command.empty(), source.command)},
          {"start_ns", known_if(source.start != 0, source.start)},
          {"end_ns", known_if(status.end != 0, status.end)},
          {"window", window_of(each)},
          {"level", status.level ? Json(name_of(*status.level)) : Json()},
          {"exit_status", or_null(status.exit_status)},
          {"collector_cpu_ns", or_null(status.collector_cpu_ns)},
          {"sampling", sampling_of(each.sampled, status.overhead, {&each, 1})},
          {"timeline_start_ns", or_null(each.timeline_start)},
          {"truncated", status.truncated},
          {"notes", notes_of(status.notes)}};
}

Json losses_of(const Summary& summary) {
  Json losses{{"truncated", summary.truncated()}};
  for (std::size_t kind = 0; kind < loss_kinds.size(); ++kind) {
    losses[std::string(loss_kinds[kind].key)] = summary.losses.counts[kind];
  }
  return losses;
}

void list_spans(const Summary& summary, const TakeRow& take) {
  // A range launched nothing only if every kernel's launch is known.
  const bool all_linked = summary.kernels_without_launch == 0;
  // Recorded kernels know their ranges by name, and not by thread or track. Grouping by those can
  // leave them in a row of their own.
  const bool all_placed =
      !summary.recorded_kernels.empty() && std::ranges::none_of(summary.spans, [](const auto& row) {
        return row.second.host.count == 0 && row.second.recorded.count > 0;
      });
  const auto describe = [&](const RowKey& key, const SpanTotals& totals) -> Json {
    const Tally& kernels = totals.traced_or_recorded();
    const bool knows_recorded = all_placed || totals.recorded.count > 0;
    const bool knows_kernels =
        kernels.count > 0 ||
        (!may_have_launched_unseen(totals) && (summary.kernels.empty() ? all_placed : all_linked));
    Json row{{"domain", or_null(key.detail)},
             {"count", totals.host.count},
             {"total_ns", totals.host.total_ns},
             {"kernel_executions", known_if(knows_kernels, kernels.count)},
             {"kernel_ns", known_if(knows_kernels, kernels.total_ns)}};
    row.update(energy_keys(totals.energy, totals.is_partly_metered()));
    row["throttled_ns"] = or_null(totals.throttled_ns);
    row["recorded_executions"] = known_if(knows_recorded, totals.recorded.count);
    row["recorded_ns"] = known_if(knows_recorded, totals.recorded.total_ns);
    row.update(estimate_keys(totals.estimate, "kernel_margin_ns"));
    return row;
  };
  for_each_row(summary, summary.spans, describe, take);
}

Json call_rows(const Summary& summary) {
  const bool is_sampled = sampled_share(summary).has_value();
  return rows_of(summary, summary.calls, [&](const RowKey&, const Tally& tally) -> Json {
    return {{"count", tally.count}, {"total_ns", tally.total_ns}, {"estimated", is_sampled}};
  });
}

Json counted_rows(const Summary& summary, const Table<Tally>& table, const char* detail) {
  return rows_of(summary, table, [detail](const RowKey& key, const Tally& tally) -> Json {
    return {{detail, or_null(key.detail)}, {"count", tally.count}};
  });
}

void append_indented(std::string& text, const Json& value, std::size_t depth) {
  const std::string lines = value.dump(2, ' ', true, Json::error_handler_t::replace);
  std::size_t at = 0;
  for (std::size_t end = 0; (end = lines.find('\n', at)) != std::string::npos; at = end + 1) {
    text.append(lines, at, end + 1 - at).append(2 * depth, ' ');
  }
  text.append(lines, at);
}

// The kernels and ranges of a thousand ranks would take gigabytes as a tree. So `all` only holds
// their places, and each row becomes text as it is made.
std::string text_of_report(const Json& all, const Summary& summary) {
  std::string text;
  const auto append_row = [&](const Json& row) {
    text += text.back() == '[' ? "\n    " : ",\n    ";
    append_indented(text, row, 2);
  };
  for (const auto& member : all.items()) {
    const std::string& key = member.key();
    text += (text.empty() ? "{\n  \"" : ",\n  \"") + key + "\": ";
    if (key != "kernels" && key != "spans") {
      append_indented(text, member.value(), 1);
      continue;
    }
    text += '[';
    key == "spans" ? list_spans(summary, append_row)
                   : list_kernels(summary, Nesting::nested, append_row);
    text += text.back() == '[' ? "]" : "\n  ]";
  }
  text += "\n}\n";
  return text;
}

}  // namespace

Json flat_table(const Summary& summary, std::string_view key) {
  if (key == "kernels")
    return gathered(std::bind_front(list_kernels, std::cref(summary), Nesting::flat));
  if (key == "metrics") return metric_rows(summary);
  if (key == "spans") return gathered(std::bind_front(list_spans, std::cref(summary)));
  if (key == "copies") return rows_of(summary, summary.transfers, transfer_row);
  if (key == "calls") return call_rows(summary);
  if (key == "failures") return counted_rows(summary, summary.failures, "error");
  if (key == "marks") return counted_rows(summary, summary.marks, "domain");
  if (key == "bill") return bill_rows(summary);
  if (key == "requests") return request_rows(summary);
  if (key == "stragglers") return straggler_rows(summary, Nesting::flat);
  if (key == "hangs") return hang_member_rows(summary);
  if (key == "ranks") return rank_rows(summary);
  if (key == "groups") return group_rows(summary, Nesting::flat);
  if (key == "clocks") return clock_rows(summary);
  Json rows = Json::array();
  for (std::size_t at = 0; key == "sampling" && at < summary.sources.size(); ++at) {
    const SourceSummary& source = summary.sources[at];
    Json& row =
        rows.emplace_back(sampling_of(source.sampled, source.status.overhead, {&source, 1}));
    row.update({{"collector_cpu_ns", or_null(source.status.collector_cpu_ns)},
                {"timeline_start_ns", or_null(source.timeline_start)},
                {"source", at},
                {"path", source.path}});
  }
  if (key == "sensors") {
    for (const SensedDevice& device : summary.sensed) {
      rows.push_back(meter_row(summary, device));
      rows.back()["path"] = summary.sources[device.source].path;
    }
  }
  if (key != "devices") return rows;
  for (const DeviceSummary& device : summary.devices) {
    rows.push_back(device_row(summary, device));
    rows.back()["path"] = summary.sources[device.source].path;
  }
  return rows;
}

std::string render(const Summary& summary) {
  Json all = Json::object();
  all["schema"] = 1;
  all["sources"] = Json::array();
  for (const SourceSummary& source : summary.sources) all["sources"].push_back(source_row(source));
  all["sampling"] = sampling_of(sampled_share(summary), highest_overhead(summary), summary.sources);
  all["devices"] = Json::array();
  for (const DeviceSummary& device : summary.devices) {
    all["devices"].emplace_back(device_row(summary, device))["idle_gaps"] = gaps_of(device);
  }
  all["kernels"] = nullptr;
  all["kernels_without_launch"] = summary.kernels_without_launch;
  all["spans"] = nullptr;
  for (const char* key : {"copies", "calls", "failures", "marks", "metrics"}) {
    all[key] = flat_table(summary, key);
  }
  all["energy"] = energy_of_run(summary);
  all["sensors"] = Json::array();
  for (const SensedDevice& device : summary.sensed) {
    all["sensors"].push_back(sensed_row(summary, device));
  }
  all["serving"] = serving_of(summary);
  all["bill"] = bill_rows(summary);
  all["requests"] = request_rows(summary);
  all["last_moments"] = last_moments_rows(summary);
  all["job"] = job_of(summary);
  all["stragglers"] = straggler_rows(summary, Nesting::nested);
  all["hangs"] = hang_rows(summary);
  std::vector<Note> notes = input_notes(summary);
  std::ranges::move(dimension_notes(summary), std::back_inserter(notes));
  all["notes"] = notes_of(notes);
  all["losses"] = losses_of(summary);
  return text_of_report(all, summary);
}

}  // namespace wattline::json
