#include "formats/perfetto/writer.h"

#include <algorithm>
#include <cmath>

#include "formats/perfetto/measures.h"
#include "formats/perfetto/properties.h"
#include "formats/perfetto/serving_packets.h"
#include "model/bounds.h"

namespace wattline::perfetto {
namespace {

// Keys for interning. Those of names are their ids, and these lie above.
constexpr std::uint64_t extent_keys = std::uint64_t{1} << 61;
constexpr std::uint64_t unique_keys = std::uint64_t{1} << 60;
constexpr std::uint64_t constant_keys = std::uint64_t{1} << 59;

std::string as_lines(const std::vector<std::string>& reasons) {
  std::string lines;
  for (const std::string& reason : reasons) {
    if (!lines.empty()) lines += '\n';
    std::ranges::replace_copy(reason, std::back_inserter(lines), '\n', ' ');
  }
  return lines;
}

}  // namespace

void Writer::begin_source(const Source& source, const Catalog& catalog) {
  const std::uint64_t machine = std::hash<std::string>{}(source.machine);
  header_ = {.source_id = mix_bits(mix_bits(machine ^ source.start) + ++sources_),
             .source = source};
  catalog_ = &catalog;
  tracks_.clear();
  losses_ = {};
  descriptors_.begin_source(header_.source_id, catalog.tracks);
  timeline_start_.reset();
  const auto prepare = [this](TrackId track) {
    make_room();
    declare(track);
  };
  drawing_.emplace(chunk_, descriptors_, catalog.tracks, header_.source_id, prepare);
  coverage_.emplace(chunk_, descriptors_, prepare);
  collectives_.emplace(chunk_, descriptors_, catalog, prepare);
  // Once uncompressed, so that a file can be recognised by its first bytes.
  std::string packet;
  write_packet(packet, header_);
  output_(packet);
}

void Writer::make_room() {
  if (chunk_.is_full()) chunk_.flush();
  if (chunk_.is_empty()) write_packet(chunk_.packets(), header_);
}

Writer::TrackState& Writer::declare(TrackId track) {
  const Tracks& all = catalog_->tracks;
  if (track >= tracks_.size()) tracks_.resize(all.size());
  TrackState& state = tracks_[track];
  if (state.declared_in_chunk != chunk_.number() ||
      state.declared_revision != all.revision(track)) {
    if (all[track].parent != no_track) declare(all[track].parent);
    descriptors_.write(chunk_.packets(), track, 0);
    state.declared_in_chunk = chunk_.number();
    state.declared_revision = all.revision(track);
  }
  return state;
}

SequenceWriter* Writer::sequence_of(TrackId track, std::uint32_t lane) {
  if (track == no_track) {
    losses_.add(Loss::tracks_over_limit);
    return nullptr;
  }
  make_room();
  if (track < tracks_.size() && tracks_[track].lanes[lane].chunk == chunk_.number()) {
    return tracks_[track].lanes[lane].sequence;
  }
  Lane& state = declare(track).lanes[lane];
  if (lane != 0) descriptors_.write(chunk_.packets(), track, lane);
  state.chunk = chunk_.number();
  return state.sequence = &chunk_.add_sequence(descriptors_.uuid(track, lane));
}

// Perfetto pairs each end with the newest open begin, so kernels that overlap on one stream need
// separate lanes or their durations get swapped.
SequenceWriter* Writer::free_lane(TrackId track, Nanos start, Nanos end) {
  if (track >= tracks_.size()) tracks_.resize(catalog_->tracks.size());
  std::vector<Lane>& lanes = tracks_[track].lanes;
  std::uint32_t lane = 0;
  while (lane < lanes.size() && lanes[lane].busy_until > start) ++lane;
  if (lane == limits::lanes_per_track) return sequence_of(no_track);
  if (lane == lanes.size()) lanes.emplace_back();
  lanes[lane].busy_until = end;
  return sequence_of(track, lane);
}

// `text` is one of our constants, so its address identifies it.
std::uint32_t Writer::constant(SequenceWriter& sequence, Interned table, std::string_view text) {
  const std::uint64_t key = constant_keys | reinterpret_cast<std::uintptr_t>(text.data());
  return chunk_.intern(sequence, table, key, [&] { return text; });
}

Event Writer::instant(SequenceWriter& sequence, std::string_view category, std::string_view name) {
  Event event(event::instant);
  event.add(event::category_iids, constant(sequence, Interned::category, category));
  event.add(event::name_iid, constant(sequence, Interned::name, name));
  return event;
}

Event Writer::named(SequenceWriter& sequence, std::uint32_t type, NameId name,
                    std::string_view category, NameId domain) {
  const auto text_of = [&](NameId id) {
    return [this, id] { return std::string_view(catalog_->names[id]); };
  };
  Event event(type);
  event.add(event::category_iids, constant(sequence, Interned::category, category));
  if (domain != no_name) {
    event.add(event::category_iids,
              chunk_.intern(sequence, Interned::category, domain, text_of(domain)));
  }
  event.add(event::name_iid, chunk_.intern(sequence, Interned::name, name, text_of(name)));
  return event;
}

std::uint32_t Writer::argument_name(SequenceWriter& sequence, Argument argument) {
  const auto index = static_cast<std::size_t>(argument);
  return chunk_.intern(sequence, Interned::argument, index, [&] { return argument_names[index]; });
}

void Writer::add_number(SequenceWriter& sequence, Event& event, Argument argument,
                        std::int64_t value, Field field) {
  event.add_argument(argument_name(sequence, argument), field, value);
}

void Writer::add_flag(SequenceWriter& sequence, Event& event, Argument argument) {
  add_number(sequence, event, argument, 1, annotation::bool_value);
}

void Writer::add_extent(SequenceWriter& sequence, Event& event, Argument argument,
                        const Extent& extent) {
  const auto [x, y, z] = extent;
  const bool packs = y < 1U << 16 && z < 1U << 12;
  const std::uint64_t key =
      packs ? extent_keys | pair_key(z << 16 | y, x) : unique_keys | ++unique_strings_;
  const std::uint32_t iid = chunk_.intern(sequence, Interned::string, key, [&extent] {
    return std::to_string(extent[0]) + "," + std::to_string(extent[1]) + "," +
           std::to_string(extent[2]);
  });
  add_number(sequence, event, argument, iid, annotation::string_iid);
}

void Writer::add_name(SequenceWriter& sequence, Event& event, Argument argument, NameId name) {
  if (name == no_name) return;
  const std::uint32_t iid = chunk_.intern(sequence, Interned::string, name,
                                          [&] { return std::string_view(catalog_->names[name]); });
  add_number(sequence, event, argument, iid, annotation::string_iid);
}

// A per-process prefix and a counter: hashed ids would not compress.
void Writer::add_flow(Event& event, TrackId track, Correlation correlation) const {
  if (correlation == 0) return;
  const auto prefix = static_cast<std::uint32_t>(header_.source_id);
  event.add_flow(pair_key(prefix + catalog_->tracks.process_of(track), correlation));
}

void Writer::add(const SpanBegin& record) {
  SequenceWriter* sequence = sequence_of(record.track);
  if (!sequence) return;
  if (standing_) standing_->hold(record);
  const auto category = record.kind == SpanKind::range ? range_category : operation_category;
  chunk_.add_event(*sequence, record.time,
                   named(*sequence, event::begin, record.name, category, record.domain));
}

void Writer::add(const SpanEnd& record) {
  SequenceWriter* sequence = sequence_of(record.track);
  if (!sequence) return;
  if (standing_) standing_->hold(record);
  Event event(event::end);
  if (record.unfinished) add_flag(*sequence, event, Argument::unfinished);
  if (record.continues) add_flag(*sequence, event, Argument::continues);
  chunk_.add_event(*sequence, record.time, event);
}

void Writer::add(const Mark& record) {
  SequenceWriter* sequence = sequence_of(record.track);
  if (!sequence) return;
  const Event event = named(*sequence, event::instant, record.name, mark_category, record.domain);
  if (record.properties.empty()) return chunk_.add_event(*sequence, record.time, event);
  chunk_.add_event(*sequence, record.time, event, as_annotations(record.properties));
}

void Writer::add(const SpanTotal& record) {
  if (record.process == no_track) return;
  if (standing_) standing_->totals[{record.process, {record.name, record.domain}}] = record;
  make_room();
  declare(record.process);
  write_packet(chunk_.packets(),
               StoredTotal{descriptors_.uuid(record.process), catalog_->names[record.name],
                           catalog_->names[record.domain], record.count, record.total_ns});
}

// A process's instruments share its sequence, since each has at most one record in a chunk.
void Writer::add(const Measure& record) {
  SequenceWriter* sequence = sequence_of(catalog_->tracks.process_of(record.track));
  if (!sequence) return;
  if (standing_) standing_->totals[{record.track, {}}] = record;
  declare(record.track);
  const std::uint64_t uuid = descriptors_.uuid(record.track);
  const std::string message = encode_measure(record, uuid, [&](NameId name) -> std::uint32_t {
    if (name == no_name) return 0;
    return chunk_.intern(*sequence, Interned::name, name,
                         [&] { return std::string_view(catalog_->names[name]); });
  });
  write_measure_packet(chunk_.packets(), sequence->id, message);

  const Track& track = catalog_->tracks[record.track];
  const Measurement& measured = record.measurement;
  const bool is_gauge = track.number == static_cast<std::int64_t>(InstrumentKind::gauge);
  if (!is_drawn_as_counter(track) || (is_gauge && !measured.gauge)) return;
  Event event(event::counter);
  event.add(event::track_uuid, uuid);
  event.add_real(event::double_counter_value, is_gauge ? *measured.gauge : measured.sum.value());
  chunk_.add_event(*sequence, record.time, event);
}

void Writer::add(const Call& record) {
  SequenceWriter* sequence = free_lane(record.track, record.start, record.end);
  if (!sequence) return;
  Event begin = named(*sequence, event::begin, record.name,
                      call_kind_names[static_cast<std::size_t>(record.kind)]);
  add_name(*sequence, begin, Argument::error, record.error);
  if (record.device_fault) add_flag(*sequence, begin, Argument::device_fault);
  add_flow(begin, record.track, record.correlation);
  chunk_.add_event(*sequence, record.start, begin);
  chunk_.add_event(*sequence, record.end, Event(event::end));
}

void Writer::add(const Work& record) {
  SequenceWriter* sequence = free_lane(record.track, record.start, record.end);
  if (!sequence) return;
  Event begin = named(*sequence, event::begin, record.name,
                      work_kind_names[static_cast<std::size_t>(record.kind)]);
  const auto& [grid, shared_bytes, block, registers] = record.shape;
  if (block[0] != 0) {
    add_extent(*sequence, begin, Argument::grid, grid);
    add_extent(*sequence, begin, Argument::block, {block[0], block[1], block[2]});
  } else if (grid[0] != 0) {
    add_extent(*sequence, begin, Argument::work_items, grid);
  }
  if (registers != 0) add_number(*sequence, begin, Argument::registers, registers);
  if (shared_bytes != 0) add_number(*sequence, begin, Argument::shared_bytes, shared_bytes);
  if (record.bytes != unknown_bytes) add_number(*sequence, begin, Argument::bytes, record.bytes);
  if (record.pageable) add_flag(*sequence, begin, Argument::pageable);
  add_name(*sequence, begin, Argument::error, record.error);
  add_name(*sequence, begin, Argument::group, record.group);
  if (record.sequence != 0) add_number(*sequence, begin, Argument::sequence, record.sequence);
  add_flow(begin, record.track, record.correlation);
  chunk_.add_event(*sequence, record.start, begin);
  chunk_.add_event(*sequence, record.end, Event(event::end));
}

void Writer::add(const Sample& record) {
  if (record.unavailable) return add_unavailable(record);
  SequenceWriter* sequence = sequence_of(record.track);
  if (!sequence) return;
  Event event(event::counter);
  // Most readings are small whole numbers, which take a byte or two in place of eight.
  if (is_plausible_sample(record.value) && !std::signbit(record.value) &&
      record.value == std::trunc(record.value)) {
    event.add(event::counter_value, static_cast<std::uint64_t>(record.value));
  } else {
    event.add_real(event::double_counter_value, record.value);
  }
  chunk_.add_event(*sequence, hold_reading(record), event);
}

void Writer::add_unavailable(const Sample& record) {
  if (record.track >= tracks_.size()) tracks_.resize(catalog_->tracks.size());
  std::vector<Lane>& lanes = tracks_[record.track].lanes;
  if (lanes.size() <= unavailable_lane) lanes.resize(unavailable_lane + 1);
  SequenceWriter* sequence = sequence_of(record.track, unavailable_lane);
  if (!sequence) return;
  const auto cause = static_cast<std::uint8_t>(*record.unavailable);
  Event event = instant(*sequence, unavailable_category, unavailable_causes[cause]);
  add_number(*sequence, event, Argument::cause, cause);
  chunk_.add_event(*sequence, hold_reading(record), event);
}

void Writer::add(const HealthChange& record) {
  SequenceWriter* sequence = sequence_of(record.track);
  if (!sequence) return;
  const auto& [status, score, reasons] = record.health;
  Event event = instant(*sequence, health_category, name_of(status));
  add_number(*sequence, event, Argument::status, static_cast<std::uint8_t>(status));
  if (status != HealthStatus::unknown) {
    event.add_argument(argument_name(*sequence, Argument::score), annotation::double_value, score);
  }
  if (!reasons.empty()) {
    const std::uint32_t iid =
        chunk_.intern(*sequence, Interned::string, unique_keys | ++unique_strings_,
                      [&] { return as_lines(record.health.reasons); });
    add_number(*sequence, event, Argument::reasons, iid, annotation::string_iid);
  }
  chunk_.add_event(*sequence, hold_reading(record), event);
}

void Writer::add(const MemoryChange& record) {
  SequenceWriter* sequence = sequence_of(record.track);
  if (!sequence) return;
  Event event(event::counter);
  event.add(event::counter_value, record.level_bytes);
  const std::int64_t before = std::exchange(tracks_[record.track].level_bytes, record.level_bytes);
  if (record.change_bytes != record.level_bytes - before) {
    add_number(*sequence, event, Argument::change_bytes, record.change_bytes);
  }
  chunk_.add_event(*sequence, hold_reading(record), event);
  if (standing_ && record.level_bytes == 0) standing_->readings.erase(record.track);
}

void Writer::add(const Coverage& record) {
  if (record.process == no_track) return;
  if (standing_) standing_->coverage[record.process] = record;
  make_room();
  declare(record.process);
  write_packet(chunk_.packets(), StoredCoverage{descriptors_.uuid(record.process), record});
  coverage_->draw(record);
}

void Writer::add(const CollectiveRecord& record) {
  if (!std::visit([this](const auto& each) { return collectives_->add(each); }, record)) {
    losses_.add(Loss::tracks_over_limit);
  }
}

void Writer::add(const ServingRecord& record) {
  make_room();
  if (!std::visit([this](const auto& each) { return declare_tracks_of(each); }, record)) {
    return losses_.add(Loss::tracks_over_limit);
  }
  if (const auto* total = std::get_if<AccountTotal>(&record); total && standing_) {
    standing_->totals[{total->account, {}}] = record;
  }
  write_serving_packets(chunk_.packets(), record);
  std::visit([this](const auto& each) { drawing_->draw(each); }, record);
}

template <typename Record>
bool Writer::declare_tracks_of(const Record& record) {
  // A step has hundreds, and `declare_renamed` sees to those that were renamed.
  const auto has = [this](TrackId track) {
    if (track == no_track) return false;
    if (track >= tracks_.size() || tracks_[track].declared_in_chunk != chunk_.number())
      declare(track);
    return true;
  };
  if constexpr (std::is_same_v<Record, EngineStep>) {
    return has(record.engine) && std::ranges::all_of(record.parts, has, &StepPart::account);
  } else {
    return has(record.account);
  }
}

void Writer::declare_renamed() {
  for (TrackId track = 1; track < tracks_.size(); ++track) {
    const std::uint32_t declared = tracks_[track].declared_revision;
    if (declared != 0 && declared != catalog_->tracks.revision(track)) {
      make_room();
      declare(track);
    }
  }
}

void Writer::write_status(SourceStatus status, bool is_last) {
  make_room();
  status.losses.add(losses_);
  write_packet(chunk_.packets(), StoredStatus{std::move(status), is_last});
  chunk_.flush();
}

void Writer::checkpoint(const SourceStatus& status) {
  declare_renamed();
  write_status(status, false);
}

void Writer::end_records(Nanos end) {
  drawing_->finish(end);
  coverage_->finish();
  collectives_->finish(end);
  declare_renamed();
}

void Writer::end_source(const SourceStatus& status) {
  end_records(status.end);
  if (status.truncated) ++truncated_sources_;
  records_left_out_ += losses_[Loss::tracks_over_limit];
  write_status(status, true);
}

}  // namespace wattline::perfetto
