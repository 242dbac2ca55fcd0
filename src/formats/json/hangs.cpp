#include "formats/json/hangs.h"

#include "model/hangs.h"

namespace wattline::json {
namespace {

std::string_view phase_name(CollectivePhase phase) {
  constexpr std::array<std::string_view, 4> names{"entered", "enqueued", "completed", "failed"};
  return names[static_cast<std::size_t>(phase)];
}

Json interval_row(const NamedInterval& interval) {
  return {{"name", interval.name.str()},
          {"start_ns", interval.start},
          {"end_ns", known_if(!interval.is_unfinished, interval.end)}};
}

Json interval_of(const std::optional<NamedInterval>& interval) {
  return interval ? interval_row(*interval) : Json();
}

Json last_collective_of(const std::optional<NamedCollective>& last) {
  if (!last) return {};
  return {{"name", last->part.operation.str()},
          {"group", or_null(last->group)},
          {"sequence", known_if(last->part.sequence != 0, last->part.sequence)},
          {"phase", phase_name(last->part.phase)},
          {"start_ns", last->part.entered}};
}

Json hang_member_row(const HangRank& rank) {
  const bool is_recorded = rank.progress != nullptr;
  const RankProgress nothing;
  const RankProgress& progress = is_recorded ? *rank.progress : nothing;
  const CollectivePart part = rank.part.value_or(CollectivePart{});
  return {{"rank", rank.rank},
          {"attendance", attendance_names[static_cast<std::size_t>(rank.attendance)]},
          {"why_unknown", or_null(rank.why_unknown)},
          {"suspect", rank.is_suspect},
          {"machine", or_null(progress.machine)},
          {"pid", known_if(is_recorded, progress.pid)},
          {"source", known_if(is_recorded, rank.source)},
          {"entered_operation", or_null(part.operation)},
          {"peer", or_null(rank.peer)},
          {"phase", known_if(rank.part.has_value(), phase_name(part.phase))},
          {"entered_ns", known_if(rank.part.has_value(), part.entered)},
          {"waited_ns", or_null(rank.waited_ns)},
          {"waits_in", or_null(rank.waits_in)},
          {"stopped_ns", or_null(progress.stopped_since)},
          {"ending", or_null(rank.ending)},
          {"seen_until_ns", known_if(is_recorded, progress.seen_until)},
          {"open_spans", list_of(rank.open_spans, interval_row)},
          {"last_collective", last_collective_of(progress.last_collective)},
          {"last_span", interval_of(progress.last_span)},
          {"last_call", interval_of(progress.last_call)},
          {"last_kernel", interval_of(progress.last_kernel)}};
}

Json hang_keys(const Hang& hang) {
  return {{"kind", hang_kind_names[static_cast<std::size_t>(hang.kind)]},
          {"job", or_null(hang.job)},
          {"group", or_null(hang.group)},
          {"operation", hang.operation.str()},
          {"sequence", known_if(hang.sequence != 0, hang.sequence)},
          {"ongoing", hang.is_ongoing},
          {"cycle", hang.is_in_cycle}};
}

Json hang_row(const Hang& hang) {
  Json row = hang_keys(hang);
  row.update({{"waited_ns", hang.waited_ns},
              {"since_ns", hang.since},
              {"source", hang.source},
              {"entered", hang.ranks_with(Attendance::entered)},
              {"not_entered", hang.ranks_with(Attendance::not_entered)},
              {"unknown", hang.ranks_with(Attendance::unknown)},
              {"unrecorded", hang.unrecorded_ranks},
              {"unnamed_members", hang.unnamed_ranks},
              {"root_ranks", hang.root_ranks},
              {"ranks", list_of(hang.ranks, hang_member_row)}});
  return row;
}

Json flat_member_row(std::size_t index, const Hang& hang, const HangRank& rank) {
  Json row{{"hang", index}};
  row.update(hang_keys(hang));
  row.update(hang_member_row(rank));
  std::string path;
  for (const NamedInterval& span : rank.open_spans) {
    path += (path.empty() ? "" : " > ") + span.name.str();
  }
  row["open_spans"] = or_null(path);
  for (Json& value : row) {
    if (value.is_object()) value = Json(value["name"]);
  }
  return row;
}

}  // namespace

Json hang_rows(const Summary& summary) {
  return summary.hangs ? list_of(summary.hangs->all, hang_row) : Json::array();
}

Json hang_member_rows(const Summary& summary) {
  Json rows = Json::array();
  for (std::size_t at = 0; summary.hangs && at < summary.hangs->all.size(); ++at) {
    const Hang& hang = summary.hangs->all[at];
    for (const HangRank& rank : hang.ranks) rows.push_back(flat_member_row(at, hang, rank));
    for (const std::int64_t rank : hang.unrecorded_ranks) {
      rows.push_back(flat_member_row(
          at, hang, {.rank = rank, .why_unknown = "its collectives are in no recording"}));
    }
  }
  return rows;
}

}  // namespace wattline::json
