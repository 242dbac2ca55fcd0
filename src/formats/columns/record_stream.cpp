#include "formats/columns/record_stream.h"

#include "formats/json/report.h"
#include "model/bounds.h"
#include "model/process_ending.h"

namespace wattline::columns {
namespace {

constexpr std::size_t most_held_bytes = std::size_t{32} << 20;

constexpr std::array<std::string_view, 4> state_names{"entered", "enqueued", "completed", "failed"};

template <typename Value>
std::optional<Value> only_if(bool is_known, Value value) {
  return is_known ? std::optional(value) : std::nullopt;
}

std::optional<std::uint32_t> unless_zero(std::uint32_t value) { return only_if(value != 0, value); }

std::int64_t capped(std::uint64_t count) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(count, INT64_MAX));
}

std::string_view memory_kind(TrackKind kind) {
  if (kind == TrackKind::memory_reserved) return "reserved";
  return kind == TrackKind::memory_growth ? "growth" : "in_use";
}

template <typename Totals, typename Of>
Tally sum_of(const Table<Totals>& table, Of of) {
  Tally sum;
  for (const auto& [key, totals] : table) sum.merge(std::invoke(of, totals));
  return sum;
}

}  // namespace

RecordStream::RecordStream(Send send) : send_(std::move(send)) {
  for (const auto& [name, own] : tables) {
    const std::string all = std::string(leading_columns).append(" ").append(own);
    send_("table", std::array<std::string_view, 2>{name, all});
  }
}

void RecordStream::begin_source(const Source& source, const Catalog& catalog) {
  reading_.emplace(catalog, source);
  written_ = {};
}

// No earlier result lasts beyond this call.
RecordStream::Destination& RecordStream::destination_of(TrackId track) {
  if (reading_->bytes > most_held_bytes) send_batches();
  const auto [known, is_new] = reading_->destinations.try_emplace(track);
  if (is_new) {
    Origin& origin = known->second.origin = origin_of(reading_->catalog.tracks, track);
    if (origin.machine.empty()) origin.machine = reading_->source.machine;
    reading_->bytes += sizeof(Destination) + origin.dimensions.size();
  }
  return known->second;
}

void RecordStream::add_row(TableId table, Destination& to, const auto&... cells) {
  const Origin& origin = to.origin;
  Batch*& batch = to.batches[static_cast<std::size_t>(table)];
  if (!batch) {
    batch = &reading_->batches[{table, origin.partition}];
    reading_->bytes += sizeof...(cells) * sizeof(Column);
  }
  reading_->bytes +=
      batch->add_row(source_, origin.machine, origin.process, origin.dimensions, cells...);
}

void RecordStream::send_batches() {
  for (const auto& [key, batch] : reading_->batches) {
    const auto& [table, partition] = key;
    std::vector<std::string_view> parts{tables[static_cast<std::size_t>(table)].name, partition.job,
                                        partition.rank};
    for (const Column& column : batch.columns()) column.list_buffers(parts);
    send_("rows", parts);
  }
  reading_->batches.clear();
  reading_->destinations.clear();
  reading_->bytes = 0;
}

// Ranges are cut from the inside out, and go on from the outside in.
void RecordStream::add(const SpanBegin& record) {
  OpenSpan span{record};
  auto& cut = reading_->cut_spans;
  for (auto after = cut.upper_bound(record.track); record.kind == SpanKind::range &&
                                                   after != cut.begin() &&
                                                   std::prev(after)->first == record.track;) {
    const auto [begin, cut_at] = cut.extract(std::prev(after)).mapped();
    if (begin.name == record.name && begin.domain == record.domain && cut_at == record.time) {
      span.begin = begin;
      break;
    }
    add_span(begin, std::nullopt);
  }
  reading_->open_spans[record.track].push_back(span);
}

void RecordStream::add(const SpanEnd& record) {
  std::vector<OpenSpan>& open = reading_->open_spans[record.track];
  if (open.empty()) return;
  const SpanBegin begin = open.back().begin;
  open.pop_back();
  const bool goes_on = record.continues && !record.unfinished && begin.kind == SpanKind::range;
  if (goes_on && reading_->cut_spans.size() < limits::open_spans) {
    reading_->cut_spans.emplace(record.track, OpenSpan{begin, record.time});
  } else {
    add_span(begin, only_if(!goes_on && !record.unfinished, record.time));
  }
}

