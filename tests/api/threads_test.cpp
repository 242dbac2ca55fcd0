#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

#include "measuring.h"

class Threads : public Measuring {
 protected:
  void use_each(int amount) const {
    counter.add(amount);
    gauge.add(amount);
    timer.record(amount);
    kernel.record(amount, amount % 2 == 0);
    kernel.messages(amount);
    kernel.allocated(amount);
    kernel.freed(amount);
    wattline::span(name).end();
  }

  void expect_totals(std::uint64_t calls, std::int64_t sum) const {
    EXPECT_EQ(counter.value(), sum);
    EXPECT_EQ(gauge.value(), sum);
    EXPECT_EQ(timer.snapshot().count, calls);
    EXPECT_EQ(timer.snapshot().sum, sum);
    const auto seen = kernel.metrics();
    EXPECT_EQ(seen.execution_count(), calls);
    EXPECT_EQ(seen.failed_executions(), calls / 2);
    EXPECT_EQ(seen.total_execution_time_ns(), sum);
    EXPECT_EQ(seen.total_messages_processed(), static_cast<std::uint64_t>(sum));
    EXPECT_EQ(seen.total_memory_allocated_bytes(), sum);
    EXPECT_EQ(seen.total_memory_deallocated_bytes(), sum);
    EXPECT_EQ(seen.current_memory_usage_bytes(), 0);
    EXPECT_PRED2(has, wattline::prometheus_text(),
                 own("span") + "\"} " + std::to_string(calls) + "\n");
  }

  // Runs `beside` again and again on this thread until `body` has returned on four others.
  static void race(const std::function<void()>& body, const std::function<void()>& beside) {
    std::atomic<bool> is_done = false;
    std::thread others([&] {
      on_threads(4, [&](int) { body(); });
      is_done = true;
    });
    while (!is_done) beside();
    others.join();
  }

  const wattline::Counter counter = wattline::counter(own("counter"));
  const wattline::Gauge gauge = wattline::gauge(own("gauge"));
  const wattline::Timer timer = wattline::timer(own("timer"));
  const wattline::Kernel kernel = wattline::kernel(own("kernel"));
  const wattline::Name name{own("span")};
};

