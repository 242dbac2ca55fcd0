#include "collector/recovery.h"

#include <filesystem>
#include <list>
#include <system_error>

#include "collector/settings.h"
#include "collector/tap.h"

namespace wattline::collector {
namespace {

struct LeftChannel {
  explicit LeftChannel(const std::string& path)
      : segment(channel::Segment::open_copy(path)),
        tap(channel::View(segment->base(), [this] { return segment->reserved_bytes(); })),
        is_alive(segment->creator_is_alive()) {}

  std::unique_ptr<channel::Segment> segment;
  Tap tap;
  bool is_alive;
  Nanos end = 0;
};

Note recovered_note(const std::string& killed) {
  return {"recovered",
          "This was recovered from the channels of a killed wattline. Its totals of ranges, "
          "metrics and requests are exact from each process's start, so they include those in " +
              (killed.empty() ? "the killed recording" : killed) +
              ": never add the two. Its kernels and timeline are only what the channels still "
              "held, a process ends when it was last seen, and there are no sensor readings. "
              "Processes that had ended before are only in the killed recording."};
}

}  // namespace

Recovered recover(const channel::FoundSession& session, RecordingFile& file) {
  const channel::JobLabel& job = session.job;
  SourceStatus status{.notes = {recovered_note(job.recording)}, .truncated = true};
  std::list<LeftChannel> channels;
  Recovered found;
  Nanos first_end = end_of_time;
  const Nanos alive_at = channel::read_alive_at(session.folder);
  for (const std::string& path : channel::channels_in(session.folder)) {
    try {
      channels.emplace_back(path);
    } catch (const std::runtime_error& error) {
      std::error_code ignored;
      if (dynamic_cast<const std::system_error*>(&error) &&
          std::filesystem::is_regular_file(std::filesystem::symlink_status(path, ignored))) {
        found.failure = "cannot open " + path + ": " + error.what();
      }
      status.losses.add(Loss::unrecorded_processes);
      status.add_note({"process_unrecorded",
                       std::string("A process is left out, because ") + error.what() + "."});
      continue;
    }
    LeftChannel& left = channels.back();
    left.end =
        left.is_alive ? 0 : std::max(channel::rewind_rings(left.tap.reader().view()), alive_at);
    ++found.processes;
    found.still_running += left.is_alive ? 1 : 0;
    if (left.end != 0) first_end = std::min(first_end, left.end);
    status.end = std::max(status.end, left.end);
  }
  if (found.still_running > 0) {
    status.add_note({"recovered_while_running", "The program was still running at the recovery."});
  }
  const channel::Clock clock = session.clock.value();
  Source source = new_source(job.command, job.start);
  if (job.fingerprint != 0) source.fingerprint = job.fingerprint;
  if (!is_valid_interval(job.start, job.start)) source.start = std::min(first_end, clock.now());
  status.end = std::max(status.end, source.start);

  Losses refused;
  Recording recording(Recording::Host::recorder, source, valid_dimensions(job.dimensions, refused),
                      [&](std::string_view packets) { file.append(packets); });
  recording.status() = status;
  recording.begin();
  // The running ones last, so that nothing in the file is later than their open spans' ends.
  channels.sort([](auto& left, auto& right) { return left.is_alive < right.is_alive; });
  for (LeftChannel& left : channels) {
    left.tap.join(recording, false);
    left.tap.start_midway();
    if (left.is_alive) {
      left.tap.drain_with_totals(clock.now());
      left.end = status.end = clock.now();
    } else if (const auto ending = with_last_words({.is_undated = true}, left.tap.reader())) {
      left.tap.set_ending(*ending);
    } else {
      left.tap.set_finished();
    }
    left.tap.leave(recording, left.end == 0 ? status.end : left.end);
  }
  recording.finish({.end = status.end});
  return found;
}

}  // namespace wattline::collector
