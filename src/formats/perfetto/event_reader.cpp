#include "formats/perfetto/event_reader.h"

#include <algorithm>

#include "formats/perfetto/measures.h"
#include "formats/perfetto/properties.h"
#include "model/bounds.h"

namespace wattline::perfetto {
namespace {

constexpr std::size_t most_reasons = 64;

}  // namespace

struct EventReader::Fields {
  std::uint32_t type = 0;
  std::uint64_t track_uuid = 0;
  InternedText* name = nullptr;
  std::string_view inline_name;
  InternedText* category = nullptr;
  InternedText* domain = nullptr;
  InternedText* error = nullptr;
  InternedText* group = nullptr;
  std::uint32_t collective_number = 0;
  Correlation correlation = 0;
  std::optional<std::int64_t> counter_value;
  std::optional<double> real_counter_value;
  std::optional<std::uint64_t> cause;
  std::optional<std::uint64_t> status;
  double score = 0;
  const InternedText* reasons = nullptr;
  std::optional<std::int64_t> change_bytes;
  std::int64_t bytes = unknown_bytes;
  LaunchShape shape;
  bool pageable = false;
  bool device_fault = false;
  bool unfinished = false;
  bool continues = false;
  bool has_properties = false;

  void read_argument(pbf_reader message, Sequence& sequence);
};

void EventReader::Fields::read_argument(pbf_reader message, Sequence& sequence) {
  const InternedText* key = nullptr;
  InternedText* text = nullptr;
  std::int64_t number = 0;
  double real = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(annotation::name_iid):
        key = sequence.find(interned::annotation_names, message.get_uint64());
        break;
      case varint(annotation::string_iid):
        text = sequence.find(interned::strings, message.get_uint64());
        break;
      case varint(annotation::bool_value):
      case varint(annotation::int_value): number = message.get_int64(); break;
      case fixed64(annotation::double_value): real = message.get_double(); break;
      default: message.skip();
    }
  }
  has_properties = has_properties || !key;
  if (!key || !key->argument) return;
  const Extent extent = text ? text->extent : Extent{};
  switch (*key->argument) {
    case Argument::grid:
    case Argument::work_items: shape.grid = extent; break;
    case Argument::block:
      std::ranges::transform(extent, shape.block.begin(),
                             [](std::uint32_t size) { return static_cast<std::uint16_t>(size); });
      break;
    case Argument::registers: shape.registers = static_cast<std::uint16_t>(number); break;
    case Argument::shared_bytes: shape.shared_bytes = static_cast<std::uint32_t>(number); break;
    case Argument::bytes: bytes = std::max(number, unknown_bytes); break;
    case Argument::pageable: pageable = number != 0; break;
    case Argument::error: error = text; break;
    case Argument::device_fault: device_fault = number != 0; break;
    case Argument::unfinished: unfinished = number != 0; break;
    case Argument::change_bytes: change_bytes = number; break;
    case Argument::cause: cause = number; break;
    case Argument::status: status = number; break;
    case Argument::score: score = real; break;
    case Argument::reasons: reasons = text; break;
    case Argument::continues: continues = number != 0; break;
    case Argument::group: group = text; break;
    case Argument::sequence: collective_number = static_cast<std::uint32_t>(number); break;
  }
}

EventReader::Fields EventReader::parse(pbf_reader message, Sequence& sequence) {
  Fields fields{.track_uuid = sequence.default_track()};
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(event::type): fields.type = message.get_uint32(); break;
      case varint(event::track_uuid): fields.track_uuid = message.get_uint64(); break;
      case bytes(event::name): fields.inline_name = get_text(message); break;
      case varint(event::name_iid):
        fields.name = sequence.find(interned::names, message.get_uint64());
        if (!fields.name) losses_.add(Loss::malformed_records);
        break;
      case varint(event::category_iids):
        (fields.category ? fields.domain : fields.category) =
            sequence.find(interned::categories, message.get_uint64());
        break;
      case varint(event::counter_value): fields.counter_value = message.get_int64(); break;
      case fixed64(event::double_counter_value):
        fields.real_counter_value = message.get_double();
        break;
      case fixed64(event::flow_ids):
        fields.correlation = static_cast<Correlation>(message.get_fixed64());
        break;
      case bytes(event::annotations): fields.read_argument(message.get_message(), sequence); break;
      default: message.skip();
    }
  }
  return fields;
}

NameId EventReader::name_of(InternedText* entry, NamePool pool) {
  if (!entry) return no_name;
  if (!entry->name) entry->name = catalog_.names.intern(entry->text, pool, losses_);
  return *entry->name;
}

NameId EventReader::name_of(const Fields& fields, NamePool pool) {
  return fields.name ? name_of(fields.name, pool)
                     : catalog_.names.intern(fields.inline_name, pool, losses_);
}

