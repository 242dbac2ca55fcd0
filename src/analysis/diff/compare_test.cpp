#include "analysis/diff/compare.h"

#include <gtest/gtest.h>

#include "analysis/diff/noise.h"
#include "support/simulated_runs.h"

namespace wattline::diff {
namespace {

TEST(Noise, HasTheQuantilesOfStudentsTable) {
  EXPECT_NEAR(t_quantile(0.025, 1), 12.706, 0.001);
  EXPECT_NEAR(t_quantile(0.005, 2), 9.925, 0.001);
  EXPECT_NEAR(t_quantile(0.001, 7), 4.785, 0.001);
  EXPECT_NEAR(t_quantile(0.0005, 30), 3.646, 0.001);
}

TEST(Profile, NumbersItsBatchesWithoutAGap) {
  for (std::uint64_t ordinal = 1; ordinal < 5'000; ++ordinal) {
    ASSERT_LE(batch_of(ordinal) - batch_of(ordinal - 1), 1U);
  }
  EXPECT_EQ(batch_of(31), 31U);
  EXPECT_EQ(batch_of(64), 48U);
}

TEST(Profile, GivesAKernelToTheStepThatLaunchedIt) {
  analysis::Analysis analysis({.keeps_profile = true});
  Scene scene(analysis);
  scene.launch(1, 5);
  Correlation launch = 1;
  for (const Nanos start : {100, 200}) {
    scene.open("step", start);
    scene.open("ProfilerStep#1", start + 1);
    scene.launch(++launch, start + 10);
    scene.close(start + 49);
    scene.close(start + 50);
    scene.launch(++launch, start + 60);
  }
  for (Correlation each = 1; each <= launch; ++each) {
    const Nanos start = Nanos{1'000} * each;
    scene.kernel("gemm", start, start + (Nanos{1} << each), each);
  }
  scene.finish();
  const RunProfile& profile = *analysis.summary().sources[0].profile;
  const Course& gemm = profile.courses.at({Subject::kernel, {"gemm"}});
  EXPECT_EQ(gemm.by_step, (std::vector<Tally>{{2, 4 + 8}, {1, 16}}));
  EXPECT_EQ(gemm.outside_steps, (Tally{2, 2 + 32}));
  EXPECT_EQ(profile.courses.at({Subject::step, {}}).whole, (Tally{2, 100}));
}

class Gates : public testing::TestWithParam<SimulatedProgram> {};

TEST_P(Gates, PassTheSameProgramAndCatchATenthMore) {
  SimulatedProgram slower = GetParam();
  slower.slowdown = 1.1;
  EXPECT_LE(score_gate(GetParam(), GetParam(), 100).failed, 1);
  EXPECT_GE(score_gate(GetParam(), slower, 20).named_main, 18);
}

INSTANTIATE_TEST_SUITE_P(
    Simulated, Gates,
    testing::Values(SimulatedProgram{.layers = 2, .outliers = 0.005, .warm_up = 10},
                    SimulatedProgram{
                        .steps = 2, .layers = 20, .main_share = 0.15, .size_spread = 1},
                    SimulatedProgram{.steps = 10, .outliers = 0.1},
                    SimulatedProgram{.steps = 10, .marks_steps = false, .size_spread = 1}));

TEST(Gate, LearnsFromRepeatedRunsWhatOnePairCannotShow) {
  SimulatedProgram program{.steps = 8, .layers = 1, .jitter = 0.01, .run_noise = 0.05};
  EXPECT_GT(score_gate(program, program, 50).failed, 10);
  program.runs = 4;
  EXPECT_LE(score_gate(program, program, 50).failed, 1);
}

}  // namespace
}  // namespace wattline::diff
