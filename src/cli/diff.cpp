#include "cli/diff.h"

#include <filesystem>

#include "analysis/diff/strays.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/meter_input.h"
#include "cli/summarize.h"
#include "formats/diff/render.h"

namespace wattline::cli {
namespace {

std::string render_comparison(const Comparison& comparison, const DiffOptions& options) {
  if (options.format == "text") return diff::render_text(comparison, options.top);
  if (options.format == "json") return diff::render_json(comparison);
  if (options.format == "csv") return diff::render_csv(comparison);
  return diff::render_markdown(comparison, options.top);
}

class DiffSide {
 public:
  DiffSide(const Inputs& inputs, const std::string& meter, analysis::Options settings)
      : inputs_(inputs), settings_(std::move(settings)) {
    settings_.keeps_profile = true;
    if (!meter.empty()) settings_.meter = read_meter_log(meter);
    summary = summarize(inputs_, settings_);
  }

  // Nothing can be taken out of a summary, so the other files are read again.
  void finish_without(const diff::Strays& strays) {
    if (!strays.empty()) {
      std::vector<Inputs::File> files = inputs_.files();
      std::erase_if(files, [&](const Inputs::File& file) { return strays.contains(file.path); });
      summary = {};
      summary = summarize({std::move(files), inputs_.other_files()}, settings_, true);
      summary.notes.push_back(diff::note_on(strays));
    }
    if (settings_.meter) account_for_log(*settings_.meter, summary);
  }

  Summary summary;

 private:
  const Inputs& inputs_;
  analysis::Options settings_;
};

}  // namespace

int compare_runs(const DiffOptions& options) {
  Inputs before({options.before});
  Inputs after({options.after});
  if (is_file_name(options.output)) {
    before.protect_from(options.output);
    after.protect_from(options.output);
    for (const std::string& meter : {options.meter_before, options.meter_after}) {
      std::error_code absent;
      if (std::filesystem::equivalent(meter, options.output, absent)) {
        throw UsageError(options.output + " is an input: choose another output");
      }
    }
  }
  DiffSide first(before, options.meter_before, options.analysis);
  DiffSide last(after, options.meter_after, options.analysis);
  first.finish_without(diff::find_strays(first.summary, last.summary));
  last.finish_without(diff::find_strays(last.summary, first.summary));
  Comparison comparison = diff::compare(first.summary, last.summary, options.comparison);
  comparison.sides[0].path = options.before;
  comparison.sides[1].path = options.after;

  write_output(options.output, render_comparison(comparison, options));
  if (options.format == "csv") {
    for (const Note& note : comparison.notes) say(note.text);
  }
  for (const std::string& message : diff::gate_messages(comparison)) say(message);
  return comparison.fails() ? 1 : 0;
}

}  // namespace wattline::cli
