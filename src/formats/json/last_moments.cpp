#include "formats/json/last_moments.h"

#include "formats/json/energy.h"
#include "formats/json/rows.h"

namespace wattline::json {
namespace {

Json open_span_row(const OpenSpan& span) {
  return {{"name", span.name.str()}, {"thread", span.thread}, {"start_ns", span.start}};
}

Json last_kernel_row(const LastKernel& kernel) {
  return {{"name", kernel.name.str()},
          {"device", kernel.device},
          {"start_ns", kernel.start},
          {"duration_ns", kernel.duration_ns}};
}

Json last_memory_row(const LastMemory& memory) {
  return {{"holder", memory.holder},
          {"used_bytes", memory.used_bytes},
          {"capacity_bytes", or_null(memory.capacity_bytes)}};
}

Json last_health_row(const LastHealth& last) {
  Json row{{"device", last.device}};
  row.update(health_keys(last.health));
  return row;
}

Json last_failure_of(const std::optional<LastFailure>& failure) {
  if (!failure) return {};
  return {{"name", failure->call.str()},
          {"error", failure->error.str()},
          {"time_ns", failure->time},
          {"spans", list_of(failure->spans, std::mem_fn(&SharedText::str))}};
}

}  // namespace

Json last_moments_rows(const Summary& summary) {
  Json rows = Json::array();
  for (std::size_t source = 0; source < summary.sources.size(); ++source) {
    for (const LastMoments& last : summary.sources[source].last_moments) {
      rows.push_back({{"source", source},
                      {"process", last.process},
                      {"pid", last.pid},
                      {"dimensions", dimensions_of(last.dimensions)},
                      {"time_ns", last.time},
                      {"kind", ending_kind_names[static_cast<std::size_t>(last.kind)]},
                      {"exit_status", or_null(last.exit_status)},
                      {"cause", last.cause},
                      {"open_spans", list_of(last.open_spans, open_span_row)},
                      {"open_spans_left_out", last.spans_left_out},
                      {"kernels", list_of(last.kernels, last_kernel_row)},
                      {"failure", last_failure_of(last.failure)},
                      {"memory", list_of(last.memory, last_memory_row)},
                      {"health", list_of(last.health, last_health_row)},
                      {"gpu_missing_ns", or_null(last.missing_ns)},
                      {"gpu_missing_records", last.missing_records}});
    }
  }
  return rows;
}

}  // namespace wattline::json
