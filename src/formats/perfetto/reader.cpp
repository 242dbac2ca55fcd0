#include "formats/perfetto/reader.h"

#include <algorithm>
#include <memory>

#include "formats/perfetto/carried_reader.h"
#include "formats/perfetto/event_reader.h"
#include "formats/perfetto/metadata.h"
#include "formats/perfetto/packet_stream.h"
#include "formats/perfetto/serving_reader.h"
#include "model/bounds.h"
#include "model/error.h"
#include "model/groups.h"

namespace wattline::perfetto {
namespace {

constexpr std::size_t most_interned_bytes = std::size_t{48} << 20;

// Everything that is known about the source being read.
struct OpenSource {
  explicit OpenSource(RecordSink& sink)
      : events(catalog, tracks, sink, losses),
        serving(catalog, tracks, sink, losses),
        carried(sink, losses) {}

  std::optional<std::uint64_t> id;  // Only ours have one.
  bool has_begun = false;
  StoredStatus stored;
  Losses losses;
  Catalog catalog;
  TrackReader tracks{catalog.tracks, losses};
  EventReader events;
  ServingReader serving;
  CarriedReader carried;
  FlatMap<Nanos> covered_until;  // By process.
  Nanos last_collective = 0;
  HeldEvents held;
  std::unordered_map<std::uint32_t, Sequence> sequences;
  std::size_t interned_bytes = 0;
  Clocks shared_clocks;
  bool is_damaged = false;
};

struct Packet {
  std::uint32_t sequence_id = 0;
  bool clears_state = false;
  std::optional<std::uint64_t> timestamp;
  std::optional<std::uint32_t> clock_id;
  pbf_reader interned, defaults, snapshot, descriptor, event, ours;
  bool uses_zstd = false;
};

Packet parse(std::string_view data) {
  Packet parsed;
  for (pbf_reader message = reader_of(data); message.next();) {
    switch (message.tag_and_type()) {
      case varint(packet::sequence_id): parsed.sequence_id = message.get_uint32(); break;
      case varint(packet::sequence_flags):
      case varint(packet::state_cleared):
        parsed.clears_state |= (message.get_uint32() & packet::clears_state) != 0;
        break;
      case varint(packet::timestamp): parsed.timestamp = message.get_uint64(); break;
      case varint(packet::clock_id): parsed.clock_id = message.get_uint32(); break;
      case bytes(packet::interned_data): parsed.interned = message.get_message(); break;
      case bytes(packet::defaults): parsed.defaults = message.get_message(); break;
      case bytes(packet::clock_snapshot): parsed.snapshot = message.get_message(); break;
      case bytes(packet::track_descriptor): parsed.descriptor = message.get_message(); break;
      case bytes(packet::track_event): parsed.event = message.get_message(); break;
      case bytes(own::field): parsed.ours = message.get_message(); break;
      case bytes(packet::zstd_compressed_packets): parsed.uses_zstd = true; [[fallthrough]];
      default: message.skip();
    }
  }
  return parsed;
}

class Reader {
 public:
  explicit Reader(RecordSink& sink) : sink_(sink), open_(std::make_unique<OpenSource>(sink)) {}

  void read_packet(std::string_view data) {
    try {
      const Packet parsed = parse(data);
      uses_zstd_ = uses_zstd_ || parsed.uses_zstd;
      if (parsed.ours) return read_ours(parsed.ours, parsed.sequence_id);
      if (!is_skipping_) read_perfettos(parsed);
    } catch (const protozero::exception&) {
      open_->losses.add(Loss::malformed_records);
    }
  }

  // Packets after a lost one would be misread, up to the start of the next chunk.
  void skip_damage() {
    open_->is_damaged = true;
    release_held(open_->held.size());
    open_->events.abandon_open();
    is_skipping_ = open_->id.has_value();
  }

  void finish(StreamEnd end) {
    if (end == StreamEnd::damaged) open_->is_damaged = true;
    close_source(end != StreamEnd::whole);
    if (sources_ > 0) return;
    if (uses_zstd_) throw Error("it is a Perfetto trace compressed with zstd, which is not read");
    if (end == StreamEnd::cut) throw Error("it is cut before its first record, or is no trace");
    throw Error("it is not a wattline recording, and holds no Perfetto track events");
  }

