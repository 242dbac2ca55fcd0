#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "analysis/analysis.h"
#include "analysis/recent_launches.h"
#include "support/dice.h"
#include "support/heap.h"
#include "support/scene.h"

namespace wattline::analysis {
namespace {

class RangeFigures : public testing::Test {
 protected:
  const SpanTotals& span(const char* name) { return analysis.summary().spans.at({name}); }

  Analysis analysis;
  Scene scene{analysis};
};

// "outer" ends at 30, inside "middle" and "inner", which go on until 90 and 70.
void end_outer_first(Scene& scene) {
  scene.open("outer", 0);
  scene.open("middle", 10);
  scene.open("inner", 20);
  for (int cut = 0; cut < 2; ++cut) {
    scene.sink.add(SpanEnd{.track = scene.thread, .time = Scene::origin + 30, .continues = true});
  }
  scene.close(30);
  scene.open("middle", 30);
  scene.open("inner", 30);
  scene.launch(1, 40);
  scene.kernel("gemm", 50, 55, 1);
  scene.close(70);
  scene.close(90);
}

TEST_F(RangeFigures, CountTheirPiecesOnce) {
  end_outer_first(scene);
  // A second "inner", of 7 ns, was dropped from the timeline.
  scene.sink.add(SpanTotal{scene.process, scene.name("inner"), no_name, 2, 57});
  scene.finish();
  EXPECT_EQ(span("outer").host, (Tally{1, 30}));
  EXPECT_EQ(span("middle").host, (Tally{1, 80}));
  EXPECT_EQ(span("inner").host, (Tally{2, 57}));
  EXPECT_EQ(span("middle").kernels, (Tally{1, 5}));
  EXPECT_EQ(span("outer").kernels, Tally{});
  EXPECT_EQ(analysis.summary().losses, Losses{});
}

TEST(Ranges, AreInAWindowIfTheirFirstPieceIs) {
  Analysis analysis({.from = Moment{15}, .to = Moment{25}});
  Scene scene(analysis);
  end_outer_first(scene);
  scene.finish();
  EXPECT_EQ(analysis.summary().spans.size(), 1);
  EXPECT_EQ(analysis.summary().spans.at({"inner"}).host, (Tally{1, 50}));
}

TEST_F(RangeFigures, AreUnfinishedIfTheirNextPieceNeverComes) {
  for (const Nanos start : {0, 20}) {
    scene.open("cut", start);
    scene.sink.add(SpanEnd{scene.thread, Scene::origin + start + 10, false, true});
  }
  scene.finish();
  EXPECT_TRUE(analysis.summary().spans.empty());
  EXPECT_EQ(analysis.summary().losses[Loss::unfinished_spans], 2);
}

TEST_F(RangeFigures, OfATaskOwnOnlyWhatIsLaunchedWhileItRuns) {
  const auto lane = [&] {
    return scene.catalog.tracks.add({TrackKind::task, scene.thread, "Tasks"}, scene.losses);
  };
  const TrackId one = lane();
  const TrackId other = lane();
  scene.open("loop", 0);
  scene.open("a", 10, one);
  scene.open("b", 20, other);
  scene.open("a inner", 30, one);
  scene.open("pushed", 40);
  scene.close(50);
  scene.close(60, one);
  scene.close(70, other);
  scene.close(80, one);
  scene.close(90);
  // Each kernel is named for the time of its launch, and takes its own bit of nanoseconds.
  for (Correlation at = 1; at <= 8; ++at) {
    scene.launch(at, at * 10 + 5);
    scene.kernel(std::to_string(at * 10 + 5), 100, 100 + (1 << at), at);
  }
  scene.finish();
  EXPECT_EQ(span("loop").kernels.count, 8);
  EXPECT_EQ(span("a").kernels.total_ns, 2 + 8 + 16 + 32 + 64);
  EXPECT_EQ(span("b").kernels.total_ns, 4);
  EXPECT_EQ(span("a inner").kernels.total_ns, 8 + 16 + 32);
  EXPECT_TRUE(analysis.summary().kernels.at({"45"}).by_span.contains("pushed"));
  EXPECT_TRUE(analysis.summary().kernels.at({"75"}).by_span.contains("loop"));
}

TEST_F(RangeFigures, OnTheProgramsOwnTrackOwnNoKernelAndExplainNoGap) {
  const TrackId own = scene.catalog.tracks.add({TrackKind::ranges, scene.process}, scene.losses);
  scene.open("request", 0, own);
  for (const Correlation at : {1, 2}) {
    scene.launch(at, at * 100);
    scene.kernel("gemm", at * 100 + 2, at * 100 + 3, at);
  }
  scene.close(300, own);
  scene.finish();
  EXPECT_EQ(span("request").host, (Tally{1, 300}));
  EXPECT_EQ(span("request").kernels, Tally{});
  const IdleGap& gap = analysis.summary().devices.at(0).longest_gaps.at(0);
  EXPECT_EQ(gap.thread, "main");
  EXPECT_EQ(gap.span.str(), "");
}

TEST(Ranges, OwnTheKernelsLaunchedInsideThemWhicheverRecordComesFirst) {
  Dice dice;
  for (int round = 0; round < 100; ++round) {
    Analysis analysis;
    Scene scene(analysis);
    std::vector<std::string> open;
    std::vector<std::pair<Correlation, bool>> late;  // Each launch, and each kernel.
    std::map<std::string, Tally> expected;
    for (Correlation time = 1; time < 100 || !open.empty(); ++time) {
      if (!open.empty() && (time >= 100 || dice.one_in(3))) {
        open.pop_back();
        scene.close(time * 10);
      } else if (dice.one_in(2)) {
        scene.open(open.emplace_back(std::to_string(dice.between(1, 4))), time * 10);
      } else {
        for (const std::string& name : std::set(open.begin(), open.end())) expected[name].add(time);
        late.insert(late.end(), {{time, true}, {time, false}});
      }
    }
    std::ranges::shuffle(late, dice.engine());
    for (const auto& [time, is_launch] : late) {
      is_launch ? scene.launch(time, time * 10) : scene.kernel("k", 5'000, 5'000 + time, time);
    }
    scene.finish();
    for (const auto& [key, totals] : analysis.summary().spans) {
      ASSERT_EQ(totals.kernels, expected[key.name]);
    }
    ASSERT_EQ(analysis.summary().kernels_without_launch, 0);
  }
}

TEST_F(RangeFigures, LeaveOutKernelsOfOtherThreadsAndProcesses) {
  scene.open("step", 1);
  scene.launch(1, 5);
  scene.launch(2, 5, scene.add_thread(42));
  scene.close(10);
  scene.kernel("k", 20, 21, 1);
  scene.kernel("k", 20, 22, 2);
  const TrackId device = scene.add_device(scene.add_process(50), "GPU-a");
  scene.kernel("k", 20, 24, 1, scene.add_stream(device, 7));
  scene.finish();
  EXPECT_EQ(span("step").kernels, (Tally{1, 1}));
  EXPECT_EQ(analysis.summary().kernels_without_launch, 1);
}

TEST_F(RangeFigures, IncludeTheBackwardPassOfAnUnnamedAutogradThread) {
  const TrackId engine = scene.add_thread(42);
  scene.open("backward", 1);
  scene.open("autograd::engine::evaluate_function: MmBackward0", 2, engine, SpanKind::operation);
  scene.launch(1, 3, engine);
  scene.close(5, engine);
  scene.close(10);
  scene.kernel("k", 20, 27, 1);
  scene.finish();
  EXPECT_EQ(span("backward").kernels, (Tally{1, 7}));
}

TEST_F(RangeFigures, IncludeTheBackwardPassOfOlderPytorchButNotAWorkersOwnRange) {
  const TrackId engine = scene.add_thread(42);
  const TrackId worker = scene.add_thread(43);
  scene.open("step", 1);
  scene.open("ReluBackward1", 2, engine, SpanKind::operation);
  scene.launch(1, 3, engine);
  scene.open("MyBackward", 2, worker);
  scene.launch(2, 3, worker);
  scene.close(10);
  scene.kernel("k", 20, 27, 1);
  scene.kernel("k", 30, 40, 2);
  scene.finish();
  EXPECT_EQ(span("step").kernels, (Tally{1, 7}));
}

TEST_F(RangeFigures, IncludeTheBackwardPassOfALoopOnAnotherThread) {
  const TrackId engine = scene.add_thread(42, "pt_autograd_0");
  const TrackId trainer = scene.add_thread(43);
  scene.open("wait", 1);
  scene.launch(1, 2, scene.add_thread(44, "loader"));
  scene.launch(2, 3, trainer);
  scene.launch(3, 4, trainer);
  scene.open("backward", 5, trainer);
  scene.launch(4, 6, engine);
  scene.close(10, trainer);
  scene.close(11);
  scene.kernel("k", 20, 27, 4);
  scene.finish();
  EXPECT_EQ(span("backward").kernels, (Tally{1, 7}));
  EXPECT_EQ(span("wait").kernels, Tally{});
}

TEST_F(RangeFigures, AreTheLastExactTotalsAndWhatCameAfter) {
  scene.open("step", 1);
  scene.close(11);
  scene.sink.add(SpanTotal{scene.process, scene.name("step"), no_name, 5, 70});
  scene.open("step", 100);
  scene.close(103);
  scene.open("step", 200);
  scene.finish();
  EXPECT_EQ(span("step").host, (Tally{6, 73}));
  EXPECT_EQ(analysis.summary().losses[Loss::unfinished_spans], 1);
}

TEST(RecentLaunches, AreFoundUntil65535OthersHaveComeAndTakeFourMebibytes) {
  const auto key = [](std::uint32_t number) { return pair_key(number % 3, number / 3); };
  const std::int64_t before = heap_bytes();
  RecentLaunches launches;
  for (std::uint32_t number = 0; number < 200'000; ++number) {
    ASSERT_EQ(launches.find(key(number)), nullptr);
    launches.add(key(number), {.returned = number});
    const std::uint32_t oldest = number - std::min(number, 65'535U);
    const Launch* found = launches.find(key(oldest));
    ASSERT_TRUE(found && found->returned == oldest) << number;
  }
  EXPECT_EQ(launches.find(key(0)), nullptr);
  EXPECT_LT(heap_bytes() - before, 4'300'000);

  for (const std::uint32_t again : {199'999, 150'000}) {
    launches.add(key(again), {.returned = 7});
    EXPECT_EQ(launches.find(key(again))->returned, 7);
  }
}

TEST_F(RangeFigures, TakeLittleMemoryForEachThreadThatHasEnded) {
  std::vector<TrackId> threads(2'000);
  for (TrackId& each : threads) each = scene.add_thread(&each - threads.data());
  const std::int64_t before = heap_bytes();
  for (const TrackId thread : threads) {
    scene.open("request", thread, thread);
    scene.close(thread + 1, thread);
  }
  // Its range is remembered for late launches and for idle gaps.
  EXPECT_LT(heap_bytes() - before, 2'000 * 180);
  scene.finish();
  EXPECT_EQ(span("request").host, (Tally{2'000, 2'000}));
}

}  // namespace
}  // namespace wattline::analysis
