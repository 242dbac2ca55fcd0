#include "cli/report.h"

#include <filesystem>

#include "cli/console.h"
#include "cli/inputs.h"
#include "cli/meter_input.h"
#include "cli/summarize.h"
#include "formats/csv/report.h"
#include "formats/html/page.h"
#include "formats/json/report.h"
#include "formats/text/findings.h"
#include "formats/text/hangs.h"
#include "formats/text/job.h"
#include "formats/text/report.h"
#include "model/report_notes.h"

namespace wattline::cli {
namespace {

std::string render(const Summary& summary, const ReportOptions& options) {
  if (options.format == "json") return json::render(summary);
  if (options.format == "html") return html::render(summary);
  if (options.format == "csv") return csv::render(summary, options.table);
  return options.analysis.request ? text::render_requests(summary)
                                  : text::render(summary, options.top);
}

std::string usual_table(const Summary& summary, const ReportOptions& options) {
  if (options.analysis.request) return "requests";
  bool asks_for_bill =
      !summary.bill.empty() && summary.kernels.empty() && summary.recorded_kernels.empty();
  for (std::size_t at = 0; at < summary.grouped_by.size(); ++at) {
    asks_for_bill = asks_for_bill || is_only_of_requests(summary, at);
  }
  return asks_for_bill ? "bill" : "kernels";
}

void keep_sought_requests(const std::string& id, Summary& summary) {
  std::erase_if(summary.requests, [](const RequestSummary& each) { return !each.is_sought; });
  if (!summary.requests.empty()) return;
  std::string advice = ". `wattline report FILE` lists the slowest";
  if (summary.engines.empty()) {
    advice = ": the input holds no requests";
  } else if (std::ranges::any_of(summary.sources,
                                 [](auto& it) { return bool(it.timeline_start); })) {
    advice =
        ". The size cap may have removed it: of the time before its timeline, a recording "
        "lists only the newest and the slowest";
  } else if (summary.truncated() || summary.losses[Loss::dropped_records] > 0) {
    advice = ". It may be among the records that were lost";
  } else if (!summary.sources.front().window.is_everything()) {
    advice = " among those that arrived in the window";
  }
  throw Error("no request has the id '" + id + "'" + advice);
}

}  // namespace

void warn(const Summary& summary, const ReportOptions& options) {
  if (options.format == "text" && !is_file_name(options.output)) return;
  for (const SourceSummary& source : summary.sources) {
    if (source.status.truncated && !text::is_recovered(source)) {
      say(source.path +
          " is truncated or still being recorded: the figures cover only what it holds");
    }
    for (const auto& [code, text] : source.status.notes) {
      if (code == "timeline_only" || code == "recovered" || code == "totals_behind")
        say(source.path + ": " + text);
    }
  }
  const bool is_csv = options.format == "csv";
  if (is_csv && summary.losses != Losses{} && options.table != "losses") {
    say("some input was lost: see --table losses and --table notes");
  }
  if (is_csv && options.table == "stragglers" && summary.job && summary.job->stragglers.empty()) {
    say(text::describe_verdict(summary));
  }
  for (const std::string& hang : text::hang_findings(summary)) say(hang);
  if (const Note* shared = note_of_shared_meter(summary)) say(shared->text);
  for (const Note& note : input_notes(summary)) say(note.text);
  for (const Note& note : dimension_notes(summary, is_csv ? options.table : "")) say(note.text);
}

analysis::Options settings_for(const ReportOptions& options) {
  analysis::Options settings = options.analysis;
  if (!options.meter.empty()) settings.meter = read_meter_log(options.meter);
  settings.keeps_ranks = settings.keeps_trends = true;
  return settings;
}

void present(Summary summary, ReportOptions options) {
  if (options.analysis.request) keep_sought_requests(*options.analysis.request, summary);
  if (options.table.empty()) options.table = usual_table(summary, options);
  warn(summary, options);
  write_output(options.output, render(summary, options));
}

int report(ReportOptions options) {
  const bool to_file = is_file_name(options.output);
  Inputs inputs(options.files);
  if (to_file) inputs.protect_from(options.output);
  std::error_code absent;
  if (to_file && std::filesystem::equivalent(options.meter, options.output, absent)) {
    throw UsageError(options.output + " is an input: choose another output");
  }
  const analysis::Options settings = settings_for(options);
  Summary summary = options.files.empty() ? summarize_log(settings) : summarize(inputs, settings);
  if (settings.meter) account_for_log(*settings.meter, summary);
  present(std::move(summary), std::move(options));
  return 0;
}

}  // namespace wattline::cli
