#include "collector/recording.h"

#include <algorithm>
#include <array>

namespace wattline::collector {
namespace {

constexpr Nanos quiet_checkpoint_interval = 60 * second;
constexpr Nanos memory_reorder_time = 10 * second;

// By how its code begins: it tells of a driver that was not traced, or a process that was not seen.
bool may_explain_no_work(const Note& note) {
  constexpr std::array starts{"cuda_",
                              "cupti_",
                              "opencl_",
                              "injection_",
                              "nested_",
                              "process_unrecorded",
                              "processes_outlived",
                              "command_changed_user",
                              "channels_removed",
                              "gpu_work_unfinished"};
  return std::ranges::any_of(starts, [&](const char* it) { return note.code.starts_with(it); });
}

}  // namespace

using channel::Api;
using channel::ApiState;

Recording::Recording(Host host, Source source, Dimensions dimensions, Destination destination,
                     const analysis::Options& options)
    : host_(host),
      source_(std::move(source)),
      dimensions_(std::move(dimensions)),
      outputs_(destination.file ? [this](std::string_view packets) { file_->take(packets); }
                                : std::move(destination.output),
               options) {
  outputs_.analysis->begin_source(source_, outputs_.catalog);
  if (!destination.file) return;
  file_.emplace(*destination.file, destination.max_bytes, outputs_,
                [this] { return status_now(); });
  outputs_.after_writing = [this] { file_->tend(); };
}

ProcessFeed& Recording::add(channel::Reader& reader, bool joins_late) {
  saw_process_ = true;
  return feeds_.emplace_back(reader, outputs_, ledger_, source_.machine, dimensions_,
                             joins_late ? source_.start : 0);
}

void Recording::remove(ProcessFeed& feed, Nanos now, bool was_flushed) {
  feed.follow_level();
  feed.finish(now);
  saw_work_ = saw_work_ || feed.saw_work();
  for (const Api api : {Api::cuda, Api::opencl}) {
    if (feed.state_of(api) != ApiState::unused) apis_[static_cast<std::size_t>(api)] = true;
  }
  if (!was_flushed && feed.state_of(Api::cuda) == ApiState::tracing) {
    outputs_.status.add_note(
        {"cuda_not_flushed",
         "A process did not hand over its last CUDA records (it was killed, crashed, called _exit "
         "or exec, or is still running), so its last kernels may be missing."});
  }
  outputs_.writer.end_process(feed.process(), now);
  feeds_.remove_if([&](const ProcessFeed& each) { return &each == &feed; });
}

SourceStatus Recording::status_with(const SourceStatus& collectors) {
  SourceStatus status = outputs_.status;
  for (const ProcessFeed& feed : feeds_) status.losses.add(feed.losses());
  if (!status.overhead) status.overhead = collectors.overhead;
  for (const ProcessFeed& feed : feeds_) feed.sampling().rank(status.overhead, collectors.end);
  for (const Note& note : collectors.notes) status.add_note(note);
  status.end = collectors.end;
  status.exit_status = collectors.exit_status;
  status.collector_cpu_ns = collectors.collector_cpu_ns;
  status.wall_clock_ahead_ns = collectors.wall_clock_ahead_ns;
  return status;
}

SourceStatus Recording::status_now() {
  SourceStatus status = status_with(last_of_collector_);
  status.end += steady_time() - last_checkpoint_;
  return status;
}

void Recording::snapshot(const SourceStatus& collectors, std::string path, bool is_made_up,
                         std::function<void(int)> done) {
  if (!file_) return done(ENOTSUP);
  SourceStatus status = status_with(collectors);
  status.add_note({"snapshot", "This is a snapshot of a job that was still running."});
  file_->snapshot(std::move(status), std::move(path), std::move(done), is_made_up);
}

void Recording::checkpoint(const SourceStatus& collectors) {
  last_of_collector_ = collectors;
  last_checkpoint_ = steady_time();
  ledger_.release_until(collectors.end - memory_reorder_time);
  SourceStatus current = status_with(collectors);
  if (outputs_.writer.has_unwritten_records() || current.losses != last_written_.losses ||
      current.notes != last_written_.notes ||
      current.end - last_written_.end > quiet_checkpoint_interval) {
    outputs_.writer.checkpoint(current);
    last_written_ = std::move(current);
  }
  if (file_) file_->checkpoint();
}

std::string Recording::why_no_work() const {
  const bool is_run = host_ == Host::run;
  if (const Level level = outputs_.status.level.value_or(Level::off); level != Level::kernel) {
    return "level " + std::string(name_of(level)) + " does not trace it. Use " +
           (is_run ? "--level kernel" : "level kernel");
  }
  if (std::ranges::any_of(outputs_.status.notes, may_explain_no_work)) return "see the note above";
  if (outputs_.status.losses[Loss::undelivered_records] > 0) {
    return "a process ended before it had handed over its GPU records. Wait for the work to finish "
           "before it exits";
  }
  std::string reason = "the program did not initialise CUDA or OpenCL";
  if (saw(Api::cuda) || saw(Api::opencl)) {
    reason = std::string("the program initialised ") + (saw(Api::cuda) ? "CUDA" : "OpenCL") +
             " but submitted no kernel or copy";
  } else if (saw_process_ && is_run) {
    reason = "the program used NVTX or wattline's library, but did not initialise CUDA or OpenCL";
  }
  // A process that cannot reach the session cannot say so either.
  return reason +
         (is_run ? ", unless it did so as another user, in a container, with its environment "
                   "cleared or after the command ended"
                 : ", unless it did so in another program that it ran, or began to use OpenCL "
                   "before its first Recorder") +
         ". `wattline doctor` shows what this machine can measure";
}

void Recording::finish(const SourceStatus& collectors) {
  ledger_.release_until(end_of_time);
  // A server's steps are all that level basic is meant to show of its work.
  const bool has_all_it_should = outputs_.accounts > 0 && outputs_.status.level == Level::basic;
  if (!saw_work_ && !has_all_it_should) {
    outputs_.status.add_note({"no_gpu_work", "No GPU work was seen: " + why_no_work() + "."});
  }
  const SourceStatus last = status_with(collectors);
  outputs_.analysis->end_source(last);
  if (file_) return file_->finish(summary(), last);
  outputs_.writer.end_source(last);
}

}  // namespace wattline::collector
