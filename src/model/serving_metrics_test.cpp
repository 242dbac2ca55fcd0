#include "model/serving_metrics.h"

#include <gtest/gtest.h>

namespace wattline {
namespace {

TEST(AcceptanceByDepth, CountsADepthOnlyAmongTheStepsThatReachedIt) {
  EXPECT_EQ(acceptance_by_depth({{1, 0, 2}, {1, 1, 1}, {2, 2, 1}, {5, 0, 0}}),
            (std::vector{0.5, 1.0}));
}

TEST(AcceptanceByDepth, StaysWithinItsLimitWhateverAFileHolds) {
  EXPECT_EQ(acceptance_by_depth({{INT64_MAX, INT64_MAX, 1}, {-1, 4, 1}}), std::vector(32, 1.0));
}

TEST(ServingDimensions, StepAsideOnlyForAnotherValue) {
  const Dimensions own{{"model", "llama"}, {"phase", "schedule"}};
  const Dimensions placed = beside(own, {{"model", "llama"}, {"phase", "warmup"}});
  EXPECT_EQ(placed, (Dimensions{{"model", "llama"}, {"serving_phase", "schedule"}}));
  EXPECT_EQ(to_string(find_serving_dimension(placed, "phase")->value), "schedule");
  EXPECT_EQ(engine_dimensions(ServingMetric::phase_time, placed), (Dimensions{{"model", "llama"}}));
}

TEST(ServingDimensions, KeepEveryValueWhenTheOtherNameIsTakenToo) {
  EXPECT_EQ(beside({{"phase", "prefill"}, {"serving_phase", "schedule"}}, {{"phase", "warmup"}}),
            (Dimensions{{"serving_phase", "schedule"}, {"serving_serving_phase", "prefill"}}));
}

}  // namespace
}  // namespace wattline