TEST_F(Threads, CountsAreExactWithMany) {
  on_threads(16, [&](int) {
    for (int amount = 1; amount <= 2'000; ++amount) use_each(amount);
  });
  expect_totals(16 * 2'000, 16 * 2'001'000);
  EXPECT_EQ(timer.snapshot().min, 1);
  EXPECT_EQ(timer.snapshot().max, 2'000);
  EXPECT_NEAR(timer.snapshot().p50, 1'000, 20);
}

TEST_F(Threads, CountsAreExactWithThousandsThatLiveBriefly) {
  for (int batch = 0; batch < 250; ++batch) on_threads(8, [&](int index) { use_each(index); });
  expect_totals(2'000, 250 * 28);
}

TEST_F(Threads, AllGetTheSameHandleForANewName) {
  on_threads(8, [&](int) {
    for (int index = 0; index < 50; ++index) wattline::counter(own("new"), {{"at", index}}).add();
  });
  for (int index = 0; index < 50; ++index) {
    EXPECT_EQ(wattline::counter(own("new"), {{"at", index}}).value(), 8);
  }
}

TEST_F(Threads, AReaderSeesWholeSnapshotsThatOnlyGrow) {
  std::uint64_t last = 0;
  const auto record = [&] {
    for (int call = 0; call < 50'000; ++call) kernel.record(100, false);
  };
  race(record, [&] {
    const auto seen = kernel.metrics();
    ASSERT_GE(seen.execution_count(), std::exchange(last, seen.execution_count()));
    ASSERT_EQ(seen.successful_executions(), 0U);
    ASSERT_EQ(seen.failed_executions(), seen.execution_count());
    ASSERT_EQ(seen.max_latency_ns(), last == 0 ? 0 : 100);
  });
}

TEST_F(Threads, EveryExecutionIsInExactlyOneOfTheSnapshotsThatResetsEnd) {
  std::uint64_t executions = 0;
  std::uint64_t failed = 0;
  std::uint64_t messages = 0;
  std::int64_t total_ns = 0;
  const auto record = [&] {
    for (int call = 0; call < 50'000; ++call) {
      kernel.record(100, call % 10 != 0);
      kernel.messages(2);
    }
  };
  const auto reset = [&] {
    const auto seen = kernel.reset();
    executions += seen.execution_count();
    failed += seen.failed_executions();
    messages += seen.total_messages_processed();
    total_ns += seen.total_execution_time_ns();
    ASSERT_LE(seen.failed_executions(), seen.execution_count());
    ASSERT_EQ(seen.total_execution_time_ns(),
              100 * static_cast<std::int64_t>(seen.execution_count()));
    if (seen.execution_count() > 0) {
      ASSERT_EQ(seen.min_latency_ns(), 100);
      ASSERT_EQ(seen.max_latency_ns(), 100);
    }
  };
  race(record, reset);
  reset();
  EXPECT_EQ(executions, 200'000U);
  EXPECT_EQ(failed, 20'000U);
  EXPECT_EQ(messages, 400'000U);
  EXPECT_EQ(total_ns, 20'000'000);
}

TEST_F(Threads, NothingIsLostWhileTheLevelMovesBetweenBasicAndKernel) {
  const auto record = [&] {
    for (int amount = 1; amount <= 2'000; ++amount) use_each(amount);
  };
  race(record, [] {
    wattline::set_level(wattline::Level::kernel);
    wattline::set_level(wattline::Level::basic);
  });
  expect_totals(4 * 2'000, 4 * 2'001'000);
}

TEST_F(Threads, OneMayFreeWhatAnotherAllocatedOrEndItsSpan) {
  kernel.allocated(100);
  auto span = wattline::span(name);
  on_threads(1, [&](int) {
    kernel.freed(60);
    span.end();
  });
  EXPECT_EQ(kernel.metrics().current_memory_usage_bytes(), 40);
  EXPECT_EQ(kernel.metrics().peak_memory_usage_bytes(), 100);
  EXPECT_PRED2(has, wattline::prometheus_text(), own("span") + "\"} 1\n");
}

TEST_F(Threads, SpansThatOthersEndLeaveNothingOpen) {
  for (int batch = 0; batch < 10; ++batch) {
    std::vector<wattline::Span> spans(100);
    for (auto& span : spans) span = wattline::span(name);
    on_threads(1, [&](int) { spans.clear(); });
  }
  EXPECT_PRED2(has, wattline::prometheus_text(), own("span") + "\"} 1000\n");
}

TEST_F(Threads, ASpanOnATrackOutlivesItsThread) {
  wattline::Span span;
  on_threads(1, [&](int) { span = wattline::Track().span(name); });
  span.end();
  EXPECT_PRED2(has, wattline::prometheus_text(), own("span") + "\"} 1\n");
}

TEST_F(Threads, CallsFromTheDestructorsOfAnEndingThreadCount) {
  static std::function<void(int)> use;
  use = [&](int amount) { use_each(amount); };
  struct Late {
    ~Late() { use(1); }
  };
  pthread_key_t key{};  // Newer than the library's, so its destructor runs later.
  ASSERT_EQ(pthread_key_create(&key, [](void*) { use(2); }), 0);
  on_threads(8, [&](int index) {
    static thread_local const Late late;
    pthread_setspecific(key, &key);
    if (index % 2 == 0) use(index / 2);
  });
  pthread_key_delete(key);
  expect_totals(8 + 8 + 4, 8 + 16 + 6);
}

TEST_F(Threads, AForkStartsFromZeroAndLeavesItsParentAlone) {
  use_each(1);
  auto open = wattline::span(own("open"));
  const pid_t child = fork();
  if (child == 0) {
    open.end();
    use_each(10);
    use_each(11);
    expect_totals(2, 21);
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  use_each(2);
  expect_totals(2, 3);
}

TEST_F(Threads, ASpanThatBeginsAsTheLevelGoesOffIsNotTooDeep) {
  const wattline_name beside = name.c_handle();
  std::atomic<bool> is_done{false};
  on_threads(2, [&](int index) {
    if (index == 0) {
      while (!is_done) wattline_span_end(wattline_span_begin_on(beside, {}, 1));
      return;
    }
    const auto until = std::chrono::steady_clock::now() + 200ms;
    while (std::chrono::steady_clock::now() < until) {
      wattline::set_level(wattline::Level::off);
      wattline::set_level(wattline::Level::basic);
    }
    is_done = true;
  });
  EXPECT_FALSE(new_losses().contains("spans_too_deep"));
}
