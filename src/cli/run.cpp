#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "analysis/conclude.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/descriptors.h"
#include "cli/exports.h"
#include "cli/jobs.h"
#include "cli/signals.h"
#include "cli/state_queue.h"
#include "collector/collector.h"
#include "collector/recording_file.h"
#include "collector/settings.h"
#include "formats/text/report.h"
#include "formats/text/units.h"
#include "sensors/sampler.h"

namespace wattline::cli {
namespace {

using collector::RecordingFile;

constexpr std::size_t summary_rows = 10;

// The collector holds a descriptor for each process. The command has started, with the old limit.
void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void say_where(const RecordingFile& file) {
  const std::string size = text::size(static_cast<std::int64_t>(file.size()));
  if (file.path() == "/dev/null") return;  // Only the summary was wanted.
  if (file.error() == 0) {
    return say("wrote " + file.path() + " (" + size + ").\n  Open it at https://ui.perfetto.dev, " +
               "or read it with `wattline report`.");
  }
  say("cannot write " + file.path() + ": " + describe_errno(file.error()) + ".\n  " +
      (file.size() == 0 ? "There is no recording" : "The recording ends after " + size) +
      "; the summary above is whole. Choose another place with -o.");
}

Note changed_user(uid_t user) {
  return {"command_changed_user",
          "The command changed to user " + std::to_string(user) +
              ". A process that starts its work as another user is not recorded, so put "
              "`wattline run` after the change."};
}

void start(Exports& exports) {
  try {
    exports.start();
  } catch (const Error& error) {
    say(std::string(error.what()) + "\n  The command runs on, and is recorded.");
  }
}

void record(const RunOptions& options, channel::Session& session, const Source& source,
            const Injection& injection, Child& child, Exports& exports) {
  allow_many_descriptors();
  // Left to itself glibc raises this limit, and then keeps the analysis's large buffers once freed.
  mallopt(M_MMAP_THRESHOLD, 128 << 10);
  const auto file = collector::open_recording(options.output, options.dimensions, child.pid());
  // Not before, since -o may name one of them.
  release_inherited_descriptors();
  if (file->error() != 0) {
    say("cannot write " + file->path() + ": " + describe_errno(file->error()) +
        ".\n  The command runs on, and its summary will still be printed.");
  }
  // Sensors start only now, or the descriptors that a driver opens would be released as well.
  const sensors::Settings sensors{.sysfs_root = options.sysfs_root,
                                  .interval = options.sensor_interval,
                                  .command = child.pid()};
  collector::Options settings{sensors, options.analysis, options.triggers, child.pid(),
                              file->path()};
  std::optional<StateQueue> states;
  if (exports.is_wanted()) {
    start(exports);
    states.emplace(std::bind_front(&Exports::add, &exports));
    settings.observer = std::bind_front(&StateQueue::put, &*states);
  }
  collector::Collector collector(session, source, options.dimensions, {*file, options.max_bytes},
                                 std::move(settings));
  for (const Note& note : injection.notes) collector.add_note(note);

  // On a thread of its own, so that a slow disk does not hold up the command's signals.
  std::exception_ptr failure;
  std::jthread draining([&](const std::stop_token& stop) {
    try {
      collector.run(stop);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  });
  const Child::Ending& ending = child.wait();
  draining.request_stop();
  draining.join();
  if (failure) std::rethrow_exception(failure);
  if (ending.user != getuid()) collector.add_note(changed_user(ending.user));
  Summary summary = collector.finish(ending.status).regrouped({});
  analysis::conclude(summary);
  write_all(STDERR_FILENO, "\n" + text::render(summary, summary_rows));
  say_where(*file);
  for (const std::string& cause : collector.snapshots().late_failures()) {
    say("a triggered snapshot failed: " + cause);
  }
  say_leftovers(session.leftovers());
  states.reset();
  exports.finish();
}

Child::Ending run_to_end(const RunOptions& options) {
  Exports exports(options.exports);
  Child child(options.command);
  std::optional<channel::Session> session;
  Injection injection;
  Source source = collector::new_source({}, 0);
  for (char** word = options.command; *word; ++word) source.command.emplace_back(*word);
  try {
    const std::string library = library_path();
    session.emplace(channel::sessions_folder(), channel::Settings{channel::Clock::calibrate(),
                                                                  options.level, options.sampling});
    injection = plan_injection(library, session->folder());
    add_python_hook(injection, library);
    if (const char* outer = std::getenv(channel::session_variable)) {
      channel::announce_nested_run(outer);
    }
    source.start = session->settings().clock.now();
  } catch (const Error& error) {
    say(std::string(error.what()) + "\n  The command runs unrecorded.");
  }

  if (const int error = child.start(injection)) {
    say("cannot run " + source.command.front() + ": " +
        (error == ENOENT ? "command not found" : describe_errno(error)));
    return {.status = error == ENOENT ? 127 : 126};
  }
  try {
    if (session) record(options, *session, source, injection, child, exports);
  } catch (const std::exception& error) {
    say(std::string("recording stopped: ") + error.what());
  }
  release_inherited_descriptors();
  return child.wait();
}

}  // namespace

int run(const RunOptions& options) {
  const Child::Ending ending = run_to_end(options);
  // A shell leaves a loop or a script only if its child died of the key, and reports 130 for that.
  if (ending.by_ctrl_c) succumb_to(SIGINT);
  // A hung driver's exit handlers would hold back the command's status.
  if (sensors::is_inside_a_driver()) _exit(ending.status);
  return ending.status;
}

}  // namespace wattline::cli
