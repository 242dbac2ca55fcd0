#include "cli/arguments/arguments.h"
#include "collector/option_values.h"

namespace wattline::cli {
namespace {

class RunCommand {
 public:
  explicit RunCommand(CLI::App& app) : app_(app) {
    app.prefix_command();
    app.footer(
        "Usage: wattline run [OPTIONS] -- COMMAND...\n\n"
        "Each option can be set as a variable too, such as WATTLINE_LEVEL.\n"
        "OTEL_EXPORTER_OTLP_ENDPOINT sends metrics, requests and events there.");
    level_.add_to(app, "--level", "WATTLINE_LEVEL", "off, basic or kernel (the default)");
    output_.add_to(app, "-o,--output", "WATTLINE_OUTPUT",
                   "The recording, or a folder for it. Expands\n"
                   "%h (host), %r (rank), %j (job) and %p (process)");
    app.add_option("--dimension", dimensions_, "Label every track; may be repeated")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    budget_
        .add_to(
            app, "--overhead-budget", "WATTLINE_OVERHEAD_BUDGET",
            "Sample kernels to cost no more than this. The\ndefault is 1; 100 traces every kernel")
        ->type_name("PERCENT");
    every_
        .add_to(app, "--kernel-span-every", "WATTLINE_KERNEL_SPAN_EVERY",
                "Trace the kernels of one step in N, whatever\nthat costs")
        ->type_name("N");
    max_size_
        .add_to(app, "--max-size", "WATTLINE_MAX_SIZE",
                "Keep the newest timeline within this, such as\n64MiB, and the whole run's totals "
                "(default 1GiB).\nM and MiB count in 1,024s, and MB in 1,000s")
        ->type_name("SIZE");
    app.add_option("--snapshot-on", triggers_,
                   "Take a snapshot on xid, health, 'span>TIME' or\n'span:NAME>TIME'; may be "
                   "repeated, or a list")
        ->type_name("TRIGGER")
        ->allow_extra_args(false);
    listen_.add_to(app, "", "Serve Prometheus metrics there");
    sensors_.add_to(app);
    tariff_.add_to(app);
  }

  int execute(char** separator, char** end) {
    const std::vector<std::string> unparsed = app_.remaining();
    if (!unparsed.empty() && unparsed.front().starts_with('-')) {
      throw UsageError("run has no option " + unparsed.front());
    }
    options_.command =
        unparsed.empty() ? std::min(separator + 1, end) : separator - unparsed.size();
    if (options_.command == end)
      throw UsageError("run needs a command: wattline run -- python train.py");

    options_.level = level_.parsed_by(parse_level);
    options_.dimensions =
        parsed(collector::with_environment, parsed(parse_dimensions, dimensions_));
    if (output_.text == "-") {
      throw UsageError(output_.name +
                       " needs a file or a folder. The standard output is /dev/stdout");
    }
    options_.output = output_.text;
    options_.sampling = sampling();
    if (!max_size_.text.empty()) {
      options_.max_bytes = parsed(collector::parse_max_size, max_size_.text, max_size_.name);
    }
    options_.exports = listen_.exports();
    options_.triggers = parsed(collector::parse_triggers, triggers_);
    options_.sysfs_root = sensors_.root();
    options_.sensor_interval = sensors_.interval();
    options_.analysis = {.tariff = tariff_.tariff(),
                         .groups_by_all = true,
                         .keeps_ranks = true,
                         .keeps_trends = true,
                         .most_arrivals = 65'536};
    return run(options_);
  }

 private:
  // The two are one choice, so either option sets both variables aside.
  [[nodiscard]] SamplingPlan sampling() const {
    const auto counts = [&](const Setting& it) {
      return !it.text.empty() && it.is_given() == (budget_.is_given() || every_.is_given());
    };
    SamplingPlan plan = options_.sampling;
    if (counts(budget_))
      plan.budget_percent = parsed(collector::parse_budget, budget_.text, budget_.name);
    if (counts(every_)) plan.every = parsed(collector::parse_every, every_.text, every_.name);
    return plan;
  }

  CLI::App& app_;
  RunOptions options_;
  Setting level_{"kernel"};
  Setting output_;
  Setting budget_;
  Setting every_;
  Setting max_size_;
  ListenOptions listen_;
  std::vector<std::string> dimensions_;
  std::vector<std::string> triggers_;
  SensorOptions sensors_;
  TariffOptions tariff_;
};

}  // namespace

void add_run(CLI::App& app, Actions& actions, char** separator, char** end) {
  CLI::App* command =
      app.add_subcommand("run", "Record a command, and print its summary to stderr");
  actions[command] = [=, run = std::make_shared<RunCommand>(*command)] {
    return run->execute(separator, end);
  };
}

}  // namespace wattline::cli