void RecordStream::add_span(const SpanBegin& begin, std::optional<Nanos> end) {
  const TableId table = begin.kind == SpanKind::range ? TableId::spans : TableId::operations;
  const std::optional<Nanos> duration = only_if(end.has_value(), end.value_or(0) - begin.time);
  if (duration) written(table).add(*duration);
  Destination& to = destination_of(begin.track);
  add_row(table, to, to.origin.thread, text(begin.name), text(begin.domain), begin.time, duration);
}

void RecordStream::add(const Mark& record) {
  // These are wattline's own, and no marks of the report.
  const TrackKind kind = reading_->catalog.tracks[record.track].kind;
  const std::string_view name = text(record.name);
  const bool is_of_process = name == process_ended || is_process_state(name);
  if (kind == TrackKind::task || (kind == TrackKind::process && is_of_process)) return;
  written(TableId::marks).add(0);
  Destination& to = destination_of(record.track);
  add_row(TableId::marks, to, to.origin.thread, name, text(record.domain), record.time,
          properties_text(record.properties));
}

void RecordStream::add(const Call& record) {
  written(TableId::calls).add(record.end - record.start);
  Destination& to = destination_of(record.track);
  add_row(TableId::calls, to, to.origin.thread, text(record.name), record.start,
          record.end - record.start, text(record.error), unless_zero(record.correlation),
          call_kind_names[static_cast<std::size_t>(record.kind)]);
}

void RecordStream::add(const Work& record) {
  const std::optional<Nanos> duration = only_if(record.error == no_name, record.end - record.start);
  const std::string_view name = text(record.name);
  Destination& to = destination_of(record.track);
  const Origin& origin = to.origin;
  const auto add_work = [&](TableId table, const auto&... own) {
    add_row(table, to, origin.gpu, origin.device, origin.stream, name, record.start, duration,
            text(record.error), unless_zero(record.correlation), own...);
  };
  if (record.kind != WorkKind::kernel) {
    if (duration) written(TableId::copies).add(*duration);
    return add_work(TableId::copies, work_kind_names[static_cast<std::size_t>(record.kind)],
                    only_if(record.bytes != unknown_bytes, record.bytes));
  }
  written(TableId::kernels).add(duration.value_or(0));
  const auto& [grid, shared_bytes, block, registers] = record.shape;
  add_work(TableId::kernels, unless_zero(grid[0]), unless_zero(grid[1]), unless_zero(grid[2]),
           unless_zero(block[0]), unless_zero(block[1]), unless_zero(block[2]),
           unless_zero(registers), only_if(registers != 0, shared_bytes));
  if (!is_collective_kernel(name)) return;
  add_row(TableId::collectives, to, origin.thread, origin.device, origin.stream, name,
          text(record.group), unless_zero(record.sequence), record.start, duration,
          std::string_view(duration ? "kernel" : "failed"));
}

void RecordStream::add(const MemoryChange& record) {
  Destination& to = destination_of(record.track);
  add_row(TableId::memory, to, to.origin.gpu, to.origin.device,
          memory_kind(reading_->catalog.tracks[record.track].kind), record.time, record.level_bytes,
          record.change_bytes);
}

void RecordStream::add(const Sample& record) {
  const Track& sensor = reading_->catalog.tracks[record.track];
  const Track& device = reading_->catalog.tracks[sensor.parent];
  const SensorTypeInfo& type = info(static_cast<SensorType>(sensor.number));
  const auto cause = static_cast<std::size_t>(record.unavailable.value_or(Unavailable{}));
  add_row(TableId::readings, destination_of(record.track), device.identity, device.name, type.key,
          sensor.name, type.unit, sensor.identity, record.time,
          only_if(!record.unavailable, record.value),
          only_if(record.unavailable.has_value(), unavailable_causes[cause]));
}

void RecordStream::add(const CollectiveRecord& record) {
  const auto* event = std::get_if<CollectiveEvent>(&record);
  if (!event) return;
  auto& open = reading_->open_collectives;
  const CollectiveKey key{reading_->catalog.tracks.process_of(event->thread), event->operation,
                          event->group, event->sequence};
  if (event->phase == CollectivePhase::entered) {
    if (open.size() == limits::open_spans) add_collective(open.extract(open.begin()).mapped(), {});
    open.emplace(key, *event);
  } else if (const auto first = open.lower_bound(key); first != open.end() && first->first == key) {
    add_collective(open.extract(first).mapped(), event);
  } else {
    add_collective(*event, {});
  }
}

