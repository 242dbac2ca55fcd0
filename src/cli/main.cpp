// The command line. Only this file includes CLI11, which is slow to compile.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/descriptors.h"
#include "cli/rate.h"
#include "collector/settings.h"
#include "formats/csv/report.h"
#include "formats/text/report.h"
#include "model/bounds.h"
#include "model/whole_characters.h"
#include "sensors/sampler.h"

namespace wattline::cli {
namespace {

using analysis::parse_moment;

// Calls a parser whose Error is the user's mistake.
template <typename Parse, typename Text>
auto parsed(Parse parse, const Text& text) {
  try {
    return parse(text);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

class TariffOptions {
 public:
  void add_to(CLI::App& app) {
    app.add_option("--price-per-kwh", price_, "Give the energy's cost, in this price's currency")
        ->type_name("PRICE");
    app.add_option("--co2-per-kwh", grams_, "Give its CO2e, at this many grams per kWh")
        ->type_name("GRAMS");
  }

  [[nodiscard]] Tariff tariff() const {
    return {parse_rate(price_, "--price-per-kwh", "WATTLINE_PRICE_PER_KWH"),
            parse_rate(grams_, "--co2-per-kwh", "WATTLINE_CO2_PER_KWH")};
  }

 private:
  std::string price_;
  std::string grams_;
};

class RunCommand {
 public:
  explicit RunCommand(CLI::App& app)
      : app_(app.add_subcommand("run", "Record a command, and print its summary to stderr")) {
    app_->prefix_command();
    app_->footer(
        "Usage: wattline run [OPTIONS] -- COMMAND...\n\n"
        "Each option can be set as a variable too, such as WATTLINE_LEVEL.");
    app_->add_option("--level", level_, "off, basic or kernel (the default)");
    app_->add_option("-o,--output", output_,
                     "The recording, or a folder for it. Expands\n"
                     "%h (host), %r (rank), %j (job) and %p (process)");
    app_->add_option("--dimension", dimensions_, "Label every track; may be repeated")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    app_->add_option("--overhead-budget", budget_, "Only 100, which traces every kernel")
        ->type_name("PERCENT");
    app_->add_option("--sensor-interval", interval_, "From 10ms to 10s; the default is 100ms")
        ->type_name("TIME");
    app_->add_option("--sysfs-root", sysfs_root_, "Where /sys is")->type_name("DIR");
    tariff_.add_to(*app_);
  }

  explicit operator bool() const { return app_->parsed(); }

  // `end` is the end of argv, and `separator` is its first "--" or that end.
  int execute(char** separator, char** end) {
    const std::vector<std::string> unparsed = app_->remaining();
    if (!unparsed.empty() && unparsed.front().starts_with('-')) {
      throw UsageError("run has no option " + unparsed.front());
    }
    char** command = unparsed.empty() ? std::min(separator + 1, end) : separator - unparsed.size();
    if (command == end) throw UsageError("run needs a command: wattline run -- python train.py");

    from_environment("--level", "WATTLINE_LEVEL", level_);
    from_environment("--output", "WATTLINE_OUTPUT", output_);
    from_environment("--overhead-budget", "WATTLINE_OVERHEAD_BUDGET", budget_);
    if (budget_ != "100") {
      throw UsageError("--overhead-budget can only be 100: this version traces every kernel");
    }
    const Dimensions dimensions =
        parsed(collector::with_environment, parsed(parse_dimensions, dimensions_));
    from_environment("--sysfs-root", "WATTLINE_SYSFS_ROOT", sysfs_root_);
    from_environment("--sensor-interval", "WATTLINE_SENSOR_INTERVAL", interval_);
    const auto parse_interval = [](const std::string& text) {
      return collector::checked_sensor_interval(parse_moment(text).value,
                                                "--sensor-interval " + text);
    };
    const Nanos interval = parsed(parse_interval, interval_);
    return run({parsed(parse_level, level_),
                output_,
                dimensions,
                command,
                sysfs_root_.empty() ? "/sys" : sysfs_root_,
                interval,
                {.tariff = tariff_.tariff()}});
  }

 private:
  // CLI11 would pass over an empty value, which must be refused as a level.
  void from_environment(const char* option, const char* variable, std::string& value) const {
    const char* set = std::getenv(variable);
    if (set && app_->count(option) == 0) value = set;
  }

  CLI::App* app_;
  std::string level_ = "kernel";
  std::string output_;
  std::string budget_ = "100";
  std::vector<std::string> dimensions_;
  std::string interval_ = "100ms";
  std::string sysfs_root_;
  TariffOptions tariff_;
};

constexpr const char* files_help = "Recordings, PyTorch traces, or folders of them";

class ReportCommand {
 public:
  explicit ReportCommand(CLI::App& app)
      : app_(app.add_subcommand("report", "Say where the GPU's time, memory and joules went")) {
    app_->add_option("FILE", options_.files, files_help);
    app_->add_option(
            "--meter", options_.meter,
            "A power log recorded beside the trace; with no\nFILE, report on the log alone")
        ->type_name("CSV");
    app_->add_option("--meter-gpus", options_.analysis.meter_gpus,
                     "The log's GPU for each of the trace's, as in\nCUDA_VISIBLE_DEVICES")
        ->type_name("LIST")
        ->delimiter(',')
        ->allow_extra_args(false);
    tariff_.add_to(*app_);
    app_->add_option("--format", options_.format, "The default is text")
        ->check(CLI::IsMember({"text", "json", "csv"}));
    app_->add_option("-o,--output", options_.output, "Write to this file instead of stdout");
    app_->add_option("--by", options_.analysis.group_by,
                     "Split rows by a dimension, such as rank, gpu or\nstream; may be repeated")
        ->type_name("DIMENSION")
        ->delimiter(',')
        ->allow_extra_args(false);
    app_->add_option("--request", request_, "Explain why the request with this id took its time")
        ->type_name("ID");
    app_->add_flag("--spread-idle", options_.analysis.spreads_idle,
                   "Charge the idle joules to the requests too, by\ntheir GPU time");
    app_->add_option("--from", from_, "From this time after the start, such as 1.5s")
        ->type_name("TIME");
    app_->add_option("--to", to_, "Up to this time")->type_name("TIME");
    app_->add_option("--top", options_.top, "Rows in each table of the text report")
        ->check(CLI::Range(1, 1'000'000))
        ->type_name("N");
    app_->add_option("--table", options_.table,
                     "The table that CSV holds: kernels, spans,\ncopies, devices, sensors, calls, "
                     "failures,\nmarks, metrics, bill, requests, losses or notes")
        ->type_name("NAME")
        ->check(CLI::IsMember(std::vector<std::string>(csv::tables.begin(), csv::tables.end()))
                    .description(""));
  }

  explicit operator bool() const { return app_->parsed(); }

  int execute() {
    if (options_.files.empty() && options_.meter.empty()) {
      throw UsageError("report needs a FILE, or a power log after --meter");
    }
    if (options_.meter.empty() && app_->count("--meter") + app_->count("--meter-gpus") > 0) {
      throw UsageError("--meter needs a power log, and --meter-gpus needs --meter");
    }
    if (options_.files.empty() && app_->count("--meter-gpus") > 0) {
      throw UsageError("--meter-gpus needs a trace. A log alone is reported GPU by GPU");
    }
    options_.analysis.tariff = tariff_.tariff();
    if (app_->count("--table") > 0 && options_.format != "csv") {
      throw UsageError("--table needs --format csv");
    }
    if (app_->count("--request") > 0) {
      options_.analysis.request = whole_characters(request_, limits::request_id_bytes);
    }
    const std::vector<std::string>& group_by = options_.analysis.group_by;
    std::optional<analysis::Moment>& from = options_.analysis.from;
    std::optional<analysis::Moment>& to = options_.analysis.to;
    if (app_->count("--from") > 0) from = parsed(parse_moment, from_);
    if (app_->count("--to") > 0) to = parsed(parse_moment, to_);
    if (from && to && from->absolute == to->absolute && from->value >= to->value) {
      throw UsageError("--from must be earlier than --to");
    }
    for (const std::string& name : group_by) {
      if (name.empty() || std::ranges::count(group_by, name) > 1) {
        throw UsageError("--by needs the names of dimensions, each once");
      }
    }
    return report(options_);
  }

 private:
  CLI::App* app_;
  ReportOptions options_{.top = text::default_rows};
  std::string request_;
  std::string from_;
  std::string to_;
  TariffOptions tariff_;
};

int dispatch(int argc, char** argv) {
  CLI::App app("A flight recorder and energy meter for GPU programs.", "wattline");
  app.set_version_flag("--version", "wattline " WATTLINE_VERSION);
  app.require_subcommand(0, 1);
  RunCommand run_command(app);
  ReportCommand report_command(app);
  std::vector<std::string> merge_files;
  std::string merge_output;
  CLI::App* merge_command = app.add_subcommand("merge", "Join traces into one recording");
  merge_command->add_option("FILE", merge_files, files_help)->required();
  merge_command->add_option("-o,--output", merge_output, "The .pftrace to write")->required();
  SensorsOptions sensors_options;
  CLI::App* sensors_command =
      app.add_subcommand("sensors", "Show each device's sensors and health");
  sensors_command->add_option("--format", sensors_options.format, "The default is text")
      ->check(CLI::IsMember({"text", "json"}));
  CLI::App* doctor_command =
      app.add_subcommand("doctor", "Say what can be measured here, and how to fix it");
  if (const char* root = std::getenv("WATTLINE_SYSFS_ROOT"); root && *root != '\0') {
    sensors_options.sysfs_root = root;
  }
  for (CLI::App* command : {sensors_command, doctor_command}) {
    command
        ->add_option("--sysfs-root", sensors_options.sysfs_root, "The folder that stands for /sys")
        ->type_name("DIR");
  }

  // The words of the command to record are never parsed, so they reach it exactly.
  char** const end = argv + argc;
  const bool is_run = argc > 1 && std::string_view(argv[1]) == "run";
  char** const separator = is_run ? std::find(argv, end, std::string_view("--")) : end;
  try {
    app.parse(static_cast<int>(separator - argv), argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (run_command) return run_command.execute(separator, end);
  if (report_command) return report_command.execute();
  if (merge_command->parsed()) return merge(merge_files, merge_output);
  if (sensors_command->parsed()) return show_sensors(sensors_options);
  if (doctor_command->parsed()) return doctor(sensors_options.sysfs_root);
  throw UsageError("a command is needed: run, report, merge, sensors or doctor");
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
