#include "measuring.h"

using Tracks = Measuring;
using wattline::track;

TEST_F(Tracks, WellKnownNamesAreReservedInLowerCaseOnly) {
  for (const char* name : {"machine", "gpu", "cpu", "process", "thread"}) {
    const wattline::Dimensions reserved{{name, 1}};
    EXPECT_PRED2(has, reserved.check().message(), "reserved");
    EXPECT_PRED2(has, reserved.check().message(), name);
    EXPECT_FALSE(track(own("track"), reserved));
    EXPECT_FALSE(wattline::device(own("device"), 0, {}, reserved));
    EXPECT_FALSE(wattline::counter(own("counter"), reserved));
    EXPECT_FALSE(wattline::kernel(own("kernel"), reserved));
    EXPECT_FALSE(wattline::Recorder("never.pftrace", {}, reserved));
  }
  EXPECT_TRUE(track(own("track"), {{"GPU", 1}, {"Thread", "main"}, {"gpus", 8}}));
}

TEST_F(Tracks, ADimensionNeedsANameAndOneValueWithinTheLimits) {
  const auto is_valid = [](const wattline::Dimensions& dimensions) {
    return static_cast<bool>(dimensions.check());
  };
  EXPECT_FALSE(is_valid({{"", 1}}));
  EXPECT_FALSE(is_valid({{"rank", 1}, {"rank", 2}}));
  EXPECT_TRUE(is_valid({{std::string(256, 'n'), std::string(256, 'v')}}));
  EXPECT_FALSE(is_valid({{std::string(257, 'n'), 1}}));
  EXPECT_FALSE(is_valid({{"name", std::string(257, 'v')}}));
  wattline::Dimensions many;
  for (int index = 0; index < 33; ++index) many.add({"d" + std::to_string(index), index});
  EXPECT_FALSE(is_valid(many));
}

TEST_F(Tracks, SiblingsMergeOnlyWithTheSameDimensions) {
  const auto first = track(own("worker"), {{"rank", 5, "east"}, {"stage", "decode"}});
  ASSERT_TRUE(first);
  EXPECT_EQ(first, track(own("worker"), {{"stage", "decode"}, {"rank", 5, "west"}}));
  for (const auto other : {track(own("worker"), {{"rank", "5"}, {"stage", "decode"}}),
                           track(own("worker"), {{"rank", 6, "east"}, {"stage", "decode"}}),
                           track(own("worker"), {{"rank", 5}}), track(own("worker")),
                           track(own("worker"), {{"rank", 5}, {"stage", "decode"}}, first)}) {
    EXPECT_TRUE(other);
    EXPECT_NE(other, first);
  }
}

TEST_F(Tracks, ADescendantMayRepeatAnInheritedValueButNotChangeIt) {
  const auto top = track(own("top"), {{"rank", 5}});
  const auto middle = track("middle", {}, top);
  EXPECT_TRUE(track("same", {{"rank", 5, "a label"}}, middle));
  EXPECT_FALSE(track("other", {{"rank", 6}}, middle));
  EXPECT_PRED2(has, wattline::last_error(), "rank");
  EXPECT_FALSE(track("text", {{"rank", "5"}}, top));
  EXPECT_TRUE(track(own("unrelated"), {{"rank", 6}}));
}

TEST_F(Tracks, TheFirstDeclarationOfAKeyStays) {
  const std::uint64_t key = std::hash<std::string>()(own("key"));
  const auto first = track(own("queue"), {{"rank", 5}, {"lane", "a"}}, {}, key);
  ASSERT_TRUE(first);
  EXPECT_FALSE(track(own("queue"), {{"rank", 6}, {"lane", "a"}}, {}, key));
  EXPECT_FALSE(track(own("queue"), {{"rank", "5"}, {"lane", "a"}}, {}, key));
  EXPECT_FALSE(track(own("queue"), {{"rank", 5}}, {}, key));
  EXPECT_EQ(track(own("queue"), {{"lane", "a"}, {"rank", 5, "a label"}}, {}, key), first);
  EXPECT_NE(track(own("queue"), {{"rank", 5}, {"lane", "a"}}, {}, key + 1), first);
}

TEST_F(Tracks, DevicesOfOneModelDifferByIndex) {
  EXPECT_EQ(wattline::device(own("H100"), 1), wattline::device(own("H100"), 1));
  EXPECT_NE(wattline::device(own("H100"), 0), wattline::device(own("H100"), 1));
  EXPECT_NE(wattline::device(own("H100"), 0), track(own("H100")));
}

TEST_F(Tracks, NestingPastTheLimitIsRefused) {
  wattline::Track parent = track(own("top"));
  int depth = 1;
  while (depth < 1'000 && (parent = track("child", {}, parent))) ++depth;
  EXPECT_EQ(depth, 16);
  EXPECT_PRED2(has, wattline::last_error(), "16 deep");
}

TEST_F(Tracks, OnlyADeviceOrItsQueueTakesGpuWork) {
  const auto gpu = wattline::device(own("gpu"));
  const std::int64_t now = wattline::now();
  EXPECT_TRUE(gpu.record("gemm", now - 10, now));
  EXPECT_TRUE(track("queue", {}, gpu).record("gemm", now, now));
  EXPECT_FALSE(track(own("plain")).record("gemm", now - 10, now));
  EXPECT_EQ(wattline::Track().record("gemm", now - 10, now).code(), WATTLINE_INVALID_HANDLE);
  EXPECT_EQ(new_losses(), invalid_calls(2));
}

TEST_F(Tracks, GpuWorkWithImpossibleTimesIsRefused) {
  const auto gpu = wattline::device(own("gpu"));
  const std::int64_t now = wattline::now();
  for (const auto clock : {wattline::Clock::own, wattline::Clock::monotonic}) {
    EXPECT_FALSE(gpu.record("gemm", now, now - 1, {}, clock));
    EXPECT_FALSE(gpu.record("gemm", 0, 0, {}, clock));
    EXPECT_FALSE(gpu.record("gemm", INT64_MIN, INT64_MAX, {}, clock));
  }
  EXPECT_FALSE(gpu.record("gemm", INT64_MAX - 1, INT64_MAX, {}, wattline::Clock::monotonic));
  EXPECT_FALSE(gpu.record("gemm", now - 1, now, {}, wattline::Clock{9}));
  EXPECT_FALSE(gpu.record(nullptr, now - 1, now));
  EXPECT_EQ(new_losses(), invalid_calls(9));
}

TEST_F(Tracks, GpuWorkOnAnotherClockThanWasSaidIsRefused) {
  const auto gpu = wattline::device(own("gpu"));
  const std::int64_t unix_ns = wattline::now();
  const std::int64_t steady_ns = std::chrono::steady_clock::now().time_since_epoch() / 1ns;
  EXPECT_PRED2(has, gpu.record("gemm", steady_ns, steady_ns).message(), "clock");
  EXPECT_FALSE(gpu.record("gemm", unix_ns, unix_ns, {}, wattline::Clock::monotonic));
  EXPECT_FALSE(gpu.record("gemm", unix_ns, unix_ns + 1h / 1ns));
  EXPECT_EQ(new_losses(), invalid_calls(3));
}
