#include "cli/diff.h"

#include "cli/arguments/arguments.h"

namespace wattline::cli {
namespace {

double parse_limit(const std::string& given) {
  std::string_view text = given;
  if (text.ends_with('%')) text.remove_suffix(1);
  double percent = -1;
  if (std::from_chars(text.begin(), text.end(), percent).ptr != text.end() ||
      !(percent >= 0 && percent <= 1e9)) {
    throw UsageError("--fail-above needs a percentage of 0 or more, such as 5, not '" + given +
                     "'");
  }
  return std::abs(percent);
}

class DiffCommand {
 public:
  explicit DiffCommand(CLI::App* app) : app_(app) {
    app_->add_option("BEFORE", options_.before,
                     "A recording, a PyTorch trace, or a folder of\nranks or of repeated runs")
        ->required();
    app_->add_option("AFTER", options_.after, "The same, after the change")->required();
    app_->add_option("--fail-above", limit_,
                     "Exit 1 if a main figure rose by more than this,\nand by more than noise")
        ->type_name("PERCENT");
    app_->add_option("--format", options_.format,
                     "The default is text, or as -o ends:\n.md, .json or .csv")
        ->check(CLI::IsMember({"text", "markdown", "md", "json", "csv"}));
    app_->add_option("-o,--output", options_.output, "Write to this file instead of stdout");
    app_->add_flag("--totals", options_.comparison.compares_totals,
                   "Compare whole runs, even if they differ in length");
    CLI::Option* meter_before =
        app_->add_option("--meter-before", options_.meter_before, "A power log beside BEFORE")
            ->type_name("CSV");
    app_->add_option("--meter-after", options_.meter_after, "A power log beside AFTER")
        ->type_name("CSV");
    app_->add_option("--meter-gpus", options_.analysis.meter_gpus,
                     "The logs' GPU for each of the traces'")
        ->type_name("LIST")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->needs(meter_before);
    rows_.add_to(*app_);
    app_->add_option("--top", options_.top, "Rows in each table of text or Markdown")
        ->check(CLI::Range(1, 1'000'000))
        ->type_name("N");
  }

  int execute() {
    if (app_->count("--fail-above") > 0) options_.comparison.limit_percent = parse_limit(limit_);
    for (const std::string format : {"md", "markdown", "json", "csv"}) {
      if (app_->count("--format") == 0 && options_.output.ends_with("." + format)) {
        options_.format = format;
      }
    }
    rows_.apply_to(options_.analysis);
    return compare_runs(options_);
  }

 private:
  CLI::App* app_;
  DiffOptions options_;
  std::string limit_;
  RowOptions rows_;
};

}  // namespace

void add_diff(CLI::App& app, Actions& actions) {
  CLI::App* command =
      app.add_subcommand("diff", "Say what got slower or costlier between two runs");
  actions[command] = std::bind_front(&DiffCommand::execute, std::make_shared<DiffCommand>(command));
}

}  // namespace wattline::cli
