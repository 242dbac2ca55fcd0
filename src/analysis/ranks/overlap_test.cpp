#include <gtest/gtest.h>

#include "support/overlapped_job.h"

namespace wattline {
namespace {

Straggler only_straggler(const OverlappedJob& job) {
  const std::vector<Straggler> all = job.summary().job->stragglers;
  EXPECT_EQ(all.size(), 1);
  return all.at(0);
}

TEST(Overlap, ADelayCostsWhatTheJobWouldHaveSavedHoweverLongTheTransfers) {
  for (const double transfer_ms : {2, 10, 14, 18, 30}) {
    for (const StragglerCause cause : {StragglerCause::host_gap, StragglerCause::slower_kernels}) {
      const OverlappedJob healthy{.ranks = 4, .steps = 20, .transfer_ms = transfer_ms};
      OverlappedJob slowed = healthy;
      slowed.delays = {{2, cause, 0.3}};
      const double lost_ns = slowed.length_ns() - healthy.length_ns();
      const Straggler it = only_straggler(slowed);
      EXPECT_EQ(it.cause, cause) << transfer_ms;
      EXPECT_NEAR(double(it.cost_ns), lost_ns, 0.1 * lost_ns) << transfer_ms;
    }
  }
}

TEST(Overlap, AFewStepsShowTheCauseWithOrWithoutTheirMarks) {
  using enum StragglerCause;
  for (const StragglerCause cause : {slower_kernels, more_work, host_gap}) {
    for (const int steps : {4, 10}) {
      for (const bool marks_steps : {true, false}) {
        const Straggler it = only_straggler(
            {.ranks = 4, .steps = steps, .marks_steps = marks_steps, .delays = {{1, cause, 0.15}}});
        EXPECT_EQ(it.rank, 1);
        EXPECT_EQ(it.cause, cause);
        EXPECT_TRUE(it.is_always_late);
      }
    }
  }
}

TEST(Overlap, ADelayInTooFewStepsGivesNoAllClear) {
  OverlappedJob job{.ranks = 4, .steps = 5};
  EXPECT_EQ(job.summary().job->verdict, JobVerdict::no_straggler);
  job.delays = {{3, StragglerCause::host_gap, 0.3, [](int step) { return step > 2; }}};
  EXPECT_EQ(job.summary().job->why_cannot_tell,
            "the delays of rank 3 are too few to rule out chance");
}

TEST(Overlap, AHostThatRunsFarAheadDoesNotMisdateADelay) {
  const auto later = [](int step) { return step >= 12; };
  const OverlappedJob job{
      .ranks = 4, .host_waits = false, .delays = {{3, StragglerCause::slower_kernels, 0.1, later}}};
  EXPECT_EQ(only_straggler(job).first_step, 12);
}

}  // namespace
}  // namespace wattline
