#include "analysis/editing/retiming.h"

#include <gtest/gtest.h>

#include "analysis/analysis.h"
#include "formats/input/input_file.h"
#include "formats/json/report.h"
#include "formats/perfetto/reader.h"

namespace wattline::editing {
namespace {

Summary read_edited(const std::string& name, const Edits& edits) {
  analysis::Analysis analysis;
  Retiming retiming(edits, analysis);
  InputFile file(RECORDINGS "/" + name + ".pftrace");
  perfetto::read_trace(file, retiming);
  return std::move(analysis).take_summary();
}

// Only a Unix time in nanoseconds has 19 digits.
std::string with_moments_earlier(std::string report, Nanos by) {
  for (std::size_t at = 0; (at = report.find("_ns\": ", at)) != std::string::npos;) {
    at += 6;
    if (report.find_first_not_of("0123456789", at) != at + 19) continue;
    report.replace(at, 19, std::to_string(std::stoll(report.substr(at, 19)) - by));
  }
  return report;
}

TEST(Retiming, MovesEveryMomentOfAReportAndChangesNothingElse) {
  constexpr Nanos ahead = 3'600 * second;
  for (const char* name : {"format-1", "format-1-capped", "format-1-library", "format-1-sampled",
                           "format-1-sensors", "format-1-serving"}) {
    const Summary plain = read_edited(name, {});
    Edits edits;
    for (const SourceSummary& each : plain.sources) {
      edits[each.source.fingerprint].clock.offset_ns = ahead;
    }
    const std::string expected = with_moments_earlier(json::render(plain), ahead);
    ASSERT_NE(expected, json::render(plain));
    EXPECT_EQ(json::render(read_edited(name, edits)), expected) << name;
  }
}

}  // namespace
}  // namespace wattline::editing