 private:
  void read_ours(pbf_reader message, std::uint32_t sequence_id) {
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes(own::header): take_header(read_header(message.get_message())); break;
        case bytes(own::total): take_total(read_total(message.get_message())); break;
        case bytes(own::measure): take_measure(message.get_message(), sequence_id); break;
        case bytes(own::request_begin):
        case bytes(own::preemption):
        case bytes(own::step):
        case bytes(own::request_end):
        case bytes(own::account_total): take_serving(message); break;
        case bytes(own::coverage): take_coverage(read_coverage(message.get_message())); break;
        case bytes(own::collective): take_collective(read_collective(message.get_message())); break;
        case bytes(own::group): take_group(read_group(message.get_message())); break;
        case bytes(own::trimmed): take_carried(read_trimmed(message.get_message())); break;
        case bytes(own::carried): take_carried(read_totals_piece(message.get_message())); break;
        case bytes(own::status): open_->stored = read_status(message.get_message()); break;
        default: message.skip();
      }
    }
  }

  void take_header(const Header& header) {
    is_skipping_ = false;
    if (open_->id != header.source_id || open_->stored.is_last) {
      close_source(false);
      if (header.version > format_version) {
        throw Error("it is a recording of format " + std::to_string(header.version) +
                    ", and this wattline reads up to " + std::to_string(format_version) +
                    ". Upgrade wattline");
      }
      open_->id = header.source_id;
      begin(header.source);
    }
    open_->sequences.clear();
    open_->interned_bytes = 0;
  }

  void take_total(const StoredTotal& total) {
    if (!open_->has_begun) return;
    const auto process = open_->tracks.find(total.process_uuid);
    if (!process) return;
    Names& names = open_->catalog.names;
    sink_.add(SpanTotal{process->track, names.intern(total.name, NamePool::host, open_->losses),
                        names.intern(total.domain, NamePool::host, open_->losses), total.count,
                        total.total_ns});
  }

  void take_measure(pbf_reader message, std::uint32_t sequence_id) {
    if (!open_->id || is_skipping_) return;
    const auto sequence = open_->sequences.find(sequence_id);
    if (sequence == open_->sequences.end()) return open_->losses.add(Loss::malformed_records);
    open_->events.read_measure(message, sequence->second);
  }

  void take_serving(pbf_reader& ours) {
    const Field kind = ours.tag();
    const pbf_reader message = ours.get_message();
    if (open_->id && !is_skipping_) open_->serving.read(kind, message);
  }

  void take_coverage(StoredCoverage stored) {
    if (!open_->id || is_skipping_) return;
    const auto process = open_->tracks.find(stored.process_uuid);
    if (!process) return;
    Coverage& record = stored.coverage;
    record.process = process->track;
    if (open_->catalog.tracks[record.process].kind != TrackKind::process ||
        record.unit > SamplingUnit::step || record.every == 0) {
      return open_->losses.add(Loss::malformed_records);
    }
    Nanos& last = open_->covered_until[record.process];
    if (!is_valid_interval(record.time, record.time) || record.time < last) {
      return open_->losses.add(Loss::invalid_timestamps);
    }
    last = record.time;
    sink_.add(record);
  }

  // `no_track`, and counted, if it is no track of that kind.
  TrackId track_of(std::uint64_t uuid, TrackKind kind) {
    const auto found = open_->tracks.find(uuid);
    if (!found) return no_track;
    const Tracks& tracks = open_->catalog.tracks;
    if (tracks[found->track].kind == kind && tracks.process_of(found->track) != no_track) {
      return found->track;
    }
    open_->losses.add(Loss::malformed_records);
    return no_track;
  }

  NameId host_name(std::string_view text) {
    return open_->catalog.names.intern(text, NamePool::host, open_->losses);
  }

  void take_collective(const StoredCollective& stored) {
    if (!open_->id || is_skipping_) return;
    const TrackId thread = track_of(stored.thread_uuid, TrackKind::thread);
    if (thread == no_track) return;
    if (stored.phase > static_cast<std::uint32_t>(CollectivePhase::failed)) {
      return open_->losses.add(Loss::malformed_records);
    }
    if (!is_valid_interval(stored.time, stored.time)) {
      return open_->losses.add(Loss::invalid_timestamps);
    }
    open_->last_collective = std::max(open_->last_collective, stored.time);
    // Groups past the limit on names would all pass for one.
    const NameId group = host_name(stored.group);
    sink_.add(CollectiveEvent{thread, host_name(stored.operation),
                              group == other_name ? no_name : group, stored.sequence,
                              static_cast<CollectivePhase>(stored.phase), stored.time});
  }

