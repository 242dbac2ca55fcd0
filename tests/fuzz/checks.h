// What must hold for whatever a reader makes of any input.
#pragma once

#include <cmath>
#include <string>

#include "analysis/analysis.h"
#include "analysis/conclude.h"
#include "bill_checks.h"
#include "formats/encoding/encoding.h"
#include "formats/perfetto/reader.h"
#include "formats/perfetto/writer.h"
#include "formats/text/layout.h"
#include "formats/text/report.h"
#include "model/error.h"

namespace wattline::fuzz {

inline std::string printable_report(const Summary& summary) {
  std::string report = text::render(summary);
  require(printable(report, "\n") == report);
  return report;
}

inline void check_text(const Summary& summary) {
  const std::string report = printable_report(summary);
  for (std::size_t start = 0, end = 0; start < report.size(); start = end + 1) {
    end = report.find('\n', start);
    require(width_of(std::string_view(report).substr(start, end - start)) <= text::line_width);
  }
}

inline void check_summary(const Summary& summary) {
  for (const DeviceSummary& device : summary.devices) {
    require(device.busy_ns >= 0 && device.idle_ns() >= 0);
  }
  for (const auto& [key, totals] : summary.recorded_kernels) {
    require(totals.use.failed <= totals.times.count() && totals.times.total() >= 0);
    require(std::isfinite(totals.use.joules.value_or(0)));
  }
  for (const auto& [key, totals] : summary.metrics) {
    const Measurement& measured = totals.measured;
    require(std::isfinite(measured.sum.value()) && measured.min <= measured.max);
    require(std::isfinite(totals.highest) && totals.lowest <= totals.highest);
  }
  check_bill(summary);
  check_text(summary);
}

// The recording of some records must give the same kernels as the records themselves.
inline void check_recording(const std::string& recording, const Summary& direct) {
  MemoryInput input(recording);
  analysis::Analysis analysis;
  perfetto::read_trace(input, analysis);
  const Summary& converted = analysis.summary();
  if (converted.losses[Loss::tracks_over_limit] > 0) return;
  require(converted.all_kernels() == direct.all_kernels());
  require(converted.all_recorded_kernels() == direct.all_recorded_kernels());
  require(converted.metrics.empty() == direct.metrics.empty());
}

// The recording must hold the same serving records, unless it says that it lacked a track.
inline void check_serving(const std::string& recording, const ServingGuarantees& direct) {
  MemoryInput input(recording);
  ServingGuarantees converted;
  perfetto::read_trace(input, converted);
  require(converted.digest() == direct.digest() || converted.lacks_tracks());
}

// The bills of two neighbouring windows hold no more than the whole one.
inline void check_windows(const std::string& recording, const Summary& whole) {
  const analysis::Moment cut{2 * second};
  BillTotals both;
  for (analysis::Options options : {analysis::Options{.to = cut}, {.from = cut}}) {
    options.group_by = {"tenant"};
    options.spreads_idle = true;
    MemoryInput input(recording);
    analysis::Analysis analysis(options);
    perfetto::read_trace(input, analysis);
    check_bill(analysis.summary());
    both.merge(all_rows(analysis.summary()));
  }
  const BillTotals all = all_rows(whole);
  require(both.gpu_ns <= all.gpu_ns && both.requests() <= all.requests());
}

// `read` takes an Input and a RecordSink.
template <typename Read>
void check_reader(std::string_view bytes, Read read) {
  analysis::Analysis analysis(
      {.group_by = {"rank", "gpu"}, .keeps_ranks = true, .keeps_trends = true});
  ServingGuarantees serving;
  std::string recording;
  perfetto::Writer writer([&](std::string_view packets) { recording += packets; });
  try {
    for (RecordSink* sink : std::initializer_list<RecordSink*>{&serving, &analysis, &writer}) {
      MemoryInput input(bytes);
      read(input, *sink);
    }
  } catch (const Error&) {
    return;  // A refusal is a right answer.
  }
  check_recording(recording, analysis.summary());
  Summary concluded = analysis.summary();
  analysis::conclude(concluded);
  // No analysis made these, so they need not add up, or fit a column.
  if (serving.carries_totals()) {
    printable_report(concluded);
    return;
  }
  check_summary(concluded);
  if (serving.digest() == 0) return;
  check_serving(recording, serving);
  check_windows(recording, analysis.summary());
}

}  // namespace wattline::fuzz
