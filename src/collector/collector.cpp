#include "collector/collector.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "channel/system.h"
#include "model/error.h"
#include "model/launcher.h"

namespace wattline::collector {
namespace {

constexpr Nanos idle_sleep = 10 * millisecond;
constexpr Nanos checkpoint_interval = second;
constexpr Nanos smallest_clock_step = second;
constexpr Nanos longest_wait_for_stragglers = second;

Nanos thread_cpu_time() { return channel::read_system_clock(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace

Collector::Collector(channel::Session& session, Source source, Dimensions dimensions,
                     Destination destination, Options options)
    : session_(session),
      triggers_(std::move(options.triggers)),
      ends_(options.sensors ? options.sensors->sysfs_root : "", static_cast<pid_t>(options.pid)),
      next_checkpoint_(now() + checkpoint_interval) {
  run_.emplace(Recording::Host::run, std::move(source), std::move(dimensions),
               std::move(destination), options.analysis);
  run_->status().level = session.settings().level;
  label_job(options.pid, options.path);
  publisher_.emplace(session.folder(), options.pid, std::move(options.path),
                     dimensions_of(job_identity(std::getenv)), std::move(options.observer));
  read_sensors_with(std::move(options.sensors));
  follow_levels();
  // Last, since the file may be slow and the command is already running.
  run_->begin();
}

Collector::Collector(channel::Session& session, const channel::View& own_channel,
                     sensors::Settings sensors)
    : session_(session),
      ends_(sensors.sysfs_root, 0),
      next_checkpoint_(now() + checkpoint_interval) {
  read_sensors_with(std::move(sensors));
  channels_.try_emplace("", own_channel).first->second.bill_in(live_);
}

void Collector::read_sensors_with(std::optional<sensors::Settings> settings) {
  if (!settings) return;
  settings->now = [clock = session_.settings().clock] { return clock.now(); };
  sensors_.emplace(std::move(*settings), live_);
  if (!publisher_) return;
  sensors_->observer = [this](const DeviceSnapshot& snapshot) {
    publisher_->add(snapshot, session_.settings().clock.wall_clock_ahead());
  };
}

std::vector<Recording*> Collector::recordings() {
  std::vector<Recording*> all;
  if (run_) all.push_back(&*run_);
  for (Asked& each : asked_) all.push_back(&each.recording);
  return all;
}

void Collector::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    // Under load, the next pass starts at once.
    if (poll() < 4'096) channel::sleep_for(idle_sleep);
  }
  const Nanos deadline = now() + longest_wait_for_stragglers;
  while (run_) {
    poll();
    if (channels_.empty() || now() > deadline) return;
    channel::sleep_for(idle_sleep);
  }
}

std::size_t Collector::poll() {
  const Nanos cpu_before = thread_cpu_time();
  attach_new_channels();
  const Nanos drained_until = now();
  std::size_t records = 0;
  for (auto& [path, tap] : channels_) records += tap.drain();
  close_ended_channels();
  for (auto each = channels_.begin(); each != channels_.end();) {
    each = serve_requests(each->second) ? std::next(each) : let_go(each);
  }
  serve_orders();
  follow_levels();
  if (sensors_) sensors_->drain(recordings());
  take_snapshots(drained_until, false);
  answer_engines();
  for (Recording* each : recordings()) each->poll();
  if ((publisher_ && publisher_->has_new_watcher(now())) || now() >= next_checkpoint_) checkpoint();
  cpu_ns_ += thread_cpu_time() - cpu_before;
  return records;
}

void Collector::attach_new_channels() {
  const Nanos listed_before = std::exchange(last_listing_, now());
  channel::Session::Listing listing = session_.list();
  orders_ = std::move(listing.orders);
  for (const int code : listing.excuses) {
    count_unrecorded(code == EPROTO ? "it loaded another version of libwattline.so"
                                    : "it could not make its channel (" + describe_errno(code) +
                                          "). Set WATTLINE_DIR to a folder with room");
  }
  if (listing.is_gone && run_) {
    add_note({"channels_removed",
              "The job's folder in WATTLINE_DIR was removed while it ran, so later processes, "
              "threads and names may be missing. systemd does that at a logout, unless RemoveIPC "
              "is off or the user lingers."});
  }
  if (listing.has_nested_run && run_) {
    add_note({"nested_run",
              "The command started another `wattline run`. What ran under that one is in its "
              "recording, and not in this one."});
  }
  for (const std::string& path : listing.channels) {
    if (channels_.contains(path)) continue;
    try {
      Tap& tap = channels_.try_emplace(path, path).first->second;
      tap.bill_in(live_);
      tap.reader().set_level(session_.settings().level);
      ends_.watch(path, tap.reader(), listed_before);
      if (run_) tap.join(*run_, false);
      // An outer Recorder began before those of its forks.
      std::uint64_t around = tap.reader().identity().recording;
      for (auto each = asked_.rbegin(); each != asked_.rend(); ++each) {
        if (each->id != around) continue;
        tap.join(each->recording, false);
        around = each->outer_id;
      }
    } catch (const std::runtime_error& error) {
      if (unlink(path.c_str()) == 0) count_unrecorded(error.what());
    }
  }
}

void Collector::count_unrecorded(const std::string& cause) {
  for (Recording* each : recordings()) {
    each->status().losses.add(Loss::unrecorded_processes);
    each->status().add_note(
        {"process_unrecorded", "A process ran unrecorded, because " + cause + "."});
    if (run_) return;  // Nothing says which Recorder, if any, it was forked in.
  }
}

void Collector::leave_recordings(Tap& tap, const Note& if_unstopped) {
  const auto own = std::ranges::find(asked_, &tap, &Asked::owner);
  if (own != asked_.end()) {
    own->recording.status().add_note(if_unstopped);
    end_recording(own, false);
  }
  for (Recording* each : recordings()) tap.leave(*each, now());
}

void Collector::close_ended_channels() {
  const Nanos before_checks = now();
  for (auto each = channels_.begin(); each != channels_.end();) {
    auto& [path, tap] = *each;
    if (tap.is_alive(before_checks)) {
      ++each;
      continue;
    }
    tap.drain();
    const std::optional<ProcessEnding> ending = ends_.take(path, tap.reader(), now());
    ending ? tap.set_ending(*ending) : tap.set_finished();
    leave_recordings(tap, {"recorder_not_stopped",
                           "The process ended without stopping its Recorder: it was killed, "
                           "crashed, or called _exit or exec."});
    unlink(path.c_str());
    each = channels_.erase(each);
  }
}

Collector::Channels::iterator Collector::let_go(Channels::iterator channel) {
  auto& [path, tap] = *channel;
  for (Recording* each : recordings()) {
    if (!tap.leave(*each, now())) continue;
    each->status().add_note(
        {"nested_recorder",
         "A forked process started a Recorder of its own. What it did from then "
         "on is not in this recording."});
  }
  unlink(path.c_str());
  ends_.forget(path);
  live_.remove(tap.reader().engines());  // First, since its next collector answers there too.
  tap.reader().leave();
  return channels_.erase(channel);
}

Level Collector::highest_level() {
  Level highest = session_.settings().level;
  for (auto& [path, tap] : channels_) highest = std::max(highest, tap.reader().own_level().level);
  return highest;
}

void Collector::follow_levels() {
  if (!sensors_) return;
  if (highest_level() != Level::off && (run_ || !asked_.empty())) {
    sensors_->start();
  } else {
    sensors_->pause(recordings());
    if (publisher_) publisher_->forget_devices();
  }
}

SourceStatus Collector::status(Nanos cpu_before_ns) {
  SourceStatus status{.end = now(),
                      .collector_cpu_ns = cpu_ns_ - cpu_before_ns,
                      .wall_clock_ahead_ns = session_.settings().clock.wall_clock_ahead(),
                      .overhead = Overhead{session_.settings().sampling}};
  if (sensors_) sensors_->add_to(status);
  return status;
}

void Collector::note_clock_step() {
  const Nanos ahead = session_.settings().clock.wall_clock_ahead();
  if (std::abs(ahead - std::exchange(wall_clock_ahead_, ahead)) < smallest_clock_step) return;
  for (Recording* each : recordings()) {
    each->status().add_note({"clock_stepped",
                             "The wall clock jumped during the run. Durations are right, but later "
                             "times here differ by that jump from those of other logs."});
  }
}

void Collector::checkpoint() {
  ends_.poll(now());
  note_clock_step();
  next_checkpoint_ = now() + checkpoint_interval;
  bool has_ranks = false;
  for (auto& [path, tap] : channels_) {
    tap.drain_with_totals(now());
    tap.set_stopped(ends_.is_stopped(path), now());
    has_ranks = has_ranks || tap.is_in_job();
  }
  // A rank that waits writes nothing, so only this tells a recovery for how long it did.
  if (has_ranks) session_.set_alive_at(last_listing_);
  if (run_) run_->checkpoint(status());
  for (Asked& each : asked_) each.recording.checkpoint(status(each.cpu_before_ns));
  if (publisher_) publisher_->publish(*recordings().front(), status(), highest_level());
}

void Collector::set_level(Level level) {
  if (level == session_.settings().level) return;
  session_.set_level(level);
  if (run_) {
    run_->status().level = std::max(level, run_->status().level.value_or(level));
    add_note(level_changed());
  }
  for (auto& [path, tap] : channels_) tap.reader().set_level(level);
  follow_levels();
}

void Collector::close() {
  const Nanos cpu_before = thread_cpu_time();
  attach_new_channels();
  close_ended_channels();
  if (run_ && !channels_.empty()) {
    add_note({"processes_outlived_command",
              "Some processes outlived the command. What they did afterwards is not recorded."});
  }
  if (sensors_) sensors_->stop(recordings());
  const Nanos drained_until = now();
  for (auto& [path, tap] : channels_) tap.drain();
  answer_engines();
  note_clock_step();
  take_snapshots(drained_until, true);
  for (auto& [path, tap] : channels_) {
    const auto own = std::ranges::find(asked_, &tap, &Asked::owner);
    if (own != asked_.end()) own->recording.status().truncated = true;
    leave_recordings(tap, {"collector_ended",
                           "The `wattline run` around this process ended first, and this recording "
                           "with it."});
    if (!tap.is_own_process()) tap.reader().leave();
  }
  channels_.clear();
  cpu_ns_ += thread_cpu_time() - cpu_before;
}

const Summary& Collector::finish(std::optional<int> exit_status) {
  close();
  if (exit_status) ends_.end_command(run_->outputs(), run_->source(), *exit_status, now());
  SourceStatus last = status();
  snapshots_.add_notes_to(last);
  last.exit_status = exit_status;
  run_->finish(last);
  publisher_->publish_end(*run_, session_.settings().level);
  return run_->summary();
}

}  // namespace wattline::collector