EventReader::LaneState* EventReader::lane_of(std::uint64_t track_uuid) {
  const std::optional<TrackReader::Lane> found = tracks_.find(track_uuid);
  if (!found) return nullptr;
  if (found->index >= lanes_.size()) lanes_.resize(found->index + 1);
  LaneState& lane = lanes_[found->index];
  lane.track = found->track;
  return &lane;
}

void EventReader::read(pbf_reader message, Nanos time, Sequence& sequence) {
  const Fields fields = parse(message, sequence);
  LaneState* lane = lane_of(fields.track_uuid);
  if (!lane) return;
  latest_time_ = std::max(latest_time_, time);
  const TrackKind kind = catalog_.tracks[lane->track].kind;
  if (is_memory(kind)) {
    if (fields.type == event::counter) read_counter(fields, time, *lane);
  } else if (kind == TrackKind::stream || kind == TrackKind::calls) {
    read_slice(fields, time, kind, *lane);
  } else if (kind == TrackKind::sensor) {
    read_sample(fields, time, lane->track);
  } else if (holds_sensors(kind)) {
    read_health(fields, time, lane->track);
  } else if (kind == TrackKind::instrument) {
    // Its counter only draws what its measures hold.
    if (fields.type != event::counter) losses_.add(Loss::malformed_records);
  } else if (kind == TrackKind::engine || kind == TrackKind::account ||
             fields.type == event::counter || fields.cause || fields.status) {
    losses_.add(Loss::malformed_records);
  } else if (fields.type == event::instant && fields.has_properties && time != 0) {
    const SpanEvent mark = span_event(fields, time);
    sink_.add(Mark{lane->track, mark.name, mark.domain, time, read_properties(message, losses_)});
  } else {
    read_span(span_event(fields, time), *lane);
  }
}

void EventReader::read_measure(pbf_reader message, Sequence& sequence) {
  const auto name_for = [&](std::uint64_t iid) -> std::optional<NameId> {
    InternedText* entry = sequence.find(interned::names, iid);
    if (!entry && iid != 0) return std::nullopt;
    return name_of(entry, NamePool::host);
  };
  std::optional<StoredMeasure> stored = decode_measure(message, name_for, losses_);
  if (!stored) return losses_.add(Loss::malformed_records);
  const LaneState* lane = lane_of(stored->track_uuid);
  if (!lane) return;
  Measure& measure = stored->measure;
  measure.track = lane->track;
  if (catalog_.tracks[measure.track].kind != TrackKind::instrument) {
    return losses_.add(Loss::malformed_records);
  }
  if (!is_valid_interval(measure.time, measure.time)) return losses_.add(Loss::invalid_timestamps);
  sink_.add(measure);
}

SpanEvent EventReader::parse_foreign(pbf_reader message, Nanos time, Sequence& sequence) {
  return span_event(parse(message, sequence), time);
}

void EventReader::read_foreign(const SpanEvent& span) {
  LaneState* lane = lane_of(span.track_uuid);
  if (!lane) return;
  if (span.time != 0 && span.time < lane->latest_foreign_time) losses_.add(Loss::late_records);
  lane->latest_foreign_time = std::max(lane->latest_foreign_time, span.time);
  latest_time_ = std::max(latest_time_, span.time);
  read_span(span, *lane);
}

SpanEvent EventReader::span_event(const Fields& fields, Nanos time) {
  SpanEvent span{.time = time, .track_uuid = fields.track_uuid, .unfinished = fields.unfinished};
  span.continues = fields.continues;
  if (fields.type <= event::instant) span.type = static_cast<std::uint8_t>(fields.type);
  if (fields.type == event::begin || fields.type == event::instant) {
    span.name = name_of(fields, NamePool::host);
    span.domain = name_of(fields.domain, NamePool::host);
    if (fields.category && fields.category->text == operation_category) {
      span.kind = SpanKind::operation;
    }
  }
  return span;
}

void EventReader::read_span(const SpanEvent& span, LaneState& lane) {
  const Nanos time = span.time;
  if (span.type == event::end) {
    if (lane.too_deep > 0) {
      --lane.too_deep;
      return;
    }
    if (lane.open_spans.empty()) return losses_.add(Loss::unbalanced_spans);
    const Nanos start = lane.open_spans.back();
    lane.open_spans.pop_back();
    --open_spans_;
    if (start == 0) return;
    if (time < start) losses_.add(Loss::invalid_timestamps);
    return sink_.add(SpanEnd{lane.track, std::max(start, time), span.unfinished || time < start,
                             span.continues});
  }
  if (span.type == event::begin) {
    if (lane.too_deep > 0 || lane.open_spans.size() == limits::span_depth ||
        open_spans_ == limits::open_spans) {
      ++lane.too_deep;
      return losses_.add(Loss::spans_too_deep);
    }
    lane.open_spans.push_back(time);
    ++open_spans_;
  } else if (span.type != event::instant) {
    return;
  }
  if (time == 0) return losses_.add(Loss::invalid_timestamps);
  if (span.type == event::instant) return sink_.add(Mark{lane.track, span.name, span.domain, time});
  sink_.add(SpanBegin{lane.track, span.name, span.domain, span.kind, time});
}

