// The part of the Writer that lets a file begin, or end, in the middle of a source.
#include "formats/perfetto/writer.h"
#include "formats/state/state.h"

namespace wattline::perfetto {
namespace {

// A reading that is weeks old would stretch the viewer's timeline, so it is stated at this age.
// Those that follow it are written sooner after they were taken.
constexpr Nanos oldest_reading = 15 * second;

constexpr std::size_t totals_piece_bytes = 128 << 10;

}  // namespace

void Writer::allow_cuts(std::size_t chunk_bytes) {
  standing_ = std::make_unique<Standing>();
  chunk_.fill_at(chunk_bytes);
}

void Writer::end_process(TrackId process, Nanos time) {
  collectives_->end(process, time);
  coverage_->end(process);
  if (standing_) standing_->forget(process, catalog_->tracks);
}

void Writer::mark_trimmed(Nanos timeline_start) {
  make_room();
  write_packet(chunk_.packets(), Trimmed{timeline_start});
  DrawnTrack track{descriptors_.uuid(no_track), 0, "Size cap"};
  Canvas canvas(chunk_);
  canvas.declare(track);
  canvas.add(event::instant, track, timeline_start, {trimmed_category, "the timeline begins here"});
}

void Writer::write_totals(const Summary& totals) {
  const std::string bytes = state::encode(totals);
  for (std::size_t at = 0; at < bytes.size(); at += totals_piece_bytes) {
    make_room();
    const std::string_view piece = std::string_view(bytes).substr(at, totals_piece_bytes);
    write_packet(chunk_.packets(), TotalsPiece{piece, at, at + piece.size() < bytes.size()});
  }
}

void Writer::add(const CarriedTotals& record) {
  if (std::exchange(timeline_start_, record.timeline_start) != record.timeline_start) {
    mark_trimmed(record.timeline_start);
  }
  if (!record.summary.sources.empty()) write_totals(record.summary);
}

std::string Writer::totals_apart(const Summary& totals) {
  std::string out;
  chunk_.divert(out, [&] { write_totals(totals); });
  return out;
}

std::string Writer::status_apart(const SourceStatus& status, bool is_last) {
  std::string out;
  chunk_.divert(out, [&] { write_status(status, is_last); });
  return out;
}

void Writer::restate(Standing::Reading& reading, Nanos time) {
  if (auto* memory = std::get_if<MemoryChange>(&reading)) {
    memory->change_bytes = 0;
    tracks_[memory->track].level_bytes = 0;  // As the reader has it.
  }
  std::visit(
      [&](auto& each) {
        each.time = std::max(each.time, time - oldest_reading);
        add(each);
      },
      reading);
}

std::string Writer::opening(Nanos time, std::size_t most_bytes) {
  declare_renamed();
  std::string out;
  write_packet(out, header_);
  // Taken away, so that what is stated again is not held twice.
  std::unique_ptr<Standing> standing = std::move(standing_);
  chunk_.divert(out, [&] {
    const auto has_room = [&] { return out.size() < most_bytes; };
    mark_trimmed(time);
    for (auto& [track, reading] : standing->readings) {
      if (has_room()) restate(reading, time);
    }
    for (const auto& [process, record] : standing->coverage) add(record);
    coverage_->restate();
    // They leave room for the open spans.
    collectives_->restate([&] { return out.size() < most_bytes / 2; });
    for (TrackId track = 0; track < standing->open_spans.end() && has_room(); ++track) {
      for (const SpanBegin& span : standing->open_spans.on(track)) add(span);
    }
    drawing_->restate(has_room);
    // The carried totals have these too.
    for (auto& [key, total] : standing->totals) {
      if (out.size() >= most_bytes / 2) break;
      if (auto* measure = std::get_if<Measure>(&total)) measure->time = time;
      std::visit([this](const auto& each) { add(each); }, total);
    }
  });
  standing_ = std::move(standing);
  return out;
}

}  // namespace wattline::perfetto