// `first` is its only event unless there is a `last`.
void RecordStream::add_collective(const CollectiveEvent& first, const CollectiveEvent* last) {
  const CollectiveEvent& latest = last ? *last : first;
  Destination& to = destination_of(first.thread);
  add_row(TableId::collectives, to, to.origin.thread, std::nullopt, std::nullopt,
          text(first.operation), text(first.group), unless_zero(first.sequence),
          only_if(first.phase == CollectivePhase::entered, first.time),
          only_if(last != nullptr, latest.time - first.time),
          state_names[static_cast<std::size_t>(latest.phase)]);
}

void RecordStream::add(const ServingRecord& record) {
  auto& open = reading_->open_requests;
  const Tracks& tracks = reading_->catalog.tracks;
  if (const auto* begin = std::get_if<RequestBegin>(&record)) {
    if (open.size() == limits::open_spans) add_unfinished(open.extract(open.begin()).mapped());
    open[{tracks[begin->account].parent, begin->number}] = {
        begin->account, begin->arrival, std::string(begin->id), begin->prompt_tokens,
        begin->cached_tokens};
  } else if (const auto* end = std::get_if<RequestEnd>(&record)) {
    open.erase({tracks[end->account].parent, end->number});
    add_request(*end);
  }
}

void RecordStream::add_request(const RequestEnd& end) {
  const auto since_arrival = [&](Nanos time) {
    return only_if(time != 0, std::max<Nanos>(time - end.arrival, 0));
  };
  const TokenCounts& tokens = end.tokens;
  written(TableId::requests).add(0);
  add_row(TableId::requests, destination_of(end.account), end.id,
          outcome_names[static_cast<std::size_t>(end.outcome)], end.arrival,
          since_arrival(end.time), since_arrival(end.first_step), since_arrival(end.first_token),
          capped(end.steps), capped(tokens.prompt), capped(tokens.cached), capped(tokens.prefill),
          capped(tokens.output), capped(tokens.rejected), capped(tokens.redone),
          capped(tokens.preemptions));
}

void RecordStream::add_unfinished(const OpenRequest& request) {
  const std::nullopt_t unknown = std::nullopt;
  written(TableId::requests).add(0);
  add_row(TableId::requests, destination_of(request.account), request.id,
          outcome_names[static_cast<std::size_t>(Outcome::unfinished)], request.arrival, unknown,
          unknown, unknown, unknown, request.prompt_tokens, request.cached_tokens, unknown, unknown,
          unknown, unknown, unknown);
}

void RecordStream::end_source(const SourceStatus& /*status*/) {
  for (const auto& [track, spans] : reading_->open_spans) {
    for (const OpenSpan& span : spans) add_span(span.begin, std::nullopt);
  }
  for (const auto& [track, span] : reading_->cut_spans) add_span(span.begin, std::nullopt);
  for (const auto& [key, event] : reading_->open_collectives) add_collective(event, {});
  for (const auto& [key, request] : reading_->open_requests) add_unfinished(request);
  send_batches();
  partition_ = common_partition(reading_->catalog.tracks);
  reading_.reset();
  ++source_;
}

void RecordStream::add_summary(const Summary& part) {
  std::string lacking = part.recorded_kernels.empty() ? "" : "recorded_kernels";
  const auto compare = [&](TableId table, const Tally& reported) {
    if (written(table) != reported) lacking.append(" ").append(tables[std::size_t(table)].name);
  };
  compare(TableId::kernels, part.all_kernels());
  compare(TableId::copies, sum_of(part.transfers, &TransferTotals::time));
  compare(TableId::spans, sum_of(part.spans, &SpanTotals::host));
  compare(TableId::calls, sum_of(part.calls, std::identity{}));
  compare(TableId::marks, sum_of(part.marks, std::identity{}));
  compare(TableId::requests,
          sum_of(part.bill, [](const BillTotals& row) { return Tally{row.requests()}; }));
  const std::string fingerprint = std::to_string(part.sources.front().source.fingerprint);
  const std::string report = json::render(part);
  send_("source", std::array<std::string_view, 5>{partition_.job, partition_.rank, fingerprint,
                                                  lacking, report});
}

void RecordStream::finish(const Summary& whole) {
  const std::string report = json::render(whole);
  send_("end", std::array<std::string_view, 1>{report});
}

}  // namespace wattline::columns
