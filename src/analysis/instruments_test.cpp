#include <gtest/gtest.h>

#include "analysis/analysis.h"
#include "model/bounds.h"
#include "support/scene.h"

namespace wattline::analysis {
namespace {

class InstrumentRows : public testing::Test {
 protected:
  using enum InstrumentKind;

  TrackId add(InstrumentKind kind, const std::string& name, TrackId process = no_track) {
    return scene.catalog.tracks.add(
        {TrackKind::instrument, process == no_track ? scene.process : process, name,
         static_cast<std::int64_t>(kind)},
        scene.losses);
  }
  void measure(TrackId track, Measurement measured, std::vector<RecordedIn> recorded_in = {}) {
    scene.sink.add(Measure{track, Scene::origin, std::move(measured), std::move(recorded_in)});
  }
  const Summary& finish() {
    scene.finish();
    return analysis.summary();
  }

  Analysis analysis;
  Scene scene{analysis};
};

TEST_F(InstrumentRows, AddUpTheLastMeasureOfEachProcess) {
  const TrackId first = add(counter, "jobs");
  measure(first, {.sum = {5}});
  measure(add(counter, "jobs", scene.add_process(42)), {.sum = {100, 0.5}});
  measure(first, {.sum = {7}});
  measure(add(gauge, "jobs"), {.gauge = -1});
  const Summary& summary = finish();
  EXPECT_EQ(summary.metrics.at({.name = "jobs", .kind = counter}).measured.sum, (Sum{107, 0.5}));
  EXPECT_EQ(summary.metrics.at({.name = "jobs", .kind = gauge}).highest, -1);
}

TEST_F(InstrumentRows, GiveARangeThatRecursItsKernelsOnce) {
  const RangeName step{scene.name("step"), no_name};
  const RangeName layer{scene.name("layer"), no_name};
  const TrackId gemm = add(kernel, "_Z4gemmPf");
  measure(gemm, {}, {{{step}, 1, 10}});
  measure(gemm, {}, {{{step}, 2, 20}, {{step, layer, layer}, 4, 400}});
  const Summary& summary = finish();
  EXPECT_EQ(summary.spans.at({"step"}).recorded, (Tally{6, 420}));
  EXPECT_EQ(summary.spans.at({"layer"}).recorded, (Tally{4, 400}));
  const auto& by_span =
      summary.recorded_kernels.at({.name = "gemm(float*)", .kind = kernel}).by_span;
  EXPECT_EQ(by_span.at("step"), (Tally{2, 20}));
  EXPECT_EQ(by_span.at("layer"), (Tally{4, 400}));
}

TEST_F(InstrumentRows, KeepTheirTotalPastTheLimit) {
  for (std::size_t row = 0; row < limits::series_per_source + 7; ++row) {
    measure(add(counter, std::to_string(row)), {.sum = {2}});
  }
  const Summary& summary = finish();
  EXPECT_EQ(summary.metrics.at({"(other)"}).measured.sum.whole, 14);
  EXPECT_EQ(summary.losses[Loss::series_over_limit], 7);
}

// Each takes 32 KiB, and there is room for 128 MiB.
TEST_F(InstrumentRows, CountTheHistogramsThatMemoryHasNoRoomFor) {
  Measurement widest;
  widest.buckets.add(1e-30);
  widest.buckets.add(1e30);
  const TrackId first = add(histogram, "wide");
  measure(first, widest);
  for (int more = 0; more < 4'098; ++more) measure(add(histogram, "wide"), widest);
  measure(first, widest);
  const Summary& summary = finish();
  EXPECT_EQ(summary.metrics.begin()->second.measured.buckets.count(), 2 * 4'096);
  EXPECT_EQ(summary.losses[Loss::dropped_records], 3);
}

}  // namespace
}  // namespace wattline::analysis
