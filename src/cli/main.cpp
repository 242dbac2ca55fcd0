#include <unistd.h>

#include <algorithm>

#include "cli/arguments/arguments.h"
#include "cli/console.h"
#include "cli/descriptors.h"
#include "sensors/sampler.h"

namespace wattline::cli {
namespace {

int dispatch(int argc, char** argv) {
  // The words of the command to record are never parsed, so they reach it exactly.
  char** const end = argv + argc;
  const bool is_run = argc > 1 && std::string_view(argv[1]) == "run";
  char** const separator = is_run ? std::find(argv, end, std::string_view("--")) : end;

  CLI::App app("A flight recorder and energy meter for GPU programs.", "wattline");
  app.set_version_flag("--version", "wattline " WATTLINE_VERSION);
  app.require_subcommand(0, 1);
  Actions actions;
  add_run(app, actions, separator, end);
  add_file_commands(app, actions);
  add_diff(app, actions);
  add_machine_commands(app, actions);
  add_job_commands(app, actions);
  try {
    app.parse(static_cast<int>(separator - argv), argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (app.get_subcommands().empty()) {
    throw UsageError(
        "a command is needed, such as run, report or top. `wattline --help` lists them");
  }
  return actions.at(app.get_subcommands().front())();
}

int leave_with(int status) {
  if (sensors::is_inside_a_driver()) _exit(status);
  return status;
}

}  // namespace
}  // namespace wattline::cli

int main(int argc, char** argv) {
  using namespace wattline::cli;
  reserve_standard_descriptors();
  try {
    return leave_with(dispatch(argc, argv));
  } catch (const UsageError& error) {
    say(std::string(error.what()) + "\n  `wattline COMMAND --help` lists each command's options.");
    return 2;
  } catch (const std::exception& error) {
    say(error.what());
    return leave_with(1);
  }
}
