// Ranks whose recordings a test writes, and the hangs that are found in them.
#pragma once

#include <gtest/gtest.h>

#include <csignal>
#include <deque>

#include "analysis/hangs/find_hangs.h"
#include "analysis/hangs/progress_log.h"
#include "model/hangs.h"

namespace wattline::hangs::tests {

using Ranks = std::vector<std::int64_t>;
using enum CollectivePhase;

inline constexpr Nanos step = 100 * millisecond;
inline constexpr std::uint32_t usual_steps = 20;
inline constexpr Nanos stall = (usual_steps + 1) * step;  // When the next collective is due.
inline constexpr const char* nccl_kernel = "ncclDevKernel_AllReduce_Sum_f32_RING_LL";

// One rank's recording. Its times count from its `origin`.
struct Recorded {
  Recorded(int rank, std::uint32_t world, Nanos ahead, const std::string& job)
      : origin(1'700'000'000 * second + ahead) {
    const std::string host = "node" + std::to_string(rank);
    process = catalog.tracks.add({TrackKind::process,
                                  no_track,
                                  "python",
                                  40 + rank,
                                  host,
                                  0,
                                  {{"job", job}, {"rank", rank}}},
                                 losses);
    thread = catalog.tracks.add({TrackKind::thread, process, "main", 40 + rank}, losses);
    stream = add_stream_track(
        catalog.tracks, add_device_track(catalog.tracks, {.parent = process}, losses), 7, losses);
    source.source = {"wattline", host, {}, origin};
    log.add(GroupMembers{process, no_name, world});
    log.add(GroupMembers{process, name("0"), world});
  }

  NameId name(std::string_view text) { return catalog.names.intern(text, NamePool::host, losses); }
  void say(CollectivePhase phase, std::uint32_t sequence, Nanos time, const char* group = "0",
           const char* operation = "all_reduce") {
    log.add(CollectiveEvent{thread, name(operation), name(group), sequence, phase, origin + time});
  }
  void begin(const std::string& operation, Nanos time) {
    say(entered, 0, time, "0", operation.c_str());
  }
  void exchange(const std::string& operation, Nanos from, Nanos to,
                CollectivePhase ending = completed) {
    begin(operation, from);
    say(ending, 0, to, "0", operation.c_str());
  }
  void enqueue(std::uint32_t sequence, Nanos time, bool is_traced = false) {
    say(entered, sequence, time);
    say(enqueued, sequence, time + 30);
    if (!is_traced) return;
    log.add(Call{thread, name("launch"), origin + time + 10, origin + time + 20, sequence,
                 CallKind::launch});
  }
  void kernel(std::uint32_t correlation, Nanos start, Nanos end) {
    log.add(Work{stream, name(nccl_kernel), origin + start, origin + end, correlation});
  }
  void run(CollectivePhase ending, std::uint32_t steps = usual_steps) {
    for (std::uint32_t sequence = 1; sequence <= steps; ++sequence) {
      say(entered, sequence, sequence * step);
      say(ending, sequence, sequence * step + millisecond);
    }
  }
  void open(const char* range, Nanos time) {
    log.add(SpanBegin{thread, name(range), no_name, SpanKind::range, origin + time});
  }
  void mark(std::string_view state, Nanos time) {
    log.add(Mark{process, name(state), no_name, origin + time});
  }
  void end(const ProcessEnding& how, Nanos time) {
    log.add(Mark{process, name(process_ended), no_name, origin + time, how.properties()});
  }

  Nanos origin;
  Catalog catalog;
  Losses losses;
  ProgressLog log{catalog};
  TrackId process, thread, stream;
  SourceSummary source;
  std::optional<Nanos> cut_at;
};

class HangsTest : public testing::Test {
 protected:
  // Their clocks are a minute apart, unless they are told otherwise.
  void start(int ranks, std::optional<CollectivePhase> ending, Nanos apart = 60 * second) {
    for (int rank = 0; rank < ranks; ++rank) {
      job.emplace_back(rank, ranks, rank * apart, "7");
      if (ending) job.back().run(*ending);
    }
  }
  void wait(const Ranks& ranks, const char* group = "0", std::uint32_t sequence = usual_steps + 1) {
    for (const std::int64_t rank : ranks) job[rank].say(entered, sequence, stall, group);
  }
  std::vector<Hang> found(Nanos end = stall + 30 * second) {
    summary = {};
    for (Recorded& each : job) {
      each.source.status.end = each.origin + each.cut_at.value_or(end);
      summary.sources.push_back(each.source);
      summary.sources.back().rank_progress = each.log.finish(each.source);
    }
    const auto hangs = find_hangs(summary);
    return hangs ? hangs->all : std::vector<Hang>{};
  }
  Hang only(Nanos end = stall + 30 * second) {
    std::vector<Hang> all = found(end);
    EXPECT_EQ(all.size(), 1U);
    return all.at(0);
  }

  std::deque<Recorded> job;
  Summary summary;
};

}  // namespace wattline::hangs::tests