  void take_group(StoredGroup stored) {
    if (!open_->id || is_skipping_) return;
    GroupMembers& members = stored.members;
    members.process = track_of(stored.process_uuid, TrackKind::process);
    if (members.process == no_track) return;
    members.group = host_name(stored.name);
    if (!is_plausible(members)) return open_->losses.add(Loss::malformed_records);
    if (members.group != other_name) sink_.add(std::move(members));
  }

  template <typename Message>
  void take_carried(const Message& message) {
    if (open_->id && !is_skipping_) open_->carried.take(message);
  }

  void read_perfettos(const Packet& parsed) {
    OpenSource& open = *open_;
    if (open.sequences.size() > limits::tracks && !open.sequences.contains(parsed.sequence_id)) {
      return open.losses.add(Loss::tracks_over_limit);
    }
    Sequence& sequence = open.sequences[parsed.sequence_id];
    if (parsed.clears_state) {
      open.interned_bytes -= std::min(open.interned_bytes, sequence.bytes_held());
      sequence.clear();
    }
    if (parsed.defaults) sequence.read_defaults(parsed.defaults);
    if (parsed.snapshot) sequence.read_snapshot(parsed.snapshot, open.shared_clocks);
    if (parsed.interned && open.interned_bytes > most_interned_bytes) {
      open.losses.add(Loss::names_over_limit);
    } else if (parsed.interned) {
      open.interned_bytes += sequence.read_interned(parsed.interned);
    }
    if (parsed.descriptor) open.tracks.read_descriptor(parsed.descriptor, sequence);
    Nanos time = parsed.timestamp && !parsed.snapshot
                     ? sequence.time_of(*parsed.timestamp, parsed.clock_id, open.shared_clocks)
                     : 0;
    if (!parsed.event) return;
    if (!is_valid_interval(time, time)) time = 0;
    if (open.id) return open.events.read(parsed.event, time, sequence);
    open.held.add(open.events.parse_foreign(parsed.event, time, sequence),
                  sequence.last_event_time(time));
    if (open.held.size() == HeldEvents::capacity) release_held(HeldEvents::capacity / 2);
  }

  void release_held(std::size_t count) {
    OpenSource& open = *open_;
    if (count == 0) return;
    if (!open.has_begun) begin({.origin = "perfetto", .start = open.held.earliest_time()});
    open.held.release(count, [&](const SpanEvent& span) { open.events.read_foreign(span); });
  }

  void begin(const Source& source) {
    open_->has_begun = true;
    sink_.begin_source(source, open_->catalog);
  }

  void close_source(bool is_cut) {
    OpenSource& open = *open_;
    release_held(open.held.size());
    if (open.has_begun) {
      open.events.abandon_open();
      open.tracks.finish();
      SourceStatus& status = open.stored.status;
      status.end = std::max({status.end, open.events.latest_time(), open.serving.latest_time(),
                             open.last_collective});
      status.losses.add(open.losses);
      status.truncated |= is_cut || open.is_damaged || (open.id && !open.stored.is_last);
      if (open.is_damaged) status.add_note({"damaged", "A part of the file is damaged."});
      if (open.carried.lacks_totals()) {
        status.truncated = true;
        status.add_note({"totals_lost",
                         "The size cap removed the start of this run, and its totals cannot be "
                         "read. The figures cover only what the file still holds."});
      }
      if (!open.id) {
        status.add_note({"foreign_trace",
                         "This Perfetto trace is another tool's, so its slices are all read as "
                         "host ranges."});
      }
      sink_.end_source(status);
      ++sources_;
    }
    open_ = std::make_unique<OpenSource>(sink_);
  }

  RecordSink& sink_;
  std::unique_ptr<OpenSource> open_;
  std::size_t sources_ = 0;
  bool is_skipping_ = false;
  bool uses_zstd_ = false;
};

}  // namespace

void read_trace(Input& input, RecordSink& sink) {
  Reader reader(sink);
  reader.finish(read_packets(
      input, [&](std::string_view data) { reader.read_packet(data); },
      [&] { reader.skip_damage(); }));
}

}  // namespace wattline::perfetto