void EventReader::read_slice(const Fields& fields, Nanos time, TrackKind kind, LaneState& lane) {
  const bool is_open = !std::holds_alternative<std::monostate>(lane.begun);
  if (fields.type != (is_open ? event::end : event::begin)) {
    lane.begun = {};
    return losses_.add(Loss::malformed_records);
  }
  if (is_open) {
    const auto finish = [&](auto* record) {
      if (!record) return;
      record->end = time;
      if (is_valid_interval(record->start, time)) return sink_.add(*record);
      losses_.add(Loss::invalid_timestamps);
    };
    finish(std::get_if<Call>(&lane.begun));
    finish(std::get_if<Work>(&lane.begun));
    lane.begun = {};
    return;
  }
  static const InternedText no_category;
  const InternedText& category = fields.category ? *fields.category : no_category;
  const NameId name = name_of(fields, NamePool::gpu);
  const NameId error = name_of(fields.error, NamePool::gpu);
  if (kind == TrackKind::calls) {
    lane.begun = Call{lane.track,
                      name,
                      time,
                      time,
                      fields.correlation,
                      category.call_kind.value_or(CallKind::other),
                      error,
                      fields.device_fault};
  } else {
    const NameId group = name_of(fields.group, NamePool::host);
    lane.begun = Work{lane.track,
                      name,
                      time,
                      time,
                      fields.correlation,
                      category.work_kind.value_or(WorkKind::other_copy),
                      fields.pageable,
                      error,
                      fields.bytes,
                      fields.shape,
                      group == other_name ? no_name : group,
                      fields.collective_number};
  }
}

void EventReader::read_counter(const Fields& fields, Nanos time, LaneState& lane) {
  if (time == 0) return losses_.add(Loss::invalid_timestamps);
  const std::int64_t level = fields.counter_value.value_or(0);
  if (!is_plausible_memory(level) || !is_plausible_memory(fields.change_bytes.value_or(0))) {
    return losses_.add(Loss::malformed_records);
  }
  const std::int64_t before = std::exchange(lane.level_bytes, level);
  sink_.add(MemoryChange{lane.track, time, level, fields.change_bytes.value_or(level - before)});
}

bool EventReader::is_in_order(TrackId track, Nanos time) {
  Nanos& newest = sensor_times_[track];
  if (time == 0 || time < newest) {
    losses_.add(Loss::invalid_timestamps);
    return false;
  }
  newest = time;
  return true;
}

void EventReader::read_sample(const Fields& fields, Nanos time, TrackId track) {
  Sample sample{track, time, std::numeric_limits<double>::quiet_NaN()};
  if (fields.type == event::counter) {
    if (fields.counter_value) sample.value = static_cast<double>(*fields.counter_value);
    if (fields.real_counter_value) sample.value = *fields.real_counter_value;
  } else if (fields.type == event::instant && fields.cause &&
             *fields.cause < unavailable_causes.size()) {
    sample = {track, time, 0, static_cast<Unavailable>(*fields.cause)};
  }
  if (!is_plausible_sample(sample.value)) return losses_.add(Loss::malformed_records);
  if (is_in_order(track, time)) sink_.add(sample);
}

void EventReader::read_health(const Fields& fields, Nanos time, TrackId track) {
  if (fields.type != event::instant || !fields.status ||
      *fields.status >= health_status_names.size() || !(fields.score >= 0 && fields.score <= 1)) {
    return losses_.add(Loss::malformed_records);
  }
  if (!is_in_order(track, time)) return;
  HealthChange change{track, time, {static_cast<HealthStatus>(*fields.status), fields.score}};
  std::string_view rest = fields.reasons ? std::string_view(fields.reasons->text) : "";
  while (!rest.empty() && change.health.reasons.size() < most_reasons) {
    const std::size_t size =
        change.health.reasons.emplace_back(rest.substr(0, rest.find('\n'))).size();
    rest.remove_prefix(std::min(size + 1, rest.size()));
  }
  if (!rest.empty()) losses_.add(Loss::names_cut);
  sink_.add(change);
}

void EventReader::abandon_open() {
  for (LaneState& lane : lanes_) {
    for (const Nanos start : lane.open_spans) {
      if (start != 0) sink_.add(SpanEnd{lane.track, latest_time_, true});
    }
    lane.open_spans.clear();
    lane.too_deep = 0;
    lane.begun = {};
  }
  open_spans_ = 0;
}

}  // namespace wattline::perfetto
