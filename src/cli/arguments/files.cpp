// The commands that read recordings and traces.
#include "cli/arguments/arguments.h"
#include "cli/merge.h"
#include "cli/report.h"
#include "formats/csv/report.h"
#include "formats/text/report.h"
#include "model/bounds.h"
#include "model/whole_characters.h"

namespace wattline::cli {
namespace {

constexpr const char* files_help = "Recordings, PyTorch traces, or folders of them";

class ReportCommand {
 public:
  explicit ReportCommand(CLI::App* app) : app_(app) {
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
    app_->add_option("--format", options_.format, "The default is text, or html with -o NAME.html")
        ->check(CLI::IsMember({"text", "json", "csv", "html"}));
    app_->add_option("-o,--output", options_.output, "Write to this file instead of stdout");
    rows_.add_to(*app_);
    app_->add_option("--request", request_, "Explain why the request with this id took its time")
        ->type_name("ID");
    app_->add_flag("--spread-idle", options_.analysis.spreads_idle,
                   "Charge the idle joules to the requests too, by\ntheir GPU time");
    app_->add_option("--top", options_.top, "Rows in each table of the text report")
        ->check(CLI::Range(1, 1'000'000))
        ->type_name("N");
    app_->add_option("--table", options_.table,
                     "The table that CSV holds: kernels, spans,\ncopies, devices, sensors, calls, "
                     "failures,\nmarks, metrics, bill, requests, stragglers,\nhangs, ranks, "
                     "groups, clocks, sampling,\nlosses or notes")
        ->type_name("NAME")
        ->check(CLI::IsMember(std::vector<std::string>(csv::tables.begin(), csv::tables.end()))
                    .description(""));
    app_->add_option("--step", step_)->group("");  // For the Python package alone.
    app_->footer("For Parquet, see `python -m wattline.parquet --help`.");
  }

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
    if (app_->count("--format") == 0 && options_.output.ends_with(".html"))
      options_.format = "html";
    if (app_->count("--table") > 0 && options_.format != "csv") {
      throw UsageError("--table needs --format csv");
    }
    if (app_->count("--request") > 0) {
      options_.analysis.request = whole_characters(request_, limits::request_id_bytes);
    }
    rows_.apply_to(options_.analysis);
    if (step_.empty()) return report(options_);
    run_step(step_, options_);
    return 0;
  }

 private:
  CLI::App* app_;
  ReportOptions options_{.top = text::default_rows};
  std::string request_;
  std::string step_;
  RowOptions rows_;
  TariffOptions tariff_;
};

class MergeCommand {
 public:
  explicit MergeCommand(CLI::App* app) : app_(app) {
    app_->add_option("FILE", options_.files, files_help)->required();
    app_->add_option("-o,--output", options_.output, "The .pftrace to write")->required();
    app_->add_option("--ranks", ranks_, "Keep only these ranks, such as 0-3,7")->type_name("LIST");
    window_.add_to(*app_);
    app_->add_flag("--no-align", options_.keeps_clocks, "Leave times as each host recorded them");
  }

  int execute() {
    if (app_->count("--ranks") > 0) options_.ranks = parsed(parse_ranks, ranks_);
    window_.apply_to(options_.from, options_.to);
    return merge(options_);
  }

 private:
  CLI::App* app_;
  MergeOptions options_;
  std::string ranks_;
  WindowOptions window_;
};

}  // namespace

void add_file_commands(CLI::App& app, Actions& actions) {
  CLI::App* command =
      app.add_subcommand("report", "Say where the GPU's time, memory and joules went");
  actions[command] =
      std::bind_front(&ReportCommand::execute, std::make_shared<ReportCommand>(command));

  command = app.add_subcommand("merge", "Join traces into one recording, on one clock");
  actions[command] =
      std::bind_front(&MergeCommand::execute, std::make_shared<MergeCommand>(command));
}

}  // namespace wattline::cli
